-- One row per class: its requests' sums beside those of their single calls, which single_sums.sql has made.
--   made            the calls of those requests, or sums of them
--   other_output_*  output that is not on the single call's model
WITH actual AS (
    SELECT class, sum(calls) AS calls, sum(cost_usd) AS cost_usd, sum(c.input_tokens + c.output_tokens) AS tokens,
           sum(c.output_tokens) AS output_tokens,
           sum(if(c.model IS NOT DISTINCT FROM s.model, 0, coalesce(c.output_tokens, 0))) AS other_output_tokens,
           sum(if(c.model IS NOT DISTINCT FROM s.model, 0, usd(written_usd))) AS other_output_usd
    FROM ({made}) c
    JOIN single_sum s USING (class)
    GROUP BY class
)
FROM single_sum JOIN actual USING (class) ORDER BY class
