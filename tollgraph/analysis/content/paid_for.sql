-- `content_sum` over all agents, with the schemas as one row, and with what explains each row's size.
WITH summed AS (
    SELECT kind, if(kind = 'tool_schema', NULL, name) AS name, round(sum(tokens))::BIGINT AS tokens,
           round(sum(cost_usd), 10) AS cost_usd, ratio(sum(added_tokens), sum(count)) AS tokens_each,
           ratio(sum(tokens), sum(added_tokens)) AS reads, nullif(count(DISTINCT name) FILTER (kind = 'tool_schema'), 0) AS tools
    FROM content_sum
    GROUP BY ALL
), ranked AS (
    SELECT *, row_number() OVER (ORDER BY cost_usd DESC NULLS LAST, tokens DESC, kind, name) <= $most OR name IS NULL AS is_kept
    FROM summed
)
SELECT * EXCLUDE (is_kept) FROM ranked WHERE is_kept
UNION ALL BY NAME
SELECT kind, $other AS name, sum(tokens) AS tokens, round(sum(cost_usd), 10) AS cost_usd FROM ranked WHERE NOT is_kept GROUP BY kind
ORDER BY cost_usd DESC NULLS LAST, tokens DESC, kind, name
