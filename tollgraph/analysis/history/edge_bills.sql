-- What did each edge cost, and how much does that vary from request to request?
-- One row is an edge. `cost_cost` is the sum over requests of the edge's cost squared.
WITH per_request AS (
    SELECT caller, callee, request_key, sum(cost_usd)::DOUBLE AS cost FROM handoffs GROUP BY ALL
)
FROM edges
JOIN (SELECT caller, callee, coalesce(sum(cost * cost), 0) AS cost_cost FROM per_request GROUP BY ALL)
    USING (caller, callee)
ORDER BY caller, callee
