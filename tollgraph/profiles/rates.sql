-- What does each row of the table {calls} cost?

-- USD per million tokens. For each price key, the rows cover every time and size exactly once.
CREATE OR REPLACE TEMP TABLE {calls}_rates (
    price_key UBIGINT, from_ns BIGINT, until_ns BIGINT, above_tokens BIGINT, up_to_tokens BIGINT,
    model VARCHAR, price_source VARCHAR, configured_tier VARCHAR, inferred_tier VARCHAR,
    input DOUBLE, output DOUBLE, cache_read DOUBLE, cache_write DOUBLE, cache_write_1h DOUBLE,
    input_audio DOUBLE, output_audio DOUBLE, searches DOUBLE, requests DOUBLE, list_output DOUBLE
);

-- The calls, with what each costs by the rates. The amounts are NULL where there is no rate or usage.
--   fresh_usd   the input that was not read from cache
--   cached_usd  the input that was
--   output_usd  the output
--   rated_usd   all of those, and the fees per search and per request
CREATE OR REPLACE TEMP VIEW {calls}_priced AS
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
FROM {calls} c
JOIN {calls}_rates r
  ON r.price_key = c.price_key
 AND (c.start_ns BETWEEN r.from_ns AND r.until_ns - 1
      AND coalesce(c.input_tokens, 0) BETWEEN r.above_tokens + 1 AND r.up_to_tokens) IS TRUE;
