-- What what-ifs reprice: the runs and calls of the requests in `recent_request`.

-- `place` ranks a caller's branches by which a cap keeps: those that run alone, then those that run side by side,
-- in order of start. The last branch, which usually writes the answer, comes before others that run alone.
CREATE OR REPLACE TEMP TABLE base_run AS
WITH run AS MATERIALIZED (
    SELECT request_key, run_key, parent_key, whole_key, caller_run_key, caller, agent, kind, fan_out, ordinal,
           start_ns, end_ns, first_input_tokens, (sources > 1) IS TRUE AS is_join
    FROM runs SEMI JOIN recent_request USING (request_key)
    WHERE run_key IS NOT NULL
), branch AS (
    SELECT run_key, caller_run_key, start_ns, ordinal,
           coalesce(start_ns < max(end_ns) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), false)
               AS joins_others,
           lead(start_ns) OVER in_order IS NULL AS is_last
    FROM run
    WHERE fan_out > 1
    WINDOW in_order AS (PARTITION BY caller_run_key ORDER BY start_ns, ordinal)
), ranked AS (
    SELECT run_key, joins_others,
           row_number() OVER (PARTITION BY caller_run_key ORDER BY joins_others, joins_others OR NOT is_last, start_ns, ordinal)
               AS place
    FROM branch
)
FROM run LEFT JOIN ranked USING (run_key);

CREATE OR REPLACE TEMP TABLE base_call AS
SELECT request_key, ordinal, run_key, whole_key, thread_key, turn, agent, operation, operation = 'chat' AS is_chat, failed,
       escalated, claims, start_ns, end_ns, price_key, provider, request_model, response_model, service_tier, speed, region,
       effort, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, payload_tokens,
       rare_units, cost_usd, cost_usd::DOUBLE AS usd, billed_ratio, output_usd IS NULL AS lacks_rates
FROM calls SEMI JOIN recent_request USING (request_key);
