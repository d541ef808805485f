-- How many handoffs had a contract, broke it, or could not be judged? One row per request and scope.
SELECT request_key, scope, count(*) AS contracted, count_if(len(codes) > 0) AS broken,
       count_if(len(codes) = 0 AND len(unjudged) > 0) AS unjudged
FROM (
    SELECT c.*, unnest(list_distinct([class, '*', caller || ' -> ' || callee])) AS scope
    FROM contracted c JOIN requests USING (request_key)
)
GROUP BY ALL
