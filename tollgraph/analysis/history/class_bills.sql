-- What did each class of request cost, and how much do its requests vary?
-- One row is a class. The sums of products are the `Moments`, from which a diff tells change from noise.
WITH request AS (
    SELECT *, calls::DOUBLE AS n, (input_tokens + output_tokens)::DOUBLE AS tokens,
           coalesce(cost_usd, 0)::DOUBLE AS cost
    FROM requests
)
SELECT class AS name, count(*) AS requests, {figures},
       sum(n * n) AS calls_calls, sum(n * tokens) AS calls_tokens, sum(tokens * tokens) AS tokens_tokens,
       sum(tokens * cost) AS tokens_cost, sum(cost * cost) AS cost_cost
FROM request
GROUP BY class
ORDER BY class
