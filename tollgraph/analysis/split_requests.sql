-- Did each call arrive as a request of its own? One row per class that has such calls, and none unless most requests
-- are so: a few requests of one call are normal. The other classes count too, so that --class gives the same answer.
FROM (
    SELECT class, count(*) AS requests, count_if(calls = 1 AND NOT is_marked AND task IS NULL) AS lone_calls, in_class
    FROM any_requests
    WHERE in_scope AND in_bill(variant)
    GROUP BY class, in_class
)
QUALIFY sum(lone_calls) OVER () >= greatest(3, sum(requests) OVER () / 2) AND in_class AND lone_calls > 0
