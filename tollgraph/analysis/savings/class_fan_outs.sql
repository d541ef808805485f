-- How many runs does a caller start, and how often the same agents? A row for each class and caller with $fewest runs or more.
WITH caller_run AS (
    SELECT class, caller, caller_run_key, max(fan_out) AS fan_out, sum(hash(callee)) AS started
    FROM handoffs WHERE fan_out IS NOT NULL AND NOT incomplete GROUP BY ALL
)
SELECT class, caller, sum(fan_out * runs) / sum(runs) AS mean, max(runs) / sum(runs) AS usual_share
FROM (SELECT class, caller, fan_out, started, count(*) AS runs FROM caller_run GROUP BY ALL)
GROUP BY ALL HAVING sum(runs) >= $fewest
