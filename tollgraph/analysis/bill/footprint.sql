-- Watt-hours by cause. Calls are split as their dollars are, with the `energy` factors in place of prices.
CREATE TEMP VIEW call_energy AS
SELECT cause, share, calls, (input_tokens * input_wh::DOUBLE + output_tokens * output_wh::DOUBLE) / 1e6 AS wh,
       context_tokens * input_wh::DOUBLE / 1e6 AS context_wh, payload_tokens * input_wh::DOUBLE / 1e6 AS payload_wh,
       wh - context_wh - payload_wh AS rest_wh
FROM calls
LEFT JOIN energy USING (tier);

CREATE TEMP VIEW cause_energy AS
SELECT cause, sum(wh) FROM call_energy WHERE cause IS NOT NULL GROUP BY cause
UNION ALL
SELECT unnest(['core', 'fan_out', 'payload', 'context']),
       unnest([sum(rest_wh * share), sum(rest_wh * (1 - share)), sum(payload_wh), sum(context_wh)])
FROM call_energy
WHERE cause IS NULL;
