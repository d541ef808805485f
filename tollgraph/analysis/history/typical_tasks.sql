-- Which tasks can stand for each class? Those whose cost is nearest the class's median.
-- One row is a class, with up to five tasks. The class with the fewest calls per request comes first.
-- If the inputs of some of a class's tasks are $known, only those are chosen from.
WITH complete AS (
    SELECT *, coalesce(task, request_id) IN (SELECT unnest($known::VARCHAR[])) AS is_known FROM requests WHERE NOT incomplete
), request AS (
    SELECT *, is_known OR NOT bool_or(is_known) OVER (PARTITION BY class) AS is_eligible,
           coalesce(abs(cost_usd - median(cost_usd) OVER (PARTITION BY class)), 0) AS from_median
    FROM complete
)
SELECT class AS request_class, count(*) AS requests, avg(calls) AS calls_per_request,
       min_by(coalesce(task, request_id), (from_median, request_key), 5) FILTER (is_eligible) AS tasks
FROM request
GROUP BY class
ORDER BY calls_per_request, avg(cost_usd), class
