-- Shared by profiling and by reports.

-- Money is a decimal, so that sums are exact and do not depend on the order of the rows.
CREATE MACRO usd(amount) AS CAST(amount AS DECIMAL(18, 10));

-- No call costs a million dollars: the span is wrong, and the cost unknown.
CREATE MACRO plausible_usd(amount) AS usd(if(amount < 1e6, amount, NULL));

-- A sum of no calls is 0, and a sum whose calls all lack a cost is unknown.
CREATE MACRO known_usd(amount, calls) AS coalesce(amount, if(calls = 0, usd(0), NULL));

CREATE MACRO tier_rank(tier) AS CASE tier WHEN 'fast' THEN 1 WHEN 'mid' THEN 2 WHEN 'frontier' THEN 3 END;

CREATE MACRO tier_name(rank) AS CASE rank WHEN 1 THEN 'fast' WHEN 2 THEN 'mid' WHEN 3 THEN 'frontier' END;

-- The latest that a span may really have started. JavaScript cuts starts, and not ends, to the millisecond.
CREATE MACRO begun(start_ns) AS start_ns + if(start_ns % 1_000_000 = 0, 999_999, 0);

-- One number that orders rows by `first`, and by the unsigned 64-bit `second` where that is equal.
CREATE MACRO sort_key(first, second) AS first::HUGEINT * 18446744073709551616 + second;

-- Numbers the waves of rows that overlap in time, among those with the same `among`. Rows that only touch are apart,
-- unless `touching` is set. Example: 0–5, 3–8 and 8–9 are in the waves 1, 1 and 2.
CREATE MACRO in_waves(spans, touching := false) AS TABLE
SELECT * EXCLUDE (is_first), sum(is_first::INT) OVER (PARTITION BY among ORDER BY start_ns, span_id)::INT AS wave
FROM (
    SELECT *, (if(touching, start_ns - 1, begun(start_ns)) < max(end_ns) OVER earlier) IS NOT TRUE AS is_first
    FROM query_table(spans)
    WINDOW earlier AS (PARTITION BY among ORDER BY start_ns, span_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
);

CREATE MACRO ratio(above, below) AS above::DOUBLE / nullif(below::DOUBLE, 0);

-- The parts themselves, joined: a hash of them could give two models one price.
CREATE MACRO price_key(provider, request_model, response_model, service_tier, speed, region := NULL) AS
    concat(provider, chr(31), request_model, chr(31), response_model, chr(31), service_tier, chr(31), speed, chr(31), region);

-- Orders rows by cost, and by request where they cost the same.
CREATE MACRO costliness(cost_usd, request_key) AS sort_key(coalesce(cost_usd, 0)::DOUBLE * 1e10, request_key);

-- An aggregate: the mean, median and 95th percentile of the rows that are included.
CREATE MACRO spread(value, included) AS {
    mean: ratio(sum(value) FILTER (included), count(value) FILTER (included)),
    quantiles: quantile_cont(value::DOUBLE, [0.5, 0.95]) FILTER (included)
};

-- A path is its agents' names, joined by a character that no name has.
CREATE MACRO path_separator() AS chr(31);
CREATE MACRO path_agents(path) AS string_split(path, path_separator());
CREATE MACRO path_extends(path, start) AS starts_with(path, start || path_separator());
