-- As compared_requests.sql, where the baseline is the estimated single call: only the graph's side has requests.
CREATE OR REPLACE TEMP TABLE baseline_model AS SELECT class, model FROM single_sum;

CREATE OR REPLACE TEMP TABLE compared AS
SELECT request_key, false AS is_base, class, NULL::VARCHAR AS task, 0 AS pair, 1::DOUBLE AS weight
FROM single_call_priced
WHERE is_largest AND rated_usd < 1e6;
