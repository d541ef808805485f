-- What does each tool, or each kind of content, cost? What concerns no tool is one row, so that the rows add up.
WITH summed AS (
    SELECT kind, name, tool_names, tool_sizes, sum(COLUMNS('^(tokens|cost_usd|added_tokens|count)$'))
    FROM content_sums
    GROUP BY kind, name, tool_names, tool_sizes
), named AS (
    SELECT * EXCLUDE (name),
           CASE
               WHEN NOT $by_tool THEN kind
               WHEN kind IN ('tool_schema', 'tool_result') THEN coalesce(name, $unnamed)
               ELSE $no_tool
           END AS label,
           kind = 'tool_result' OR NOT $by_tool AS is_sized
    FROM by_tool('summed')
)
FROM (
    SELECT label AS name, round(sum(tokens))::BIGINT AS tokens, round(sum(cost_usd), 10) AS cost_usd,
           round(sum(cost_usd) FILTER (kind = 'tool_schema'), 10) AS schema_usd,
           round(known_usd(sum(cost_usd) FILTER (kind = 'tool_result'), count_if(kind = 'tool_result')), 10) AS results_usd,
           ratio(sum(added_tokens) FILTER (is_sized), sum(count) FILTER (is_sized)) AS tokens_each,
           ratio(sum(tokens) FILTER (is_sized), sum(added_tokens) FILTER (is_sized)) AS reads
    FROM named
    GROUP BY label
)
ORDER BY $by_tool AND name = $no_tool, cost_usd DESC NULLS LAST, tokens DESC, name
