-- Callers that, in at least the share $always of their runs, start the same several agents; seen in at least $runs runs.
WITH usual AS (
    SELECT caller, callee, sum(runs) AS runs, sum(cost_usd) AS usd FROM branch_sums GROUP BY ALL
), every AS (
    SELECT callee AS caller, sum(n) AS runs FROM handoff_sums WHERE NOT incomplete AND kind <> 'return' GROUP BY ALL
    UNION ALL
    SELECT '(user)', count(*) FROM requests WHERE NOT incomplete
)
SELECT caller, list(callee ORDER BY usd DESC, callee) AS callees
FROM usual
JOIN every USING (caller)
WHERE usual.runs >= $always * every.runs AND every.runs >= $runs
GROUP BY caller
HAVING count(*) >= {fan_out_agents}
