-- Which requests could be compared, and with what? One row per request of $baseline or of $variant; with no
-- variant, the whole bill is compared. A baseline request that serves two classes has two rows.
--   pair   numbers each task, or each class that is matched as a whole
--   class  that of the variant's requests
--   task   NULL in a class that is matched as a whole, because no task ran on both sides
--   flaw   why the request can be in no ratio: a kind in model/gaps.py
-- A filter does not part a request from its baseline. So pairs are made among all classes before --class applies, and
-- a task that has no baseline within the other filters takes those outside them.
CREATE OR REPLACE TEMP TABLE candidate AS
WITH chosen AS MATERIALIZED (
    SELECT request_key, class, class_is_declared AS declared, task, variant, in_scope, in_class,
           variant IS NOT DISTINCT FROM $baseline AS is_base,
           CASE
               WHEN calls = 0 AND failed_attempts > 0 THEN 'unanswered'
               WHEN incomplete THEN 'incomplete'
               WHEN tool_calls > 0 AND input_tokens + output_tokens = 0 THEN 'tools_without_usage'
               WHEN calls_without_usage > 0 THEN 'no_usage'
               WHEN unpriced_calls > 0 AND NOT $keep_unpriced THEN 'unpriced'
           END AS flaw
    FROM any_requests
    WHERE is_base OR (in_scope AND if($variant::VARCHAR IS NULL, in_bill(variant), variant = $variant))
), ours AS MATERIALIZED (
    -- An undeclared class is only the first agent's name, which says nothing within one variant.
    SELECT * REPLACE (if(declared OR $variant::VARCHAR IS NULL, class, '(no class)') AS class)
    FROM chosen
    WHERE NOT is_base
), by_task AS MATERIALIZED (
    SELECT DISTINCT b.* REPLACE (o.class AS class)
    FROM chosen b
    JOIN (SELECT DISTINCT class, declared, task FROM ours) o USING (task)
    WHERE b.is_base AND (b.class = o.class OR NOT b.declared OR NOT o.declared)
    QUALIFY b.in_scope OR NOT bool_or(b.in_scope) OVER (PARTITION BY o.class, task)
), by_class AS MATERIALIZED (
    SELECT b.* REPLACE (coalesce(same.class, if(b.declared, NULL, sole.class)) AS class, NULL AS task)
    FROM chosen b
    LEFT JOIN (SELECT DISTINCT class FROM ours) same USING (class)
    CROSS JOIN (SELECT if(count(DISTINCT class) = 1, min(class), NULL) AS class FROM ours WHERE NOT declared) sole
    WHERE b.is_base AND b.in_scope AND b.request_key NOT IN (SELECT request_key FROM by_task)
), placed AS (
    SELECT * REPLACE (if(class IN (SELECT class FROM by_task), coalesce(task, ''), NULL) AS task) FROM ours
    UNION ALL BY NAME
    FROM by_task
    UNION ALL BY NAME
    FROM by_class
), in_view AS (
    FROM placed
    QUALIFY (in_scope AND in_class) OR (is_base AND bool_or(in_class AND NOT is_base) OVER (PARTITION BY class, task))
)
SELECT * EXCLUDE (declared, in_scope, in_class), dense_rank() OVER (ORDER BY class, task) AS pair,
       bool_or(is_base) OVER (PARTITION BY class, task) AND NOT bool_and(is_base) OVER (PARTITION BY class, task)
           AS has_both_sides
FROM in_view;

-- The domain tools that one side of a pair could not reach. tool_parity.sql fills it.
CREATE OR REPLACE TEMP TABLE missing_tool (pair BIGINT, is_base BOOLEAN, tool VARCHAR);
