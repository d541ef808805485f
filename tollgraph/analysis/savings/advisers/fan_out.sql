-- One row: $caller's mean fan-out, how many of those runs overlap another, and the agents that usually do.
WITH branch AS MATERIALIZED (
    SELECT caller_run_key, agent, fan_out,
           joins_others OR coalesce(lead(joins_others) OVER (PARTITION BY caller_run_key ORDER BY start_ns, span_id), false)
               AS is_together
    FROM base_run
    WHERE caller = $caller AND fan_out > 1
)
SELECT avg(fan_out) AS fan_out, avg(together) AS together,
       (SELECT list(agent ORDER BY agent) FROM (
           SELECT agent FROM branch GROUP BY agent HAVING avg(is_together::INT) > 0.5
       )) AS agents
FROM (SELECT max(fan_out) AS fan_out, count_if(is_together) AS together FROM branch GROUP BY caller_run_key)
