-- Did runs read from the provider's cache what an earlier run of the same task had written?
-- True if a side's later runs had a clearly larger share of their input from cache than its first ones.
-- A side that never went first is set beside today's.
WITH run AS (
    SELECT variant, input_tokens, cache_read_tokens, start_ns = min(start_ns) OVER (PARTITION BY task) AS is_first
    FROM all_requests
    WHERE list_contains($tasks, task)
), side AS (
    SELECT variant,
           ratio(sum(cache_read_tokens) FILTER (is_first), sum(input_tokens) FILTER (is_first)) AS first_share,
           ratio(sum(cache_read_tokens) FILTER (NOT is_first), sum(input_tokens) FILTER (NOT is_first)) AS later_share
    FROM run
    WHERE variant IN ($today, $changed)
    GROUP BY variant
)
SELECT coalesce(bool_or(later_share > 0.05 + coalesce(first_share, (SELECT first_share FROM side WHERE variant = $today), 0)), false)
FROM side
