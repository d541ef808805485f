-- What did the rows of `outlier` cost above their class's median? One row per class.
WITH spender AS (
    SELECT class, first(agent ORDER BY cost_usd DESC, agent) AS agent
    FROM (SELECT class, agent, sum(cost_usd) AS cost_usd FROM calls SEMI JOIN outlier USING (request_key) GROUP BY ALL)
    GROUP BY class
)
SELECT 'outlier' AS kind, agent, o.class AS class_name, count(*) AS requests, max(times) AS times_median,
       usd(sum(excess_usd)) AS cost_usd, first(request_id ORDER BY excess_usd DESC, request_key) AS request
FROM outlier o
JOIN (SELECT request_key, request_id FROM requests) USING (request_key)
JOIN spender s ON s.class IS NOT DISTINCT FROM o.class
GROUP BY agent, o.class
