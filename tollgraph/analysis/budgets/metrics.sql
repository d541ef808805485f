-- What did each request spend, in each scope that is wanted? A scope is a class, '*' or 'caller -> callee'.
-- An edge has a row for each request that used it, with its self figures.
CREATE OR REPLACE TEMP TABLE spending AS
WITH part AS (
    SELECT request_key, caller || ' -> ' || callee AS edge, calls, input_tokens, output_tokens, cost_usd,
           unpriced_calls, calls_without_usage, calls_without_output, frontier_calls,
           calls - fast_calls - mid_calls - frontier_calls AS untiered_calls, (kind IS NOT NULL)::INT AS handoffs,
           (loop IS NOT NULL)::INT AS loops, coalesce(fan_out, 1) AS fan_out
    FROM handoffs
), scoped AS (
    SELECT p.*, unnest(list_distinct([r.class, '*', p.edge])) AS scope
    FROM part p
    JOIN requests r USING (request_key)
), summed AS (
    SELECT scope, request_key, max(fan_out) AS fan_out,
           sum(COLUMNS(* EXCLUDE (scope, request_key, edge, fan_out)))
    FROM scoped
    SEMI JOIN wanted_scope USING (scope)
    GROUP BY scope, request_key
)
SELECT s.*, r.class, r.task, r.request_id, r.incomplete, r.calls AS request_calls, r.calls_from_sums,
       greatest(r.end_ns - r.start_ns - r.human_wait_ns, 0) / 1e9 AS latency_s
FROM summed s
JOIN requests r USING (request_key);
