-- Which agent spans are real agents at work, and who asked for each tool? One row of `activation` is one such span.
-- The other agent spans (routers, tool nodes, containers) are plumbing, and handoffs pass through them.
-- Example: a graph runs the nodes `plan`, which calls a model, and `tools`, which only runs a search. `plan` is an
-- activation, `tools` is plumbing, and `plan` asked for the search.

-- One row per agent or tool span.
CREATE TEMP TABLE frame_span AS
SELECT s.id, s.trace, s.span_id, p.request, p.frame, p.is_agent, s.role, s.dialect = 'openllmetry' AS may_float,
       hash(s.scope) AS instrumentation,
       if(p.is_agent OR s.role <> 'tool', coalesce(alias.agent, s.name), s.name) AS name,
       s.start_ns, s.end_ns, s.failed, s.step, s.retries, s.handoff_kind, s.purpose, s.links,
       coalesce(caller_alias.agent, s.caller) AS caller,
       p.is_agent AND (
           s.handoff_kind IS NOT NULL
           OR s.id IN (SELECT frame FROM attempt WHERE frame IS NOT NULL)
           -- A graph node whose only calls are inside tools is a tool node.
           OR (s.step IS NULL AND s.id IN (SELECT agent FROM attempt WHERE agent <> frame))
       ) AS is_run
FROM (FROM span WHERE role <> 'call') s
JOIN (FROM ancestry WHERE is_agent OR is_tool) p USING (id)
LEFT JOIN agent_alias alias ON alias.name = s.name
LEFT JOIN agent_alias caller_alias ON caller_alias.name = s.caller;

-- In a request with no agent, each call is an activation of the app's function that made it.
CREATE TEMP TABLE named_call (id UBIGINT, request UBIGINT, frame UBIGINT, code_function VARCHAR);

-- IF EXISTS (FROM attempt WHERE agent IS NULL)
INSERT INTO named_call BY NAME
SELECT id, request, frame, code_function
FROM (FROM attempt WHERE agent IS NULL)
ANTI JOIN (FROM frame_span WHERE is_agent) USING (request)
JOIN (SELECT id, code_function FROM attempt_fact WHERE code_function IS NOT NULL) USING (id);

INSERT INTO frame_span BY NAME
SELECT id, s.trace, s.span_id, i.request, i.frame, true AS is_agent, 'agent' AS role, false AS may_float,
       coalesce(alias.agent, i.code_function) AS name, s.start_ns, s.end_ns, false AS failed, true AS is_run
FROM named_call i
JOIN span s USING (id)
LEFT JOIN agent_alias alias ON alias.name = i.code_function;

UPDATE attempt SET agent = id, frame = id WHERE id IN (SELECT id FROM named_call);
-- END IF

-- What lies around each agent and tool span, within its request.
--   above_run   the nearest run
--   above_tool  the outermost tool or send below that run
--   in_node     whether a graph node that is no run lies between
--   scope       the innermost of those, else the request: runs with one scope are side by side
CREATE TEMP TABLE frame_ancestry AS
WITH RECURSIVE narrow AS MATERIALIZED (
    SELECT f.id, p.id AS frame, f.request, f.is_run, f.is_agent, f.step IS NOT NULL AS is_node,
           f.role = 'send' AS is_send
    FROM frame_span f
    LEFT JOIN frame_span p ON p.id = f.frame AND p.request = f.request
), walk AS (
    SELECT id, request, is_run, is_agent, is_node, is_send, NULL::UBIGINT AS above_run,
           NULL::UBIGINT AS above_tool, NULL::UBIGINT AS above_send, false AS in_node
    FROM narrow
    WHERE frame IS NULL
    UNION ALL
    SELECT c.id, c.request, c.is_run, c.is_agent, c.is_node, c.is_send,
           if(p.is_run, p.id, p.above_run),
           CASE WHEN NOT p.is_run THEN coalesce(p.above_tool, if(p.is_agent, NULL, p.id)) END,
           CASE WHEN p.is_send THEN p.id WHEN NOT p.is_run THEN p.above_send END,
           NOT p.is_run AND (p.in_node OR p.is_node)
    FROM walk p
    JOIN narrow c ON c.frame = p.id
)
SELECT *, coalesce(above_tool, above_run, ~request) AS scope FROM walk;

-- One row per outermost tool span. Its `asker` is the run around it or, in a graph's tool node, the run that ended last.
CREATE TEMP TABLE tool AS
WITH outermost AS (
    SELECT f.*, p.above_run, p.in_node, p.scope
    FROM frame_span f
    JOIN frame_ancestry p USING (id)
    WHERE NOT f.is_agent AND p.above_tool IS NULL
), finished AS (
    SELECT scope, end_ns, arg_min(id, span_id) AS id
    FROM frame_span f
    JOIN frame_ancestry p USING (id)
    WHERE f.is_run AND scope IN (SELECT scope FROM outermost WHERE in_node)
    GROUP BY ALL
), followed AS (
    SELECT o.id, f.id AS asker
    FROM (FROM outermost WHERE in_node) o
    ASOF JOIN finished f ON f.scope = o.scope AND f.end_ns <= o.start_ns
)
SELECT id, request, role, name, instrumentation, start_ns, end_ns, coalesce(asker, above_run) AS asker
FROM outermost
LEFT JOIN followed USING (id);

-- The run that each agent or tool span lies in, itself included.
CREATE TEMP TABLE frame_owner AS
SELECT p.id, if(p.is_run, p.id, coalesce(tool.asker, p.above_run)) AS owner, NOT (p.is_agent OR p.is_send) AS is_tool
FROM frame_ancestry p
LEFT JOIN tool ON tool.id = coalesce(p.above_tool, p.id);

-- `asker` is the activation that this one lies inside.
CREATE TEMP TABLE activation AS
WITH nested AS MATERIALIZED (
    SELECT f.* EXCLUDE (frame, is_agent, is_run, retries, instrumentation) REPLACE (coalesce(f.name, '(unnamed)') AS name),
           p.scope, p.above_tool, p.above_send, coalesce(tool.asker, p.above_run) AS asker
    FROM frame_span f
    JOIN frame_ancestry p USING (id)
    LEFT JOIN tool ON tool.id = p.above_tool
    WHERE f.is_run
), beside AS (
    -- Some tracers make an agent that is used as a tool its caller's sibling. Only time shows the nesting.
    SELECT DISTINCT ON (r.id) r.id, tool.id AS above_tool, tool.asker
    FROM (
        SELECT r.*
        FROM (FROM nested WHERE asker IS NULL AND step IS NULL AND handoff_kind IS NULL) r
        ASOF JOIN (
            SELECT request, start_ns, max(end_ns) OVER (PARTITION BY request ORDER BY start_ns) AS end_ns FROM tool
        ) busy ON busy.request = r.request AND busy.start_ns <= r.start_ns
        WHERE busy.end_ns >= r.end_ns
    ) r
    JOIN tool ON tool.request = r.request
    WHERE (tool.role = 'tool' AND tool.asker <> r.id AND tool.start_ns <= r.start_ns AND r.end_ns <= tool.end_ns
           AND (r.may_float OR contains(lower(tool.name), lower(r.name)))) IS TRUE
    ORDER BY r.id, contains(lower(tool.name), lower(r.name)) DESC, tool.end_ns - tool.start_ns, tool.id
)
SELECT n.* REPLACE (
    coalesce(b.asker, n.asker) AS asker,
    coalesce(b.above_tool, n.above_tool) AS above_tool,
    coalesce(b.above_tool, n.scope) AS scope
)
FROM nested n
LEFT JOIN beside b USING (id);
