-- Which long outputs went unused? A row for each agent that wrote one. Reads the tables of origins.sql.
-- Whether an output was used is known only when its request ends, so it is on the request's topmost span.
CREATE TEMP VIEW unused_output AS
WITH verdict AS (
    SELECT trace_id, unnest(from_json(
        composition, '{"answer_seen": "BOOLEAN", "outputs": [{"id": "UBIGINT", "used": "BOOLEAN"}]}'
    ))
    FROM requests
    WHERE composition IS NOT NULL
), output_use AS (
    SELECT trace_id, output.id AS id, bool_or(output.used) AS used, bool_or(answer_seen) IS TRUE AS answer_seen
    FROM (SELECT trace_id, answer_seen, unnest(outputs) AS output FROM verdict)
    GROUP BY ALL
)
SELECT agent, count(*) AS outputs_seen, count(*) FILTER (NOT used) AS outputs_discarded,
       coalesce(sum(output_tokens) FILTER (NOT used), 0) / call_share AS output_tokens,
       if(bool_and(used OR cost_usd IS NOT NULL), sum(cost_usd) FILTER (NOT used), NULL)::DOUBLE / call_share AS cost_usd,
       if(bool_and(used OR output_usd IS NOT NULL), sum(output_usd) FILTER (NOT used), NULL) / call_share
           AS output_cost_usd,
       bool_and(answer_seen) FILTER (NOT used) AS answer_seen,
       (max((chars, request_id)) FILTER (NOT used))[2] AS example_request
FROM measured_call
JOIN output_use USING (trace_id, id)
JOIN measured_part USING (agent)
GROUP BY agent, call_share
HAVING outputs_discarded > 0;
