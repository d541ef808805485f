-- One value: the mean first input of the runs from $caller to $callee, if they got only the request and the results that
-- their caller had: the last answer of each of its earlier delegates, or its own if it had none.
WITH run AS MATERIALIZED (
    SELECT * FROM base_run WHERE caller = $caller AND agent = $callee AND first_input_tokens IS NOT NULL
), answer AS MATERIALIZED (
    SELECT whole_key AS run_key, arg_max(output_tokens, start_ns) AS tokens, max(payload_tokens) AS payload_tokens
    FROM base_call
    GROUP BY ALL
), given AS (
    SELECT run.run_key, sum(answer.tokens) AS tokens
    FROM run
    JOIN base_run earlier ON earlier.caller_run_key = run.caller_run_key AND earlier.end_ns <= run.start_ns
    JOIN answer ON answer.run_key = earlier.run_key
    GROUP BY ALL
)
SELECT coalesce(avg(least(
    run.first_input_tokens - own.payload_tokens + coalesce(given.tokens, callers.tokens, 0), run.first_input_tokens
)), 0)
FROM run
JOIN answer own USING (run_key)
LEFT JOIN given USING (run_key)
LEFT JOIN answer callers ON callers.run_key = run.caller_run_key
