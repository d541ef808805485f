-- What was solved? One row per side and task (per request, where unpaired), over the repeats that have an outcome.
-- Where both sides have outcomes, a task or class counts only if both have one for it.
CREATE OR REPLACE TEMP TABLE solved AS
WITH with_outcome AS MATERIALIZED (
    SELECT k.*, r.cost_usd::DOUBLE AS cost_usd, r.unpriced_calls, coalesce(late.passed, r.passed::INT) AS outcome,
           sum(weight) OVER (PARTITION BY pair, is_base) AS pair_weight
    FROM compared k
    JOIN any_requests r USING (request_key)
    LEFT JOIN (SELECT request_key::UBIGINT AS request_key, passed::DOUBLE AS passed FROM late_outcome) late USING (request_key)
    QUALIFY outcome IS NOT NULL
), unit AS (
    SELECT is_base, class, task, pair, min(pair_weight) AS pair_weight, avg(outcome) AS passed,
           coalesce(avg(cost_usd), 0) AS cost_usd, sum(unpriced_calls) > 0 AS unpriced
    FROM with_outcome
    GROUP BY is_base, class, task, pair, if(task IS NULL, request_key, NULL)
)
SELECT is_base, pair, task IS NOT NULL AS has_task, md5_number_lower(concat(class, chr(31), task)) AS task, passed,
       cost_usd, unpriced, pair_weight / count(*) OVER (PARTITION BY pair, is_base) AS weight
FROM unit
QUALIFY count(DISTINCT is_base) OVER (PARTITION BY pair) = (SELECT count(DISTINCT is_base) FROM with_outcome)
