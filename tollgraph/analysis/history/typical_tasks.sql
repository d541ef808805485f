-- Which tasks can stand for each class? Those whose cost is nearest the class's median.
-- One row is a class, with up to five tasks. The class with the fewest calls per request comes first.
WITH request AS (
    SELECT *, coalesce(abs(cost_usd - median(cost_usd) OVER (PARTITION BY class)), 0) AS from_median
    FROM requests WHERE NOT incomplete
)
SELECT class AS request_class, count(*) AS requests, avg(calls) AS calls_per_request,
       min_by(coalesce(task, request_id), (from_median, request_key), 5) AS tasks
FROM request
GROUP BY class
ORDER BY calls_per_request, avg(cost_usd), class
