-- Which requests is each row of a results file about? A row with a trace id or request id ignores its task.
CREATE OR REPLACE TEMP VIEW scored_request AS
FROM any_requests WHERE (in_scope AND in_class) OR request_key IN (SELECT request_key FROM candidate);

CREATE OR REPLACE TEMP TABLE result_match AS
WITH matched AS (
    SELECT f.number, f.passed, r.request_key, false AS by_task FROM result_row f JOIN scored_request r USING (trace_id)
    UNION
    SELECT f.number, f.passed, r.request_key, false FROM result_row f JOIN scored_request r USING (request_id)
    UNION
    SELECT f.number, f.passed, r.request_key, true
    FROM result_row f
    JOIN scored_request r USING (task)
    WHERE f.trace_id IS NULL AND coalesce(lower(f.variant) = lower(r.variant), f.variant IS NULL)
      AND (f.class IS NULL OR f.class = r.class OR NOT r.class_is_declared)
)
SELECT number::INT AS number, m.passed::INT AS passed, request_key, by_task, r.task, r.variant
FROM matched m
JOIN scored_request r USING (request_key);

-- One row per request. Later rows replace earlier ones. A task that ran n times takes the mean of its last n rows.
WITH latest AS (
    FROM (SELECT *, if(by_task, count(*) OVER (PARTITION BY number), 1) AS runs FROM result_match)
    QUALIFY row_number() OVER (PARTITION BY request_key, by_task ORDER BY number DESC) <= runs
)
SELECT request_key::VARCHAR, coalesce(avg(passed) FILTER (NOT by_task), avg(passed))::VARCHAR
FROM latest
GROUP BY request_key;
