-- What did repeats cost? `repeats` has one row per request, agent and tool that gave the same result, for the same arguments, at
-- least $times times. As in `whatif --cap-repeats`, a turn is idle if all its results are repeats: the call that asked
-- for it is waste, and so is each later reading of it. A repeat beside a new result wastes only its own readings.
CREATE TEMP TABLE repeated AS
SELECT thread_key, key, count(*) AS times, min(end_token) AS first_end
FROM pieces
WHERE kind = 'tool_result' AND turn > 1 AND key IS NOT NULL
GROUP BY thread_key, key
HAVING times >= $times;

CREATE TEMP TABLE wasted AS
WITH marked AS (
    SELECT p.thread_key, p.turn, p.kind, coalesce(p.name, '(unnamed)') AS tool, p.tokens, p.end_token, r.times,
           coalesce(p.end_token > r.first_end, false) AS is_repeat
    FROM (FROM pieces SEMI JOIN repeated USING (thread_key)) p
    LEFT JOIN repeated r ON r.thread_key = p.thread_key AND r.key = if(p.kind = 'tool_result', p.key, NULL)
), turns AS (
    SELECT thread_key, turn, bool_and(is_repeat) FILTER (kind = 'tool_result') AS is_idle,
           count_if(is_repeat) AS repeats, sum(tokens) AS tokens
    FROM marked GROUP BY ALL
)
SELECT thread_key, turn, tool, max(times) AS times, sum(if(is_idle, 1 / repeats, 0)) AS share,
       sum(if(is_idle, t.tokens / repeats, m.tokens)) AS tokens, min(end_token - m.tokens) AS start_token
FROM marked m
JOIN turns t USING (thread_key, turn)
WHERE is_repeat
GROUP BY thread_key, turn, tool;

CREATE TEMP TABLE repeats AS
WITH tools AS (
    SELECT thread_key, tool, max(times) AS times, min(start_token) AS start_token FROM wasted GROUP BY ALL
), asking AS (
    SELECT thread_key, turn - 1 AS turn, sum(share) AS idle_share FROM wasted GROUP BY ALL
), read AS (
    SELECT c.request_key, c.request_id, c.class, c.agent, c.thread_key, t.tool, t.times, c.cost_usd::DOUBLE AS cost_usd,
           coalesce(asked.share, 0) AS share, coalesce(a.idle_share, 0) > 0 AS is_waste,
           coalesce(sum(w.tokens) OVER (PARTITION BY c.thread_key, t.tool ORDER BY c.turn), 0) AS reread,
           least(greatest(c.cache_read_tokens - t.start_token, 0), reread) AS cached,
           coalesce(ratio(c.cached_usd, c.cache_read_tokens), 0) AS cached_rate,
           coalesce(ratio(c.fresh_usd, c.input_tokens - c.cache_read_tokens), cached_rate) AS fresh_rate
    FROM calls c
    JOIN tools t USING (thread_key)
    LEFT JOIN wasted w ON (w.thread_key, w.tool, w.turn) = (c.thread_key, t.tool, c.turn)
    LEFT JOIN wasted asked ON (asked.thread_key, asked.tool, asked.turn) = (c.thread_key, t.tool, c.turn + 1)
    LEFT JOIN asking a ON (a.thread_key, a.turn) = (c.thread_key, c.turn)
)
SELECT request_key, request_id, class, agent, tool, max(times) AS times,
       if(count(cost_usd) < count(*), NULL,
          sum(if(is_waste, share * cost_usd, cached * cached_rate + (reread - cached) * fresh_rate))) AS cost_usd
FROM read
GROUP BY request_key, request_id, class, agent, tool;

SELECT 'repeats' AS kind, agent, tool, class AS class_name, count(*) AS requests, max(times) AS most_repeats,
       if(count(cost_usd) < count(*), NULL, usd(sum(cost_usd))) AS cost_usd,
       first(request_id ORDER BY repeats.cost_usd DESC NULLS LAST, times DESC, request_key) AS request
FROM repeats
GROUP BY agent, tool, class;
