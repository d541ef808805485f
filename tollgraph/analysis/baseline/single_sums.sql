-- One row per class: the sums of its single calls, reading the entry call's input or the request's largest.
CREATE OR REPLACE TEMP TABLE single_sum AS
SELECT class, min(model) AS model, count(*) FILTER (is_largest) AS requests,
       sum(usd(rated_usd)) FILTER (NOT is_largest) AS entry_usd, sum(usd(rated_usd)) FILTER (is_largest) AS largest_usd,
       sum(input_tokens + output_tokens) FILTER (NOT is_largest) AS entry_tokens,
       sum(input_tokens + output_tokens) FILTER (is_largest) AS largest_tokens,
       sum(output_tokens) FILTER (is_largest) AS single_output_tokens,
       sum(usd(output_usd)) FILTER (is_largest) AS single_output_usd
FROM single_call_priced
WHERE rated_usd < 1e6
GROUP BY class
HAVING requests > 0;

-- Whether every request of those classes that has a single call is counted, so that the rollups have their sums.
SELECT (SELECT sum(requests) FROM single_sum) IS NOT DISTINCT FROM nullif(count(*), 0)
FROM requests
WHERE has_single_call AND class IN (SELECT class FROM single_sum);
