-- One row per tool whose results cost the most. `tokens` is the size of a result at the middle of that cost.
WITH result AS MATERIALIZED (
    SELECT name, agent, request_key, request_id, thread_key, coalesce(count, 1) AS count, reads, cost_usd,
           tokens / coalesce(count, 1) AS tokens
    FROM pieces
    -- A result in a first prompt came from another agent, and is part of the handoff.
    WHERE kind = 'tool_result' AND name IS NOT NULL AND turn > 1 AND cost_usd > 0
), sized AS (
    SELECT name, min(tokens) FILTER (2 * cost_so_far >= total) AS tokens
    FROM (
        SELECT name, tokens, sum(cost_usd) OVER (PARTITION BY name ORDER BY tokens) AS cost_so_far,
               sum(cost_usd) OVER (PARTITION BY name) AS total
        FROM result
    )
    GROUP BY name
), model_written AS (
    -- Such a tool's result is what another agent wrote.
    SELECT DISTINCT t.name
    FROM (FROM tool_uses SEMI JOIN recent_request USING (request_key)) t
    JOIN base_run r ON r.request_key = t.request_key AND r.caller = t.agent AND r.kind = 'delegate'
    WHERE (r.start_ns >= t.start_ns AND r.end_ns <= t.end_ns) IS TRUE
    UNION
    -- Or what a model has already condensed, in a call from the tool itself.
    SELECT t.name
    FROM tool_uses t
    JOIN base_call c ON c.request_key = t.request_key AND c.whole_key = t.whole_key AND c.operation = 'chat'
    WHERE (c.start_ns >= t.start_ns AND c.end_ns <= t.end_ns AND c.turn = 1) IS TRUE
)
SELECT name, any_value(sized.tokens) AS tokens, sum(count) AS results, sum(cost_usd)::DOUBLE AS cost_usd,
       sum(count) FILTER (result.tokens >= $large) AS large_results,
       sum(reads * count * result.tokens) / sum(count * result.tokens) AS reads,
       sum(count) / count(DISTINCT thread_key) AS results_per_run,
       arg_max(agent, costliness(cost_usd, request_key)) AS agent,
       arg_max(request_id, costliness(cost_usd, request_key)) AS request,
       name IN (FROM model_written) AS is_model_written,
       name IN (SELECT name FROM pieces WHERE kind = 'tool_result' AND turn = 1 AND name IS NOT NULL) AS is_handed_on,
       (SELECT any_value(file || coalesce(':' || line, '')) FROM places p WHERE p.kind = 'tool' AND p.name = result.name) AS place
FROM result
JOIN sized USING (name)
GROUP BY result.name
HAVING any_value(sized.tokens) >= $large
ORDER BY cost_usd DESC, name
LIMIT $most
