-- What kind of span is each, and who is its parent? One row is one span, narrow enough to walk quickly.
-- Example: a call whose parent span never arrived has a NULL `parent`, and so starts a tree of its own.
CREATE TEMP TABLE tree_link AS
SELECT s.id, p.id AS parent, s.trace, s.own,
       s.request_id IS NOT NULL AS is_request,
       s.role IS NOT DISTINCT FROM 'call' AS is_call,
       -- Prebuilt agents have inner steps named 'agent' or 'model'. Among a graph's own nodes, that is just a node.
       coalesce(s.role = 'agent' OR (s.role = 'step' AND s.name IN ('agent', 'model') AND s.parent IN (
           SELECT parent FROM span WHERE role = 'agent' AND step IS NOT NULL
       )), false) AS is_agent,
       s.role IS NOT DISTINCT FROM 'step' AS is_step,
       coalesce(s.role IN ('tool', 'transfer', 'send'), false) AS is_tool,
       s.input_tokens IS NOT NULL AS has_usage
FROM span s
LEFT JOIN span p ON p.id = s.parent;
