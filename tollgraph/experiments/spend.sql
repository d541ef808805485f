-- What has an experiment done and spent? One row per variant and planned task, and one for
-- the judge's own calls.
--   finished  runs that need no repeating: whole, and not refused outright by the provider
SELECT variant, position::INT AS position, count(*) AS requests,
       count(*) FILTER (NOT incomplete AND NOT (calls = 0 AND failed_attempts > 0)) AS finished,
       sum(calls) AS calls, sum(unpriced_calls) AS unpriced_calls, sum(calls_without_usage) AS calls_without_usage,
       coalesce(sum(cost_usd), 0) AS cost_usd, coalesce(max(cost_usd), 0) AS costliest_usd
FROM (
    SELECT r.*, p.position
    FROM all_requests r
    JOIN planned_task p ON p.task = r.task AND coalesce(p.class = r.class, true)
    WHERE list_contains($variants, r.variant)
    UNION ALL BY NAME
    FROM all_requests WHERE class = $judge_class
)
GROUP BY ALL
