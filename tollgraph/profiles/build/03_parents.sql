-- The tree alone, narrow enough to walk quickly. `parent` is NULL where the parent is missing.
CREATE TEMP TABLE link AS
SELECT s.id, p.id AS parent, s.t, s.own,
       s.request_id IS NOT NULL AS is_request,
       s.role IS NOT DISTINCT FROM 'call' AS is_call,
       -- Beside a hand-built graph's nodes, one that is named like a prebuilt agent's step is a node too.
       coalesce(s.role = 'agent' OR (s.role = 'step' AND s.name IN ('agent', 'model') AND s.parent IN (
           SELECT parent FROM span WHERE role = 'agent' AND step IS NOT NULL
       )), false) AS is_agent,
       s.role IS NOT DISTINCT FROM 'step' AS is_step,
       coalesce(s.role IN ('tool', 'transfer', 'send'), false) AS is_tool,
       s.input_tokens IS NOT NULL AS has_usage
FROM span s
LEFT JOIN span p ON p.id = s.parent;
