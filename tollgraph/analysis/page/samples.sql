-- Which requests show an edge? Rows for each of `drawn_edges`: the median request by its cost there, and the costliest.
SELECT edge, request_id AS id, trace_id, cost_usd, if(place = requests, 'costliest', 'typical') AS kind
FROM (
    SELECT edge, request_id, trace_id, sum(cost_usd) AS cost_usd, count(*) OVER (PARTITION BY edge) AS requests,
           row_number() OVER (PARTITION BY edge ORDER BY sum(cost_usd) NULLS FIRST, request_id) AS place
    FROM handoffs JOIN drawn_edges USING (caller, callee) GROUP BY edge, request_id, trace_id
)
WHERE place IN (requests, (requests + 1) // 2)
ORDER BY place
