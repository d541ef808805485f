-- What would each request cost as a single call? Measured where its class has baseline requests: those of its task,
-- else all of them. Otherwise the two ends of the estimate.
CREATE OR REPLACE TEMP TABLE yardstick AS
WITH measured AS MATERIALIZED (
    SELECT class, task, cost_usd
    FROM all_requests
    WHERE NOT in_bill(variant) AND NOT incomplete AND unpriced_calls + calls_without_usage = 0
), estimated AS (
    SELECT request_key, min(rated_usd) AS cheap_usd, max(rated_usd) AS dear_usd
    FROM single_call_priced
    GROUP BY request_key
)
SELECT request_key, coalesce(by_task.usd, by_class.usd, cheap_usd) AS cheap_usd,
       coalesce(by_task.usd, by_class.usd, dear_usd) AS dear_usd
FROM requests
LEFT JOIN (SELECT class, task, avg(cost_usd) AS usd FROM measured GROUP BY ALL) by_task USING (class, task)
LEFT JOIN (SELECT class, avg(cost_usd) AS usd FROM measured GROUP BY ALL) by_class USING (class)
LEFT JOIN estimated USING (request_key);
