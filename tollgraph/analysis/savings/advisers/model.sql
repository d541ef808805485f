-- One value: whether $agent has a small part in its requests. It makes one call a run, never writes the last answer, and
-- another agent writes several times as much. So an app whose every answer is short is left alone.
WITH own AS (
    SELECT request_key, count(*) / count(DISTINCT whole_key) AS calls_per_run, max(start_ns) AS last_ns,
           max(output_tokens - reasoning_tokens) AS tokens
    FROM base_call
    WHERE agent = $agent AND NOT failed
    GROUP BY request_key
), other AS (
    SELECT request_key, max(start_ns) AS last_ns, max(output_tokens - reasoning_tokens) AS tokens
    FROM base_call
    WHERE agent <> $agent AND operation = 'chat'
    GROUP BY request_key
)
SELECT coalesce(avg(coalesce(calls_per_run = 1 AND other.last_ns > own.last_ns AND other.tokens >= 3 * own.tokens, false)::INT) >= 0.8, false)
FROM own
LEFT JOIN other USING (request_key)
