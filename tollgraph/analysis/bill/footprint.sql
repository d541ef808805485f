-- Watt-hours by cause. Calls are split as their dollars are, with the `energy` factors in place of prices.
WITH used AS (
    SELECT cause, share, calls, (input_tokens * input_wh::DOUBLE + output_tokens * output_wh::DOUBLE) / 1e6 AS wh,
           context_tokens * input_wh::DOUBLE / 1e6 AS context_wh, payload_tokens * input_wh::DOUBLE / 1e6 AS payload_wh,
           if(cause IS NULL, wh - context_wh - payload_wh, 0) AS rest_wh
    FROM calls
    LEFT JOIN energy USING (tier)
)
SELECT sum(wh) AS total, sum(rest_wh * share) AS core, sum(rest_wh * (1 - share)) AS fan_out,
       sum(payload_wh) FILTER (cause IS NULL) AS payload, sum(context_wh) FILTER (cause IS NULL) AS context,
       sum(wh) FILTER (cause = 'escalation') AS escalation, sum(wh) FILTER (cause = 'loops') AS loops,
       sum(wh) FILTER (cause = 'retries') AS retries, coalesce(sum(calls) FILTER (wh IS NULL), 0) AS uncounted_calls
FROM used
