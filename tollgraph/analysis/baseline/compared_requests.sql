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
    -- Beside unpaired classes, a paired class too must count by its requests.
    SELECT class, if(bool_and(count(task) > 0) OVER (), 1, count(*) / count(DISTINCT pair)) AS per_pair
    FROM usable
    WHERE NOT is_base
    GROUP BY class
)
SELECT request_key, is_base, class, task, pair, per_pair / if(is_base, theirs, ours) AS weight
FROM usable
JOIN scale USING (class);

-- The baseline's model in each class: the one on which it spent most.
CREATE OR REPLACE TEMP TABLE baseline_model AS
SELECT DISTINCT ON (class) class, model
FROM (
    SELECT k.class, model, sum(cost_usd) AS usd, sum(output_tokens) AS tokens
    FROM all_calls
    JOIN compared k USING (request_key)
    WHERE is_base AND operation = 'chat'
    GROUP BY ALL
)
ORDER BY class, usd DESC NULLS LAST, tokens DESC NULLS LAST, model;
