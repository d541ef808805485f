-- What does each row of the table {calls} cost? It reads the rates of rates.sql.

CREATE OR REPLACE TEMP MACRO surcharge(units, surcharges, amount) AS
    if(units IS NULL, 0, coalesce(list_sum([u.value * surcharges[u.key][amount] FOR u IN map_entries(units)]), 0));

-- The calls, with what each costs. The amounts are NULL where there is no rate or usage.
--   fresh_usd     the input that was not read from cache
--   cached_usd    the input that was
--   output_usd    the output
--   fee_usd       whatever is not billed by the token; `fees` has it by name
--   rated_usd     all of those
--   billed_ratio  what the biller charged ÷ what the rates give. The amounts above are scaled by it.
--   doubts        the units, tiers and regions that the call had, and that have no price
-- A biller's own figure outranks the catalogue, but not the config, unless nothing was charged at all.
CREATE OR REPLACE TEMP VIEW {calls}_priced AS
WITH fitted AS (
    -- A forecast may have shrunk the count that a rare unit is part of.
    SELECT * REPLACE (if(rare_units IS NULL, NULL, map_from_entries([
        (u.key, least(u.value, {room_for_rare_unit})::BIGINT) FOR u IN map_entries(rare_units::MAP(VARCHAR, BIGINT))
    ])) AS rare_units)
    FROM {calls}_to_price
), listed AS (
    SELECT c.*, r.rowid AS rate_row, r.model, r.configured_tier, r.inferred_tier, r.list_output,
           if(billed_usd = 0 OR (billed_usd > 0 AND r.price_source IS DISTINCT FROM 'config'), 'biller', r.price_source)
               AS price_source,
           ((c.input_tokens - coalesce(c.cache_read_tokens, 0) - coalesce(c.cache_write_tokens, 0)) * r.input
            + coalesce(c.cache_write_tokens, 0) * r.cache_write + surcharge(rare_units, surcharges, 'input')) / 1e6 AS list_fresh,
           (coalesce(c.cache_read_tokens, 0) * r.cache_read + surcharge(rare_units, surcharges, 'cache_read')) / 1e6 AS list_cached,
           (c.output_tokens * r.output + surcharge(rare_units, surcharges, 'output')) / 1e6 AS list_written,
           (r.requests + surcharge(rare_units, surcharges, 'fees')) / 1e6 AS list_fee,
           if(rare_units IS NOT NULL OR r.requests > 0, [
               {key: fee.key, value: fee.value / 1e6} FOR fee IN [{key: 'requests', value: r.requests}] || coalesce([
                   {key: u.key, value: u.value * surcharges[u.key].fees} FOR u IN map_entries(rare_units)
               ], []) IF fee.value <> 0
           ], NULL) AS list_fees,
           if(rare_units IS NOT NULL OR lacks_token_rates, nullif([
               unit FOR unit IN unpriced_units
               IF CASE unit WHEN 'input' THEN c.input_tokens WHEN 'output' THEN c.output_tokens ELSE rare_units[unit] END > 0
           ], []), NULL) AS lacking,
           unpriced_terms
    FROM fitted c
    JOIN (SELECT rowid, * EXCLUDE (surcharges, unpriced_units) FROM {calls}_rates) r
      ON r.price_key = c.price_key AND rate_applies(c.start_ns, c.input_tokens, from_ns, until_ns, above_tokens, up_to_tokens)
    -- Few calls need these, and copying them to every call would take longer than all the rest.
    LEFT JOIN (SELECT rowid AS rare_row, surcharges, unpriced_units FROM {calls}_rates)
      ON rare_row = if(rare_units IS NOT NULL OR lacks_token_rates, r.rowid, NULL)
), scaled AS (
    SELECT *, list_fresh + list_cached + list_written + list_fee AS list_usd,
           CASE
               WHEN price_source = 'biller' THEN ratio(billed_usd, list_usd)
               WHEN list_usd <> 0 OR (list_usd = 0 AND lacking IS NULL) THEN coalesce(markup, 1)
           END AS billed_ratio
    FROM listed
)
SELECT * EXCLUDE (list_fresh, list_cached, list_written, list_fee, list_fees, list_usd, lacking, unpriced_terms, markup),
       list_fresh * billed_ratio AS fresh_usd, list_cached * billed_ratio AS cached_usd,
       list_written * billed_ratio AS output_usd, list_fee * billed_ratio AS fee_usd, list_usd * billed_ratio AS rated_usd,
       if(fee_usd > 0, map_from_entries([(fee.key, fee.value * billed_ratio) FOR fee IN list_fees]), NULL) AS fees,
       if(price_source <> 'biller' AND billed_ratio IS NOT NULL AND coalesce(lacking, unpriced_terms) IS NOT NULL,
          coalesce(lacking, []) || coalesce(unpriced_terms, []), NULL) AS doubts
FROM scaled;
