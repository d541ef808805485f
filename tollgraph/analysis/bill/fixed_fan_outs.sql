-- Callers that, in at least the share $always of their runs, start the same $agents or more agents; seen in at least $runs runs.
-- A run that ends before the others start is a router, and one that starts after they end is a writer: neither counts.
WITH branch AS NOT MATERIALIZED (
    SELECT caller, callee, caller_run_key, cost_usd, fan_out, start_ns, end_ns
    FROM handoffs WHERE NOT incomplete AND kind <> 'return'
), usual AS (
    SELECT caller, callee, count(DISTINCT caller_run_key) AS runs, sum(cost_usd) AS usd
    FROM (
        FROM branch
        WHERE fan_out >= $agents
        WINDOW others AS (PARTITION BY caller_run_key ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
        QUALIFY end_ns > min(start_ns) OVER others AND start_ns < max(end_ns) OVER others
    )
    GROUP BY ALL
), every AS (
    SELECT callee AS caller, count(*) AS runs FROM branch GROUP BY ALL
    UNION ALL
    SELECT '(user)', count(*) FROM requests WHERE NOT incomplete
), fixed AS (
    SELECT caller, list(callee ORDER BY usd DESC, callee) AS callees
    FROM usual
    JOIN every USING (caller)
    WHERE usual.runs >= $always * every.runs AND every.runs >= $runs
    GROUP BY caller
    HAVING count(*) >= $agents
), spent AS (
    SELECT cause_caller AS caller, sum(fan_out_usd) AS cost_usd, max((fan_out_usd, request_id))[2] AS request
    FROM calls
    WHERE fan_out_usd > 0 AND cause_caller IN (SELECT caller FROM fixed)
    GROUP BY ALL
)
FROM fixed JOIN spent USING (caller)
