-- How much of each prompt had been sent before, and by which call? One row of `resent` is one call with cache counts.
-- Example: a call continues one that was billed 3,000 tokens, so 3,000 are `reusable`. The first call of the next
-- request shares only the tools and system prompt with it, so what those take is.

CREATE TEMP TABLE sent AS
WITH counted AS (
    SELECT *, from_json(layout, '{
               "first": "INT", "before": "INT", "whole": "INT", "system": "INT", "tools": "INT", "tool_set": "INT",
               "earlier": [{"role": "TEXT", "chars": "BIGINT", "key": "INT"}],
               "new": [{"role": "TEXT", "chars": "BIGINT", "key": "INT"}], "blocks": "INT", "starts": ["INT"],
               "marks": [{"section": "TEXT", "blocks": "INT", "ttl": "TEXT"}],
               "cache": {"key": "INT", "ttl": "TEXT", "mode": "TEXT"},
               "drift": {"like": "INT", "at": "INT", "kind": "TEXT", "ending": "INT", "same": "INT"},
               "clock": {"at": "INT", "kind": "TEXT", "rest": "INT"}
           }') AS l
    FROM cacheable_calls
    SEMI JOIN recent_request USING (request_key)
    WHERE is_counted
), head AS (
    SELECT thread_key, sum(tokens) FILTER (kind = 'system') AS system_tokens, sum(tokens) AS head_tokens
    FROM pieces SEMI JOIN recent_request USING (request_key) WHERE kind IN ('system', 'tool_schema') GROUP BY thread_key
), hosted AS (
    SELECT thread_key, turn, sum(tokens) AS tokens FROM pieces SEMI JOIN recent_request USING (request_key)
    WHERE kind = 'hosted' AND count IS NULL GROUP BY ALL
)
SELECT row_number() OVER (ORDER BY start_ns, request_key, ordinal) AS id, request_key, ordinal, whole_key, thread_key, agent,
       {key_columns}, price_key, model, start_ns, end_ns,
       coalesce(start_ns + (first_chunk_s * 1e9)::BIGINT, end_ns) AS answering_ns,
       input_tokens, (input_tokens - coalesce(hosted.tokens, 0))::BIGINT AS prompt_tokens, cache_read_tokens AS read_tokens,
       cache_write_tokens AS written_tokens, fresh_usd, billed_ratio, cache_miss_reason, system_chars,
       layout IS NOT NULL AND messages_chars IS NOT NULL AS is_shown,
       l.first, l.before, l.whole, coalesce(l.system, 0) AS system, coalesce(l.tools, 0) AS tools, l.tool_set, l.drift, l.clock,
       l.starts, messages_chars, l.cache.key AS cache_key, l.cache.mode,
       coalesce(l.cache.ttl, l.marks[-1].ttl, if(rare_units['cache_write_1h'] > 0, '1h', NULL)) AS ttl,
       len(l.marks) > 0 AS shows_marks, list_contains([m.section FOR m IN l.marks], 'system') AS marks_system,
       len([m FOR m IN l.marks IF m.section = 'messages' AND m.blocks < l.blocks]) > 0 AS marks_earlier,
       list_contains([p.role FOR p IN l.new], 'tool') AS has_result,
       coalesce(system_tokens, 0)::BIGINT AS system_tokens,
       -- Where the last mark ends the system prompt, the counts give its end exactly.
       if(l.marks[-1].section = 'system' AND cache_read_tokens + cache_write_tokens > 0,
          cache_read_tokens + cache_write_tokens, coalesce(head_tokens, 0))::BIGINT AS head_tokens,
       coalesce(ratio(list_sum([p.chars FOR p IN l.earlier]), messages_chars), 0) AS earlier_share,
       coalesce(ratio([p.chars FOR p IN list_concat(l.earlier, l.new) IF p.key = l.first][1], messages_chars), 0) AS first_share
FROM counted
LEFT JOIN head USING (thread_key)
LEFT JOIN hosted USING (thread_key, turn);

-- An agent's system prompts that are variants of each other. Those that differ throughout are not here.
CREATE TEMP TABLE variant AS
WITH known AS MATERIALIZED (
    SELECT DISTINCT agent, system, system_chars, drift, clock FROM sent WHERE system_chars > 0
), compared AS (
    SELECT k.agent, unnest([k.system, k.drift.like]) AS system, unnest([1, 2]) AS trust,
           k.drift.at AS position, k.drift.kind, k.drift.ending, k.drift.same / k.system_chars AS same_share
    FROM known k
    SEMI JOIN known other ON other.agent = k.agent AND other.system = k.drift.like
    UNION ALL BY NAME
    SELECT agent, system, 3 AS trust, clock.at AS position, clock.kind, 1 AS same_share
    FROM known
    WHERE clock IS NOT NULL
    WINDOW same_but_for_clock AS (PARTITION BY agent, clock.rest)
    QUALIFY min(system) OVER same_but_for_clock <> max(system) OVER same_but_for_clock
)
SELECT DISTINCT ON (agent, system) * EXCLUDE (trust) FROM compared ORDER BY agent, system, trust, position, kind, ending, same_share;

-- The ways in which a call can share its start with an earlier one, best first. A call leaves a key and seeks one.
CREATE TEMP TABLE way AS
WITH keyed AS MATERIALIZED (
    SELECT s.*, hash(model, system, tools, system_chars) AS head,
           hash(agent, if(v.system IS NULL, s.system, NULL), if(system_chars = 0, tool_set, NULL)) AS family
    FROM sent s LEFT JOIN variant v USING (agent, system)
), every AS (
    SELECT id, unnest(if(is_shown, [
        {rank: 1, way: 'repeat', leaves: hash(head, request_key, first, whole), seeks: hash(head, request_key, first, whole)},
        {rank: 2, way: 'continues', leaves: hash(head, first, whole), seeks: hash(head, first, before)},
        {rank: 3, way: 'continues', leaves: hash(agent, request_key, first, whole), seeks: hash(agent, request_key, first, before)},
        {rank: 4, way: 'continues', leaves: hash(family, first, whole), seeks: hash(family, first, before)},
        {rank: 5, way: 'rewritten', leaves: hash(request_key, whole_key), seeks: if(before + whole_key IS NULL, NULL, hash(request_key, whole_key))},
        {rank: 6, way: 'earlier', leaves: hash(head, first, before), seeks: if(before IS NULL, NULL, hash(head, first, before))},
        {rank: 7, way: 'first', leaves: hash(head, first), seeks: hash(head, first)},
        {rank: 100, way: 'head', leaves: head, seeks: head},
        {rank: 101, way: 'head', leaves: family, seeks: family}
    ], [{rank: 1, way: 'continues', leaves: hash(thread_key), seeks: hash(thread_key)}]), recursive := true)
    FROM keyed
    UNION ALL
    -- The longer the start of a lone message, the better.
    SELECT id, 100 - nth, 'start', hash(head, start), hash(head, start)
    FROM (SELECT id, head, unnest(starts) AS start, generate_subscripts(starts, 1) AS nth FROM keyed WHERE is_shown)
)
-- The latest earlier call that left the key. An ASOF join gives the same, and is slow where keys are many.
SELECT id, rank, way, max(id) FILTER (NOT is_sought) OVER so_far AS earlier_id
FROM (SELECT id, rank, way, unnest([seeks, leaves]) AS key, unnest([true, false]) AS is_sought FROM every)
WHERE key IS NOT NULL
WINDOW so_far AS (PARTITION BY rank, key ORDER BY id, is_sought DESC ROWS UNBOUNDED PRECEDING)
QUALIFY is_sought AND earlier_id IS NOT NULL;

CREATE TEMP TABLE resent AS
WITH best AS (
    SELECT w.id, arg_min(w.way, w.rank) AS way, min(w.rank) AS rank, arg_min(w.earlier_id, w.rank) AS earlier_id
    FROM way w
    JOIN sent c USING (id)
    JOIN sent e ON e.id = w.earlier_id
    -- A rewritten history is the same conversation, going on: not a branch beside it, or another question.
    WHERE w.way <> 'rewritten' OR (
        e.end_ns <= c.start_ns AND c.before IS DISTINCT FROM e.before AND (c.first = e.first OR (c.has_result AND e.has_result))
    )
    GROUP BY w.id
)
SELECT c.* EXCLUDE (
           request_key, ordinal, whole_key, thread_key, {key_columns}, end_ns, answering_ns, is_shown, first, before, whole,
           tool_set, drift, clock, starts, messages_chars, shows_marks, marks_system, marks_earlier, has_result, system_tokens,
           head_tokens, earlier_share, first_share
       ),
       b.way, b.earlier_id, v.position, v.kind, v.ending, coalesce(b.way IN ('repeat', 'continues'), false) AS is_exact,
       least(c.prompt_tokens, CASE
           WHEN is_exact THEN e.prompt_tokens
           WHEN b.way = 'head' AND c.system <> e.system THEN c.head_tokens - c.system_tokens * (1 - v.same_share)
           WHEN b.way = 'head' THEN c.head_tokens
           WHEN b.way = 'first' THEN c.head_tokens + (c.prompt_tokens - c.head_tokens) * c.first_share
           WHEN b.way = 'start'
               THEN c.head_tokens + (c.prompt_tokens - c.head_tokens) * ratio({start_chars}[100 - b.rank], c.messages_chars)
           -- With no earlier call in view, the provider may still know of one.
           WHEN b.way IS NOT NULL OR c.cache_miss_reason LIKE '%changed'
               THEN least(c.head_tokens + (c.prompt_tokens - c.head_tokens) * c.earlier_share, e.prompt_tokens)
           ELSE 0
       END)::BIGINT AS reusable
FROM sent c
LEFT JOIN best b USING (id)
LEFT JOIN sent e ON e.id = b.earlier_id
LEFT JOIN variant v ON v.agent = c.agent AND v.system = c.system;

DROP TABLE way;
