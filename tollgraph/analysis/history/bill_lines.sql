-- The bill as a provider would itemise it: one row per class, price list and unit. Within a price list, a unit's
-- price changes only if the list does. A cost that a span carried has the unit 'reported'.
WITH summed AS (
    SELECT class, rate_row, service_tier, speed, region, rated_usd IS NULL OR price_source = 'biller' AS is_reported,
           sum(cost_usd) AS cost_usd,
           greatest(sum(input_tokens + output_tokens), 1) AS tokens,
           [('requests', count(*)), ('input', sum(input_tokens)), ('output', sum(output_tokens)),
            ('cache_read', sum(cache_read_tokens)), ('cache_write', sum(cache_write_tokens))]
           || flatten(coalesce(list(map_entries(rare_units)) FILTER (rare_units IS NOT NULL), [])) AS counts
    FROM billed_call_priced
    GROUP BY class, rate_row, service_tier, speed, region, is_reported
), listed AS (
    SELECT summed.*, r.per_million,
           concat_ws(', ', coalesce(r.model, '(unnamed)'), nullif(service_tier, 'default'), speed,
                     nullif(nullif(region, 'global'), 'not_available'),
                     'above ' || nullif(r.above_tokens, -1)) AS price_list
    FROM summed
    JOIN billed_call_rates r ON r.rowid = rate_row
), line AS (
    -- A count adds to its own line, and is taken off the lines of the units that it is part of.
    SELECT class, price_list, unit, counted.value * sign AS quantity, quantity * per_million[unit] / 1e6 AS cost_usd
    FROM (SELECT class, price_list, per_million, unnest(counts) AS counted FROM listed WHERE NOT is_reported)
    JOIN (VALUES {unit_lines}) AS effect(counted_unit, unit, sign) ON counted_unit = counted.key
    WHERE unit <> 'requests' OR per_million[unit] > 0
    UNION ALL
    SELECT class, price_list, 'reported', tokens, cost_usd FROM listed WHERE is_reported
)
SELECT class, price_list, unit, sum(quantity) AS quantity, sum(cost_usd) AS cost_usd
FROM line
GROUP BY ALL
HAVING sum(quantity) <> 0
ORDER BY ALL
