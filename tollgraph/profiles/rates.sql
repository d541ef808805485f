-- What does each row of the table {calls} cost?

-- USD per million units. For each price key, the rows cover every time and size exactly once.
--   per_million  the rate of every unit
--   surcharges   what a rare unit adds to each amount below, where it adds anything
-- Example: with input at 3 and audio input at 10, an audio token is counted as input and adds 7 to `input`.
CREATE OR REPLACE TEMP TABLE {calls}_rates (
    price_key UBIGINT, from_ns BIGINT, until_ns BIGINT, above_tokens BIGINT, up_to_tokens BIGINT,
    model VARCHAR, price_source VARCHAR, configured_tier VARCHAR, inferred_tier VARCHAR, list_output DOUBLE,
    input DOUBLE, output DOUBLE, cache_read DOUBLE, cache_write DOUBLE, requests DOUBLE, per_million MAP(VARCHAR, DOUBLE),
    surcharges MAP(VARCHAR, STRUCT(input DOUBLE, cache_read DOUBLE, output DOUBLE, fees DOUBLE))
);

CREATE OR REPLACE TEMP MACRO surcharge(units, surcharges, amount) AS
    if(units IS NULL, 0, coalesce(list_sum([u.value * surcharges[u.key][amount] FOR u IN map_entries(units)]), 0));

-- The calls, with what each costs by the rates. The amounts are NULL where there is no rate or usage.
--   fresh_usd   the input that was not read from cache
--   cached_usd  the input that was
--   output_usd  the output
--   rated_usd   all of those, and the fees
CREATE OR REPLACE TEMP VIEW {calls}_priced AS
SELECT c.*, r.rowid AS rate_row, r.model, r.price_source, r.configured_tier, r.inferred_tier, r.list_output,
       ((c.input_tokens - coalesce(c.cache_read_tokens, 0) - coalesce(c.cache_write_tokens, 0)) * r.input
        + coalesce(c.cache_write_tokens, 0) * r.cache_write + surcharge(rare_units, surcharges, 'input')) / 1e6 AS fresh_usd,
       (coalesce(c.cache_read_tokens, 0) * r.cache_read + surcharge(rare_units, surcharges, 'cache_read')) / 1e6 AS cached_usd,
       (c.output_tokens * r.output + surcharge(rare_units, surcharges, 'output')) / 1e6 AS output_usd,
       fresh_usd + cached_usd + output_usd + (r.requests + surcharge(rare_units, surcharges, 'fees')) / 1e6 AS rated_usd
FROM (
    -- A forecast may have shrunk the count that a rare unit is part of.
    SELECT * REPLACE (map_from_entries([
        (u.key, least(u.value, {room_for_rare_unit})::BIGINT) FOR u IN map_entries(rare_units::MAP(VARCHAR, BIGINT))
    ]) AS rare_units)
    FROM {calls}
) c
JOIN {calls}_rates r
  ON r.price_key = c.price_key
 AND (c.start_ns BETWEEN r.from_ns AND r.until_ns - 1
      AND coalesce(c.input_tokens, 0) BETWEEN r.above_tokens + 1 AND r.up_to_tokens) IS TRUE;
