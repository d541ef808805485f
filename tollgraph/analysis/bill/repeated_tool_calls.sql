-- What did repeats cost? One row per class, agent and tool.
SELECT 'repeats' AS kind, agent, tool, class AS class_name, count(*) AS requests, max(times) AS most_repeats,
       if(count(cost_usd) < count(*), NULL, usd(sum(cost_usd))) AS cost_usd,
       first(request_id ORDER BY repeat_sums.cost_usd DESC NULLS LAST, times DESC, request_key) AS request
FROM repeat_sums
GROUP BY agent, tool, class
