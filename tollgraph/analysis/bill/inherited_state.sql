-- The share of an edge's runs ($caller → $callee) that inherit piled-up state: they come after at least two other agents and
-- carry more than one and a half times what any one of those wrote. Reading one agent's draft, or joining branches,
-- is how a graph works. It looks at up to 5,000 runs.
WITH run AS MATERIALIZED (
    SELECT request_key, run_key, start_ns, sources
    FROM runs
    WHERE caller = $caller AND agent = $callee AND kind <> 'return' AND loop IS NULL AND NOT incomplete
    ORDER BY run_key
    LIMIT 5000
), nearby AS MATERIALIZED (
    SELECT request_key, run_key, agent, start_ns, output_tokens, payload_tokens FROM calls SEMI JOIN run USING (request_key)
), written AS (
    SELECT run.run_key, c.agent, sum(c.output_tokens) AS tokens
    FROM run
    JOIN nearby c USING (request_key)
    WHERE (c.start_ns < run.start_ns AND c.agent <> $callee) IS TRUE
    GROUP BY ALL
), upstream AS (
    SELECT run_key, count(*) AS agents, max(tokens) AS most FROM written GROUP BY run_key
), inherited AS (
    SELECT run_key, max(payload_tokens) AS tokens FROM nearby GROUP BY run_key
)
SELECT coalesce(avg(coalesce(run.sources = 1 AND agents >= 2 AND tokens > 1.5 * most, false)::INT), 0)
FROM run
LEFT JOIN upstream USING (run_key)
LEFT JOIN inherited USING (run_key)
