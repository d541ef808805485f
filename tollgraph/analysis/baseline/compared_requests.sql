-- The requests that are in the ratios. Any total is a sum by `weight`, which averages a task's repeats, or
-- scales an unpaired baseline to the traffic that it is compared with.
CREATE OR REPLACE TEMP TABLE compared AS
WITH usable AS MATERIALIZED (
    SELECT *, count(*) FILTER (is_base) OVER (PARTITION BY pair) AS theirs,
           count(*) FILTER (NOT is_base) OVER (PARTITION BY pair) AS ours
    FROM candidate
    WHERE flaw IS NULL AND ($keep_unfair OR pair NOT IN (SELECT pair FROM missing_tool))
    QUALIFY theirs > 0 AND ours > 0
), scale AS (
    -- Variants are not repeats of one another, so each counts by its requests, as it does in the bill.
    -- So must a paired class beside unpaired ones.
    SELECT class, variant, if(
        bool_and(count(task) > 0) OVER () AND (SELECT count(DISTINCT [variant]) = 1 FROM usable WHERE NOT is_base),
        1, count(*) / count(DISTINCT pair)
    ) AS per_pair
    FROM usable
    WHERE NOT is_base
    GROUP BY class, variant
), weighted AS MATERIALIZED (
    SELECT request_key, is_base, u.class, task, pair, per_pair / count(*) OVER (PARTITION BY pair, u.variant) AS weight
    FROM usable u
    JOIN scale s ON s.class = u.class AND s.variant IS NOT DISTINCT FROM u.variant
    WHERE NOT is_base
)
FROM weighted
UNION ALL
SELECT request_key, is_base, class, task, pair, pair_weight / theirs
FROM usable
JOIN (SELECT pair, round(fsum(weight), 12) AS pair_weight FROM weighted GROUP BY pair) USING (pair)
WHERE is_base;

-- The baseline's model in each class: the one on which it spent most.
CREATE OR REPLACE TEMP TABLE baseline_model AS
SELECT DISTINCT ON (class) class, model
FROM (
    SELECT k.class, model, sum(cost_usd) AS usd, sum(output_tokens) AS tokens
    FROM any_calls
    JOIN compared k USING (request_key)
    WHERE is_base AND operation = 'chat'
    GROUP BY ALL
)
ORDER BY class, usd DESC NULLS LAST, tokens DESC NULLS LAST, model;
