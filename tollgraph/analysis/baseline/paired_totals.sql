-- What did each compared request do? One row per row of `compared`, with every figure already multiplied by the request's weight.
--   other_*   on another model than the baseline's
--   *call_s   time inside chat calls
--   spawns    runs after the first
CREATE OR REPLACE TEMP VIEW compared_call AS
SELECT c.* REPLACE (k.class AS class), k.is_base, k.weight, c.model IS DISTINCT FROM y.model AS is_other
FROM any_calls c
JOIN compared k USING (request_key)
LEFT JOIN baseline_model y ON y.class = k.class;

CREATE OR REPLACE TEMP TABLE compared_figures AS
WITH by_model AS (
    SELECT request_key, class, sum(written_usd) AS output_usd,
           sum(output_tokens) FILTER (is_other) AS other_output_tokens,
           sum(written_usd) FILTER (is_other) AS other_output_usd,
           sum(input_tokens) FILTER (is_other) AS other_input_tokens,
           sum(cost_usd::DOUBLE - written_usd) FILTER (is_other) AS other_input_usd,
           sum(end_ns - start_ns) FILTER (output_tokens > 0) / 1e9 AS call_s,
           sum(end_ns - start_ns) FILTER (output_tokens > 0 AND is_other) / 1e9 AS other_call_s
    FROM compared_call
    GROUP BY ALL
), plain AS (
    SELECT k.*, r.cost_usd, r.calls, r.input_tokens, r.output_tokens, r.input_tokens + r.output_tokens AS tokens,
           r.reasoning_tokens, r.tool_calls, r.unpriced_calls, greatest(r.runs - 1, 0) AS spawns,
           greatest(r.end_ns - r.start_ns - r.human_wait_ns, 0) / 1e9 AS latency_s,
           m.* EXCLUDE (request_key, class)
    FROM compared k
    JOIN any_requests r USING (request_key)
    LEFT JOIN by_model m ON m.request_key = k.request_key AND m.class = k.class
)
SELECT request_key, is_base, class, task, pair, weight,
       weight * coalesce(COLUMNS(* EXCLUDE (request_key, is_base, class, task, pair, weight))::DOUBLE, 0)
FROM plain;
