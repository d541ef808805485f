-- What would each request cost as a single call? One row per request in the bill.
--   cheap_usd, dear_usd  in a measured class, both are the mean of the baselines that the request is paired with;
--                        in any other, the two ends of the estimate
--   is_unmatched         its class is measured, but its task has no usable baseline, so it is in no ratio
-- The first table exists already, unless no baseline was recorded.
CREATE TEMP TABLE IF NOT EXISTS compared (request_key UBIGINT, is_base BOOLEAN, class VARCHAR, pair BIGINT);

CREATE TEMP TABLE request_baseline AS
WITH measured AS (
    SELECT pair, avg(cost_usd) AS usd FROM compared JOIN any_requests USING (request_key) WHERE is_base GROUP BY pair
), estimated AS (
    SELECT request_key, min(rated_usd) AS cheap_usd, max(rated_usd) AS dear_usd
    FROM single_call_priced
    ANTI JOIN compared USING (class)
    GROUP BY request_key
)
SELECT request_key, coalesce(usd, cheap_usd) AS cheap_usd, coalesce(usd, dear_usd) AS dear_usd,
       pair IS NULL AND class IN (SELECT class FROM compared) AS is_unmatched
FROM requests
LEFT JOIN (SELECT request_key, pair FROM compared WHERE NOT is_base) USING (request_key)
LEFT JOIN measured USING (pair)
LEFT JOIN estimated USING (request_key);
