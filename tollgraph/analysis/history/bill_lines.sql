-- The bill as a provider would itemise it: one row per class, price list and unit. Within a price list, a unit's
-- price changes only if the list does. A cost that a span carried has the unit 'reported'.
WITH summed AS (
    SELECT class, rate_row, service_tier, speed, rated_usd IS NULL AS is_reported, count(*) AS calls,
           sum(cost_usd) AS cost_usd, coalesce(sum(COLUMNS('_tokens$|web_searches')), 0)::BIGINT
    FROM billed_call_priced
    GROUP BY class, rate_row, service_tier, speed, is_reported
), line AS (
    SELECT class, concat_ws(', ', coalesce(r.model, '(unnamed)'), nullif(service_tier, 'default'), speed,
                            'above ' || nullif(r.above_tokens, -1)) AS price_list,
           unnest(if(is_reported, [
               {unit: 'reported', quantity: greatest(input_tokens + output_tokens, 1),
                rate: 1e6 * cost_usd::DOUBLE / greatest(input_tokens + output_tokens, 1)}
           ], [
               ('input', input_tokens - cache_read_tokens - cache_write_tokens - input_audio_tokens, r.input),
               ('input_audio', input_audio_tokens, r.input_audio),
               ('cache_write', cache_write_tokens - cache_write_1h_tokens, r.cache_write),
               ('cache_write_1h', cache_write_1h_tokens, r.cache_write_1h),
               ('cache_read', cache_read_tokens, r.cache_read),
               ('output', output_tokens - output_audio_tokens, r.output),
               ('output_audio', output_audio_tokens, r.output_audio),
               ('searches', web_searches, r.searches),
               ('requests', if(r.requests > 0, calls, 0), r.requests)
           ]), recursive := true)
    FROM summed
    JOIN billed_call_rates r ON r.rowid = rate_row
)
SELECT class, price_list, unit, sum(quantity) AS quantity, sum(quantity * rate) / 1e6 AS cost_usd
FROM line
GROUP BY ALL
HAVING sum(quantity) <> 0
ORDER BY ALL
