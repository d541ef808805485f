-- Shared by profiling and by reports.

-- Money is a decimal, so that sums are exact and do not depend on the order of the rows.
CREATE MACRO usd(amount) AS CAST(amount AS DECIMAL(18, 10));

-- A sum of no calls is 0, and a sum whose calls all lack a cost is unknown.
CREATE MACRO known_usd(amount, calls) AS coalesce(amount, if(calls = 0, usd(0), NULL));

CREATE MACRO tier_rank(tier) AS CASE tier WHEN 'fast' THEN 1 WHEN 'mid' THEN 2 WHEN 'frontier' THEN 3 END;

CREATE MACRO tier_name(rank) AS CASE rank WHEN 1 THEN 'fast' WHEN 2 THEN 'mid' WHEN 3 THEN 'frontier' END;

-- The latest that a span may really have started. JavaScript cuts starts, and not ends, to the millisecond.
CREATE MACRO begun(start_ns) AS start_ns + if(start_ns % 1_000_000 = 0, 999_999, 0);

CREATE MACRO ratio(above, below) AS above::DOUBLE / nullif(below::DOUBLE, 0);

CREATE MACRO price_key(provider, request_model, response_model, service_tier, speed) AS
    hash(provider::VARCHAR, request_model::VARCHAR, response_model::VARCHAR, service_tier::VARCHAR, speed::VARCHAR);

-- USD per million tokens. For each price key, the rows cover every time and size exactly once.
CREATE TEMP TABLE rate (
    price_key UBIGINT, from_ns BIGINT, until_ns BIGINT, above_tokens BIGINT, up_to_tokens BIGINT,
    model VARCHAR, price_source VARCHAR, configured_tier VARCHAR, inferred_tier VARCHAR,
    input DOUBLE, output DOUBLE, cache_read DOUBLE, cache_write DOUBLE, cache_write_1h DOUBLE,
    input_audio DOUBLE, output_audio DOUBLE, searches DOUBLE, requests DOUBLE, list_output DOUBLE
);

-- A table of calls, with what each costs by the rates. The amounts are NULL where there is no rate or usage.
--   fresh_usd   the input that was not read from cache
--   cached_usd  the input that was
--   output_usd  the output
--   rated_usd   all of those, and the fees per search and per request
CREATE MACRO rated(calls) AS TABLE
SELECT c.*, r.rowid AS rate_row, r.model, r.price_source, r.configured_tier, r.inferred_tier, r.list_output,
       ((c.input_tokens - coalesce(c.cache_read_tokens, 0) - coalesce(c.cache_write_tokens, 0)) * r.input
        + coalesce(c.cache_write_tokens, 0) * r.cache_write
        + coalesce(c.cache_write_1h_tokens, 0) * (r.cache_write_1h - r.cache_write)
        + coalesce(c.input_audio_tokens, 0) * (r.input_audio - r.input)) / 1e6 AS fresh_usd,
       coalesce(c.cache_read_tokens, 0) * r.cache_read / 1e6 AS cached_usd,
       (c.output_tokens * r.output + coalesce(c.output_audio_tokens, 0) * (r.output_audio - r.output)) / 1e6
           AS output_usd,
       fresh_usd + cached_usd + output_usd + (coalesce(c.web_searches, 0) * r.searches + r.requests) / 1e6
           AS rated_usd
FROM query_table(calls) c
JOIN rate r
  ON r.price_key = c.price_key
 AND (c.start_ns BETWEEN r.from_ns AND r.until_ns - 1
      AND coalesce(c.input_tokens, 0) BETWEEN r.above_tokens + 1 AND r.up_to_tokens) IS TRUE;

-- Orders rows by cost, and by request where they cost the same.
CREATE MACRO costliness(cost_usd, request_key) AS (coalesce(cost_usd, 0)::DOUBLE * 1e10)::HUGEINT * 18446744073709551616 + request_key;

-- An aggregate: the mean, median and 95th percentile of the rows that are included.
CREATE MACRO spread(value, included) AS {
    mean: ratio(sum(value) FILTER (included), count(value) FILTER (included)),
    quantiles: quantile_cont(value::DOUBLE, [0.5, 0.95]) FILTER (included)
};
