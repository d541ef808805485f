-- What did the chosen requests pay for? One row of `content_sum` is one kind and name in one agent.
-- Schemas are shared out among their tools only after summing, since every request repeats the same few lists.
CREATE TEMP TABLE content_sum AS
WITH summed AS (
    SELECT kind, name, agent, tool_names, tool_sizes, sum(COLUMNS('^(tokens|cost_usd|added_tokens|count)$'))
    FROM ({parts})
    GROUP BY kind, name, agent, tool_names, tool_sizes
)
SELECT kind, name, agent, sum(COLUMNS('^(tokens|cost_usd|added_tokens|count)$'))
FROM by_tool('summed')
GROUP BY kind, name, agent;
