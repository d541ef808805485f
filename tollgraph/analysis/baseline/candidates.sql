-- Which requests stand on each side of a comparison, and what does each face? The variable `compared` names
-- the variant; without it, the whole bill is compared. A baseline that faces two classes has two rows.
--   class  that of the variant's requests
--   task   NULL in a class that is matched as a whole, because no task ran on both sides
--   faces  whether the other side ran this task or class
--   flaw   why the request can be in no ratio
CREATE OR REPLACE TEMP TABLE sided AS
WITH chosen AS MATERIALIZED (
    SELECT request_key, class, class_is_declared AS declared, task,
           variant IS NOT DISTINCT FROM getvariable('baseline') AS is_base,
           CASE
               WHEN calls = 0 AND failed_attempts > 0 THEN 'unanswered'
               WHEN incomplete THEN 'incomplete'
               WHEN tool_calls > 0 AND input_tokens + output_tokens = 0 THEN 'tools_without_usage'
               WHEN calls_without_usage > 0 THEN 'no_usage'
               WHEN unpriced_calls > 0 AND NOT getvariable('keep_unpriced') THEN 'unpriced'
           END AS flaw
    FROM all_requests
    WHERE is_base OR if(getvariable('compared') IS NULL, in_bill(variant), variant = getvariable('compared'))
), ours AS MATERIALIZED (
    -- An undeclared class is only the first agent's name, which says nothing within one variant.
    SELECT * REPLACE (if(declared OR getvariable('compared') IS NULL, class, '(no class)') AS class)
    FROM chosen
    WHERE NOT is_base
), by_task AS MATERIALIZED (
    SELECT DISTINCT b.* REPLACE (o.class AS class)
    FROM chosen b
    JOIN (SELECT DISTINCT class, declared, task FROM ours) o USING (task)
    WHERE b.is_base AND (b.class = o.class OR NOT b.declared OR NOT o.declared)
), by_class AS MATERIALIZED (
    SELECT b.* REPLACE (coalesce(same.class, if(b.declared, NULL, sole.class)) AS class, NULL AS task)
    FROM chosen b
    LEFT JOIN (SELECT DISTINCT class FROM ours) same USING (class)
    CROSS JOIN (SELECT if(count(DISTINCT class) = 1, min(class), NULL) AS class FROM ours WHERE NOT declared) sole
    WHERE b.is_base AND b.request_key NOT IN (SELECT request_key FROM by_task)
), placed AS (
    SELECT * REPLACE (if(class IN (SELECT class FROM by_task), coalesce(task, ''), NULL) AS task) FROM ours
    UNION ALL BY NAME
    FROM by_task
    UNION ALL BY NAME
    FROM by_class
)
SELECT * EXCLUDE (declared), dense_rank() OVER (ORDER BY class, task) AS pair,
       bool_or(is_base) OVER (PARTITION BY class, task) AND NOT bool_and(is_base) OVER (PARTITION BY class, task) AS faces
FROM placed;

-- The domain tools that one side of a pair could not reach. fairness.sql fills it.
CREATE OR REPLACE TEMP TABLE lacking (pair BIGINT, is_base BOOLEAN, tool VARCHAR);
