-- One row per class: its requests' sums beside those of their single calls.
--   entry_*, largest_*  the single calls, reading the entry call's input or the request's largest
--   other_output_*      output that is not on the single call's model
WITH single AS NOT MATERIALIZED (
    SELECT class, request_key, model, is_largest, usd(rated_usd) AS rated_usd, usd(output_usd) AS output_usd,
           input_tokens, output_tokens
    FROM single_call_priced
    WHERE rated_usd < 1e6
), counted AS (
    SELECT request_key, hash(model) AS model FROM single WHERE is_largest
), singles AS (
    SELECT class, min(model) AS model, count(*) FILTER (is_largest) AS requests,
           sum(rated_usd) FILTER (NOT is_largest) AS entry_usd, sum(rated_usd) FILTER (is_largest) AS largest_usd,
           sum(input_tokens + output_tokens) FILTER (NOT is_largest) AS entry_tokens,
           sum(input_tokens + output_tokens) FILTER (is_largest) AS largest_tokens,
           sum(output_tokens) FILTER (is_largest) AS single_output_tokens,
           sum(output_usd) FILTER (is_largest) AS single_output_usd
    FROM single
    GROUP BY class
), actual AS (
    SELECT class, sum(calls) AS calls, sum(cost_usd) AS cost_usd, sum(input_tokens + output_tokens) AS tokens,
           sum(output_tokens) AS output_tokens,
           sum(if(hash(c.model) = counted.model, 0, coalesce(output_tokens, 0))) AS other_output_tokens,
           -- A cost that a span carried is not itemised, so output gets its share by tokens.
           sum(usd(if(hash(c.model) = counted.model, 0, coalesce(
               output_usd, cost_usd::DOUBLE * ratio(output_tokens, input_tokens + output_tokens), 0
           )))) AS other_output_usd
    FROM calls c
    JOIN counted USING (request_key)
    GROUP BY class
)
FROM singles JOIN actual USING (class) ORDER BY class
