-- One row per agent that runs at the standard tier, with the signs that nobody waits for its requests.
--   beside_slow_share  of its requests, those in which another call already waits for a flex or batch tier
--   scheduled_share    those that start in its two busiest hours of the day
WITH own AS MATERIALIZED (
    SELECT agent, request_key, bool_or(streamed) AS streams, min(request_start_ns) // 3_600_000_000_000 AS hour
    FROM calls
    WHERE operation = 'chat' AND NOT failed
    GROUP BY ALL
    HAVING bool_and(coalesce(service_tier, 'default') IN ('default', 'standard', 'auto', 'on_demand'))
), hours AS (
    SELECT agent, sum(requests) AS requests, min(days) AS days
    FROM (
        SELECT agent, count(*) AS requests, count(DISTINCT hour // 24) AS days
        FROM own GROUP BY agent, hour % 24
        QUALIFY row_number() OVER (PARTITION BY agent ORDER BY requests DESC, hour % 24) <= 2
    )
    GROUP BY agent
)
SELECT agent, avg((request_key IN (SELECT request_key FROM calls WHERE service_tier IN ('flex', 'batch')))::INT) AS beside_slow_share,
       any_value(hours.requests) / count(*) AS scheduled_share, any_value(hours.days) AS days,
       coalesce(bool_or(streams OR user_id IS NOT NULL), false) AS has_reader
FROM own
JOIN requests USING (request_key)
JOIN hours USING (agent)
GROUP BY agent
