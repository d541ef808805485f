-- One row per agent that has chat calls: what advisers need to know of it, the costliest first.
-- Its caller, provider, model, tier and effort are each a count of calls by name.
WITH chat AS (
    SELECT agent, histogram(caller) AS caller, count(*) AS calls, count(DISTINCT request_key) AS requests,
           coalesce(sum(cost_usd), 0)::DOUBLE AS cost_usd, arg_max(request_id, costliness(cost_usd, request_key)) AS request,
           histogram(provider) AS provider, histogram(model) AS model, histogram(tier) AS tier,
           histogram(coalesce(effort, '')) AS effort,
           coalesce(avg(reasoning_tokens), 0) AS reasoning_tokens,
           coalesce(avg(output_tokens - reasoning_tokens), 0) AS answer_tokens,
           coalesce(max(input_tokens), 0) AS largest_input_tokens, avg((coalesce(turn, 1) > 1)::INT) AS follow_up_share
    FROM calls
    WHERE operation = 'chat' AND NOT failed
    GROUP BY agent
)
SELECT agent AS name, chat.* EXCLUDE (agent), file || coalesce(':' || line, '') AS place, sdk, framework
FROM chat
LEFT JOIN (FROM places WHERE kind = 'agent') p ON p.name = chat.agent
ORDER BY cost_usd DESC, agent
