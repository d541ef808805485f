-- Which requests show an edge? Rows for each of `drawn_edges`: the median request by its cost there, and the costliest.
WITH ranked AS (
    SELECT edge, request_key, sum(cost_usd) AS cost_usd, sum(unpriced_calls + calls_without_usage) > 0 AS is_floor,
           count(*) OVER (PARTITION BY edge) AS among,
           row_number() OVER (PARTITION BY edge ORDER BY sum(cost_usd) NULLS FIRST, request_id) AS place
    FROM handoffs JOIN drawn_edges USING (caller, callee) GROUP BY edge, request_key, request_id
    QUALIFY place IN (among, (among + 1) // 2)
)
SELECT edge, r.request_id AS id, r.trace_id, ranked.cost_usd, ranked.is_floor, r.cost_usd AS request_cost_usd,
       r.incomplete OR r.unpriced_calls + r.calls_without_usage > 0 AS request_is_floor,
       if(place = among, 'costliest', 'typical') AS kind
FROM ranked JOIN requests r USING (request_key)
ORDER BY place
