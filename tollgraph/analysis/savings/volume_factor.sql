-- How much does agent $agent write per run on model $new_model, over model $old_model? One row by task, then one by class.
-- Runs that used two models are left out: an escalation says nothing of what either would write alone.
--   runs  how many the rarer model has in the cells that have both
WITH run AS (
    SELECT request_key, min(model) AS model, sum(output_tokens) AS tokens
    FROM all_calls
    WHERE agent = $agent AND operation = 'chat' AND NOT failed AND NOT incomplete
    GROUP BY request_key, whole_key
    HAVING count(DISTINCT model) = 1 AND count(output_tokens) = count(*)
), cell AS (
    SELECT by_task, count(*) FILTER (model = $old_model) AS from_runs, count(*) FILTER (model = $new_model) AS to_runs,
           avg(tokens) FILTER (model = $old_model) AS from_tokens, avg(tokens) FILTER (model = $new_model) AS to_tokens
    FROM run
    JOIN all_requests r USING (request_key)
    CROSS JOIN (VALUES (true), (false)) ways(by_task)
    WHERE r.task IS NOT NULL OR NOT by_task
    GROUP BY by_task, if(r.class_is_declared, r.class, NULL), if(by_task, r.task, NULL)
)
SELECT ratio(sum(from_runs * to_tokens), sum(from_runs * from_tokens)) AS factor,
       least(sum(from_runs), sum(to_runs)) AS runs
FROM cell
WHERE from_runs > 0 AND to_runs > 0
GROUP BY by_task
ORDER BY by_task DESC
