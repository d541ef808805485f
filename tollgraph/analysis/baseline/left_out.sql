-- Why are requests of either side in no ratio? One row per reason, which is a kind in model/gaps.py.
SELECT coalesce(flaw, if(pair IN (SELECT pair FROM missing_tool), 'different_tools', 'unmatched')) AS reason,
       count(DISTINCT request_key) AS requests, count(DISTINCT r.task) AS tasks
FROM (FROM candidate ANTI JOIN compared USING (request_key))
JOIN (SELECT request_key, task FROM any_requests) r USING (request_key)
GROUP BY ALL
ORDER BY requests DESC, reason
