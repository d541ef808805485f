-- One row: $caller's mean fan-out, how many of those runs overlap another, the agents that usually do, and in how many
-- declared classes, with at least $fewest of its runs each, it fans out.
WITH branch AS MATERIALIZED (
    SELECT request_key, caller_run_key, agent, fan_out,
           joins_others OR coalesce(lead(joins_others) OVER (PARTITION BY caller_run_key ORDER BY start_ns, ordinal), false)
               AS is_together
    FROM base_run
    WHERE caller = $caller AND fan_out > 1
)
SELECT avg(fan_out) AS fan_out, avg(together) AS together,
       (SELECT list(agent ORDER BY agent) FROM (
           SELECT agent FROM branch GROUP BY agent HAVING avg(is_together::INT) > 0.5
       )) AS agents,
       (SELECT count(*) FROM (
           SELECT class FROM branch JOIN requests USING (request_key)
           WHERE class_is_declared GROUP BY class HAVING count(DISTINCT caller_run_key) >= $fewest
       )) AS classes
FROM (SELECT max(fan_out) AS fan_out, count_if(is_together) AS together FROM branch GROUP BY caller_run_key)
