-- Which run paid most for its own growth, and what did its calls read? One row per call shown, in order:
-- all of them, or $most that are evenly spaced from the first to the last.
--   parts  the call's input tokens by kind of content
WITH reading AS NOT MATERIALIZED (
    FROM calls WHERE operation = 'chat' AND input_tokens > 0 AND whole_key IS NOT NULL
), chosen AS MATERIALIZED (
    SELECT request_key, whole_key, count(*) AS run_calls, sum(input_tokens) AS run_input_tokens,
           run_input_tokens - run_calls * arg_min(input_tokens, start_ns) AS growth
    FROM reading
    GROUP BY request_key, whole_key
    HAVING growth > 0
    ORDER BY growth DESC, request_key, whole_key
    LIMIT 1
), shown AS MATERIALIZED (
    FROM (
        SELECT request_key, request_id, trace_id, agent, thread_key, turn, input_tokens, cache_read_tokens, cost_usd,
               run_calls, run_input_tokens, row_number() OVER (ORDER BY start_ns, ordinal) AS number
        FROM reading JOIN chosen USING (request_key, whole_key)
    )
    WHERE list_contains([1 + step * (run_calls - 1) // ($most - 1) FOR step IN range($most)], number)
), part AS (
    SELECT s.number, p.kind, sum(p.tokens)::BIGINT AS tokens
    FROM shown s
    JOIN pieces p ON p.request_key = s.request_key AND p.thread_key = s.thread_key AND p.turn <= s.turn
    GROUP BY ALL
)
FROM shown
LEFT JOIN (SELECT number, map(list(kind), list(tokens)) AS parts FROM part GROUP BY number) USING (number)
ORDER BY number
