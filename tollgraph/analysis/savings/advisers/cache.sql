-- A row for each agent whose system prompt and tools are at least $tokens tokens and seldom change, yet are not read from cache.
WITH prefixed AS (
    SELECT *, input_tokens * ratio(system_chars + tools_chars, system_chars + tools_chars + messages_chars) AS tokens
    FROM calls
    WHERE operation = 'chat' AND NOT failed AND prefix_checksum IS NOT NULL AND run_key IS NOT NULL
)
SELECT agent AS callee, min(caller) AS caller, avg(tokens) AS tokens, max((cost_usd, request_id))[2] AS request,
       ratio(sum(cache_read_tokens), sum(input_tokens)) AS hit_rate
FROM prefixed
GROUP BY agent
HAVING avg(tokens) >= $tokens AND sum(cache_read_tokens) < 0.2 * sum(tokens) AND count(DISTINCT prefix_checksum) <= count(*) / 5
ORDER BY sum(cost_usd) DESC NULLS LAST, agent
LIMIT $most
