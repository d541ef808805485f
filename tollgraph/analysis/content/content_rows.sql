-- The rows of `content_sum`, largest first. Those past the limit are folded into one for each kind.
WITH ranked AS (
    SELECT *, row_number() OVER (ORDER BY cost_usd DESC NULLS LAST, tokens DESC, kind, name, agent) <= $most AS is_kept
    FROM content_sum
)
FROM (
    SELECT kind, if(is_kept OR name IS NULL, name, $other) AS name, if(is_kept, agent, $other) AS agent,
           round(sum(tokens))::BIGINT AS tokens, round(sum(cost_usd), 10) AS cost_usd
    FROM ranked
    GROUP BY ALL
)
ORDER BY cost_usd DESC NULLS LAST, tokens DESC, kind, name, agent
