-- How many runs does a caller start, and how often the same agents? A row for each class and caller.
--   chances  its runs that hand off, and the requests in which it ran and handed to nobody
WITH caller_run AS MATERIALIZED (
    SELECT class, caller, request_key, caller_run_key, max(fan_out) AS fan_out, sum(hash(callee)) AS started
    FROM handoffs WHERE fan_out IS NOT NULL AND NOT incomplete GROUP BY ALL
), alone AS (
    SELECT class, caller, count(DISTINCT request_key) AS requests
    FROM (SELECT class, agent AS caller, request_key FROM runs WHERE NOT incomplete)
    ANTI JOIN caller_run USING (caller, request_key)
    GROUP BY ALL
)
SELECT class, caller, sum(fan_out * runs) / sum(runs) AS mean, max(fan_out) AS most,
       sum(runs) + coalesce(any_value(alone.requests), 0) AS chances,
       coalesce(max(runs) FILTER (fan_out > 1), 0) / chances AS usual_share
FROM (SELECT class, caller, fan_out, started, count(*) AS runs FROM caller_run GROUP BY ALL)
LEFT JOIN alone USING (class, caller)
GROUP BY class, caller
