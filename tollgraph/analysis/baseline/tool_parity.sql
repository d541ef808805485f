-- Which domain tools could only one side of a pair reach? One row per pair, side without the tool, and tool.
INSERT INTO missing_tool
WITH side AS MATERIALIZED (
    SELECT request_key, pair, is_base FROM candidate WHERE has_both_sides AND flaw IS NULL
), ran AS MATERIALIZED (
    SELECT DISTINCT pair, is_base, agent FROM any_calls JOIN side USING (request_key)
), offered AS MATERIALIZED (
    SELECT DISTINCT pair, is_base, agent, unnest(tool_names) AS tool FROM any_calls JOIN side USING (request_key)
), used AS MATERIALIZED (
    SELECT DISTINCT pair, is_base, unnest(tools_used) AS tool FROM any_requests JOIN side USING (request_key)
), domain_tool AS (
    -- A tool that never ran as a domain tool may be a handoff, unless its agent never hands off.
    SELECT tool FROM used
    UNION
    SELECT tool
    FROM offered
    ANTI JOIN (SELECT is_base, caller AS agent FROM any_handoffs JOIN side USING (request_key)) USING (is_base, agent)
    WHERE NOT regexp_matches(tool, '^(transfer_(back_)?to|hand_?off|delegate|spawn|final_(result|answer))', 'i')
), had AS MATERIALIZED (
    FROM (SELECT pair, is_base, tool FROM offered UNION FROM used) SEMI JOIN domain_tool USING (tool)
), missed AS MATERIALIZED (
    SELECT pair, NOT is_base AS is_base, tool FROM had EXCEPT FROM had
), within_reach AS (
    -- The agent that has the tool was not needed this time.
    SELECT pair, is_base, tool
    FROM (FROM missed JOIN (SELECT DISTINCT is_base, agent, tool FROM offered) USING (is_base, tool))
    ANTI JOIN ran USING (pair, is_base, agent)
    UNION ALL
    -- The side uses the tool elsewhere, and its spans do not say when it is on offer.
    FROM missed SEMI JOIN (FROM used ANTI JOIN offered USING (pair, is_base, tool)) USING (is_base, tool)
)
FROM missed
SEMI JOIN side USING (pair, is_base)
ANTI JOIN within_reach USING (pair, is_base, tool);
