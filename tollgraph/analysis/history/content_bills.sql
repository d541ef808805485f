-- What did each kind of content cost, and how much does that vary from request to request?
-- One row is a kind and a name, with all schemas as one. `cost_cost` is the sum over requests of its cost squared.
WITH part AS (
    SELECT request_key, kind, name, tokens, cost_usd FROM all_content_parts WHERE in_bill(variant)
), kept AS (
    SELECT name FROM part WHERE name IS NOT NULL
    GROUP BY name ORDER BY round(sum(cost_usd), 10) DESC NULLS LAST, name LIMIT $most
), per_request AS (
    SELECT kind, if(name IS NULL OR name IN (FROM kept), name, $other) AS name, request_key,
           sum(tokens) AS tokens, sum(cost_usd) AS cost
    FROM part
    GROUP BY ALL
)
SELECT kind, name, round(sum(tokens))::BIGINT AS tokens, round(sum(cost), 10) AS cost_usd,
       coalesce(sum(cost * cost), 0) AS cost_cost
FROM per_request
GROUP BY kind, name
ORDER BY kind, name
