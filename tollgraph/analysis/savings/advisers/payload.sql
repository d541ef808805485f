-- One row: what the runs from $caller to $callee are handed, beyond the results that they are there to read.
--   notes      what earlier agents wrote, other than the last answer of each delegate that the caller had
--   results    other agents' tool results, as seen in the first prompt
--   extra      all of the first input that is more than the request and those answers
WITH run AS MATERIALIZED (
    SELECT * FROM base_run WHERE caller = $caller AND agent = $callee AND kind <> 'return' AND first_input_tokens IS NOT NULL
), answer AS MATERIALIZED (
    SELECT whole_key AS run_key, arg_max(output_tokens - reasoning_tokens, start_ns) AS tokens, max(payload_tokens) AS payload_tokens
    FROM base_call
    GROUP BY ALL
), given AS (
    SELECT run.run_key, sum(answer.tokens) AS tokens
    FROM run
    JOIN base_run earlier ON earlier.caller_run_key = run.caller_run_key AND earlier.end_ns <= run.start_ns
    JOIN answer ON answer.run_key = earlier.run_key
    WHERE run.kind = 'delegate'
    GROUP BY ALL
), written AS (
    SELECT run.run_key, sum(c.output_tokens - c.reasoning_tokens) AS tokens
    FROM run
    JOIN base_call c ON c.request_key = run.request_key AND c.end_ns <= run.start_ns
    GROUP BY ALL
), inherited AS (
    SELECT run_key, sum(tokens) AS tokens FROM pieces SEMI JOIN run USING (run_key) WHERE kind = 'tool_result' AND turn = 1 GROUP BY ALL
), measured AS (
    SELECT run.request_key, run.first_input_tokens, coalesce(inherited.tokens, 0) AS results,
           greatest(own.payload_tokens - coalesce(given.tokens, 0), 0) AS extra,
           coalesce(written.tokens - given.tokens, 0) AS notes,
           -- Input that the notes are far too short to explain is something else, such as a page to summarise.
           least(extra, results + if(3 * notes >= extra - results, notes, 0)) AS spare
    FROM run
    JOIN answer own USING (run_key)
    LEFT JOIN given USING (run_key)
    LEFT JOIN written USING (run_key)
    LEFT JOIN inherited USING (run_key)
)
SELECT avg(first_input_tokens) AS tokens, avg(spare) AS spare, avg(least(results, spare)) AS results,
       quantile_cont(first_input_tokens - spare, 0.9) AS needed, count(*) / count(DISTINCT request_key) AS runs_per_request
FROM measured
