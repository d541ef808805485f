-- What lies above each span? One row is one span that can be reached from a topmost one.
--   request    the outermost request span around it, else the trace
--   agent      the nearest agent span above it
--   frame      the nearest agent or tool span above it. Such spans are called frames from here on.
--   model      the nearest model span above it, with no frame between; `own_model` is the nearest of ours
--   summed_in  the nearest span above it that has usage without being a call
-- Example: in request > agent A > tool T > call, the call has the agent A and the frame T.
CREATE OR REPLACE TEMP TABLE ancestry AS
WITH RECURSIVE walk AS (
    SELECT id, trace, parent, 0 AS depth, if(is_request, id, trace) AS request,
           NULL::UBIGINT AS agent, NULL::UBIGINT AS frame,
           NULL::UBIGINT AS model, NULL::UBIGINT AS own_model, NULL::UBIGINT AS summed_in,
           is_agent OR is_step AS is_agent, is_tool, is_call, own, has_usage
    FROM tree_link
    WHERE parent IS NULL
    UNION ALL
    SELECT c.id, c.trace, c.parent, p.depth + 1, if(c.is_request AND p.request = p.trace, c.id, p.request),
           if(p.is_agent, p.id, p.agent),
           if(p.is_agent OR p.is_tool, p.id, p.frame),
           CASE WHEN p.is_call THEN p.id WHEN NOT (p.is_agent OR p.is_tool) THEN p.model END,
           CASE WHEN p.is_call AND p.own THEN p.id WHEN NOT (p.is_agent OR p.is_tool) THEN p.own_model END,
           if(p.has_usage AND NOT p.is_call, p.id, p.summed_in),
           c.is_agent OR (c.is_step AND NOT p.is_agent AND (p.is_tool OR (p.frame = p.agent) IS NOT TRUE)),
           c.is_tool, c.is_call, c.own, c.has_usage
    FROM walk p
    JOIN tree_link c ON c.parent = p.id
)
FROM walk;
