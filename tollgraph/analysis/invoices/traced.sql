-- What do the traces hold between each two of the invoice's cuts in time? One row per cut and price.
-- A provider bills a call when it is made, so the call's own time counts, and baselines are billed like the rest.
-- The `unseen_` columns estimate what sampling left out, and `variance` is that of their tokens.
WITH billed AS (
    SELECT c.*, cut.from_ns, coalesce(r.sample_weight, 1) - 1 AS stands_for
    FROM (FROM any_calls WHERE {in_view}) c
    JOIN any_requests r USING (request_key)
    ASOF JOIN (SELECT unnest($cuts::BIGINT[]) AS from_ns) cut ON c.start_ns >= cut.from_ns
    WHERE c.start_ns < list_max($cuts::BIGINT[])
), per_request AS (
    SELECT from_ns, provider, request_model, response_model, service_tier, speed, region, model,
           coalesce(input_tokens > 200_000, false) AS is_long, request_key, stands_for,
           coalesce(sum(input_tokens - cache_read_tokens - cache_write_tokens), 0) AS input,
           coalesce(sum(output_tokens), 0) AS output, sum(cache_read_tokens) AS cache_read,
           sum(cache_write_tokens) AS cache_write,
           coalesce(sum(rare_units['cache_write_1h']), 0) AS cache_write_1h,
           coalesce(sum(rare_units['cache_write_12h']), 0) AS cache_write_12h,
           sum(fresh_usd / nullif(billed_ratio, 0)) AS fresh_usd, sum(cached_usd / nullif(billed_ratio, 0)) AS cached_usd,
           sum(output_usd / nullif(billed_ratio, 0)) AS output_usd,
           coalesce(sum(cost_usd), 0) AS cost_usd, usd(coalesce(sum(fee_usd) FILTER (cost_usd IS NOT NULL), 0)) AS fee_usd,
           sum(calls_without_usage) AS calls_without_usage, sum(unpriced_calls) AS unpriced_calls
    FROM billed
    GROUP BY ALL
)
SELECT from_ns, provider, request_model, response_model, service_tier, speed, region, model, is_long,
       sum(COLUMNS('^(input|output|cache_.*|.*_usd|calls_without_usage|unpriced_calls)$')),
       sum(stands_for * COLUMNS('^(input|output|cache_read|cache_write|cost_usd|fee_usd)$')) AS 'unseen_\1',
       sum(stands_for * (stands_for + 1) * (input + output + cache_read + cache_write)::DOUBLE ** 2) AS variance
FROM per_request
GROUP BY ALL
HAVING sum(input + output + cache_read + cache_write + calls_without_usage + cost_usd) > 0
ORDER BY ALL
