-- What did each task cost? One row is a task, with the sums of those of its requests that are whole and priced.
-- Keeping the $most lowest hashes bounds a snapshot, and makes any two snapshots keep the same tasks.
SELECT left(md5(to_json([if(class_is_declared, class, NULL), task])::VARCHAR), 16) AS task_hash,
       count(*) AS requests, sum(calls) AS calls, sum(input_tokens + output_tokens) AS tokens,
       greatest(sum(cost_usd), 0) AS cost_usd
FROM requests
WHERE task IS NOT NULL AND NOT incomplete AND calls > 0 AND calls_without_usage = 0 AND unpriced_calls = 0
GROUP BY task_hash
ORDER BY task_hash
LIMIT $most
