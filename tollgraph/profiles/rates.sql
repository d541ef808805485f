-- What are the rates for the rows of the table {calls}?

-- USD per million units. For each price key, the rows cover every time and size exactly once.
--   per_million  the rate of every unit
--   surcharges   what a rare unit adds to each amount below, where it adds anything
-- Example: with input at 3 and audio input at 10, an audio token is counted as input and adds 7 to `input`.
CREATE OR REPLACE TEMP TABLE {calls}_rates (
    price_key VARCHAR, from_ns BIGINT, until_ns BIGINT, above_tokens BIGINT, up_to_tokens BIGINT,
    model VARCHAR, price_source VARCHAR, configured_tier VARCHAR, inferred_tier VARCHAR, list_output DOUBLE,
    input DOUBLE, output DOUBLE, cache_read DOUBLE, cache_write DOUBLE, requests DOUBLE, per_million MAP(VARCHAR, DOUBLE),
    surcharges MAP(VARCHAR, STRUCT(input DOUBLE, cache_read DOUBLE, output DOUBLE, fees DOUBLE)),
    unpriced_units VARCHAR[], unpriced_terms VARCHAR[], lacks_token_rates BOOLEAN
);

-- A table may leave these columns out.
--   billed_usd  what the biller said that it charged
--   markup      for a call that was not made: the `billed_ratio` of the call that it is modelled on
CREATE OR REPLACE TEMP VIEW {calls}_to_price AS
FROM {calls}
UNION ALL BY NAME
SELECT NULL::VARCHAR AS region, NULL::DOUBLE AS billed_usd, NULL::DOUBLE AS markup WHERE false;
