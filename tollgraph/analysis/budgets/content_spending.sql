-- What did each request pay for, in each scope that is wanted? Its lists have an item for each of `wanted_content`.
-- `doubt_usd` is what may belong to it too: input of unknown content, and the results of tools with no name.
CREATE OR REPLACE TEMP TABLE content_spending AS
WITH part AS (
    SELECT c.request_key, c.kind, c.name, c.tokens, c.cost_usd,
           unnest(list_distinct([c.class, '*', h.caller || ' -> ' || h.callee])) AS scope
    FROM content c
    LEFT JOIN (FROM handoffs WHERE owns) h ON h.request_key = c.request_key AND h.run_key IS NOT DISTINCT FROM c.run_key
), wanted AS (
    FROM part SEMI JOIN wanted_scope USING (scope)
), summed AS (
    SELECT scope, request_key, w.metric,
           sum(if(if(w.tool IS NULL, p.kind = w.kind, p.name = w.tool AND p.kind IN ('tool_schema', 'tool_result')), cost_usd, 0)) AS usd,
           sum(CASE
               WHEN p.kind = 'unknown' AND w.kind IS DISTINCT FROM 'unknown'
                   THEN if(p.tokens > 0 AND w.kind IN ('reasoning', 'output', 'fee'), 0, cost_usd)
               WHEN w.tool IS NOT NULL AND p.name IS NULL AND p.kind IN ('tool_schema', 'tool_result') THEN cost_usd
               ELSE 0
           END) AS doubt_usd
    FROM wanted p, wanted_content w
    GROUP BY ALL
)
SELECT scope, request_key, list(usd ORDER BY metric) AS content_usd, list(doubt_usd ORDER BY metric) AS doubt_usd
FROM summed
GROUP BY scope, request_key;
