-- What did the input pay for? One row of `priced_piece` is one piece of a prompt: added by one call, and read again by
-- each later call that continues it. Such calls form a thread. Sizes come from the billed counts, and characters only
-- share a count out.
-- Example: a first call is billed 1,000 tokens, and three quarters of its text is the system prompt: the pieces are
-- system 750 and input 250. It writes 50, a search runs, and the next call is billed 1,650: history 50 and a tool
-- result of 600. The first two pieces are paid for twice, each time at the cached or fresh price of that call.

CREATE TEMP TABLE layout AS
SELECT id, messages_chars IS NULL AS says_stored, from_json(layout, '{
    "earlier": [{"role": "TEXT", "name": "TEXT", "chars": "BIGINT", "count": "INT", "key": "INT", "media": "BOOL"}],
    "new": [{"role": "TEXT", "name": "TEXT", "chars": "BIGINT", "count": "INT", "key": "INT", "media": "BOOL"}],
    "first": "INT", "before": "INT", "whole": "INT", "tool_set": "INT", "thinking": "BOOL", "hosted": "INT",
    "unseen": "BIGINT"
}') AS l
FROM attempt_fact
WHERE layout IS NOT NULL;

-- The calls that are offered a tool which the provider runs. An app's own tool may have such a name, as web_search does.
CREATE TEMP TABLE offered_hosted_tool (id UBIGINT);

-- IF EXISTS (FROM attempt_fact WHERE list_has_any(tool_names, {hosted_tools}))
INSERT INTO offered_hosted_tool BY NAME
WITH offered AS MATERIALIZED (
    SELECT id, request, name
    FROM (SELECT id, unnest(tool_names) AS name FROM attempt_fact WHERE tool_names IS NOT NULL)
    JOIN judged_call USING (id)
    WHERE list_contains({hosted_tools}, name) AND input_tokens > 0
), run_by_app AS (
    SELECT request, name FROM tool
    UNION ALL
    SELECT request, unnest([part.name FOR part IN l.new]) FROM offered JOIN layout USING (id)
)
SELECT id FROM offered ANTI JOIN run_by_app USING (request, name);
-- END IF

-- One row per call with input. `is_stored`: the provider keeps the conversation, so the request shows only what is new.
-- Only calls with the same `topic` can continue each other.
CREATE TEMP TABLE prompt AS
WITH seen AS MATERIALIZED (
    SELECT id, l IS NOT NULL AS has_layout, l.first, l.tool_set, l.whole, l.thinking, l.hosted, l.unseen,
           coalesce(l.before, if(l.new[1].role = 'assistant', 0, NULL)) AS before,
           -- A prompt that opens with a tool's result cannot be the whole conversation.
           says_stored OR (l.earlier IS NULL AND l.new[1].role = 'tool') IS TRUE AS is_stored
    FROM layout
), stored_run AS (
    SELECT hash(request, whole_run) FROM judged_call JOIN seen USING (id) WHERE is_stored AND input_tokens > 0
)
SELECT id, c.request, c.whole_run, c.ordinal, c.start_ns, c.end_ns, c.writes, c.input_tokens, c.output_tokens,
       c.reasoning_tokens, c.output_is_unknown, c.system_chars, c.tools_chars, c.messages_chars,
       s.has_layout IS TRUE AS has_layout, s.is_stored IS TRUE AS is_stored, s.first, s.before, s.whole, s.thinking,
       s.hosted, s.unseen, if(f.rare_units IS NULL, NULL, f.rare_units['searches']) AS searches,
       -- The provider ran a tool itself, and billed its results as input.
       coalesce(searches > 0, false) AS did_host,
       did_host OR s.hosted IS NOT NULL OR id IN (FROM offered_hosted_tool) AS may_host,
       hash(c.request, c.whole_run, if(c.writes, NULL, id),
            if(hash(c.request, c.whole_run) IN (FROM stored_run), NULL, hash(s.first, s.tool_set))) AS topic
FROM attempt_fact f
JOIN judged_call c USING (id)
LEFT JOIN seen s USING (id)
WHERE c.input_tokens > 0;

-- The tools that each run used since its previous call. One row per call and use.
CREATE TEMP TABLE tool_before AS
WITH used AS MATERIALIZED (
    SELECT hash(tool.request, run_path.whole_run) AS asker, if(tool.role = 'tool', tool.name, NULL) AS name,
           tool.start_ns, keyed.use_key AS key
    FROM tool
    LEFT JOIN (SELECT id, use_key FROM span WHERE use_key IS NOT NULL) keyed ON keyed.id = tool.id
    LEFT JOIN run_part ON run_part.id = tool.asker
    LEFT JOIN run_path ON run_path.id = run_part.run
)
SELECT p.id, t.name, t.key
FROM used t
ASOF JOIN (
    SELECT hash(request, whole_run) AS asker, start_ns, min(id) AS id
    FROM prompt WHERE writes AND asker IN (SELECT asker FROM used) GROUP BY ALL
) p ON p.asker = t.asker AND p.start_ns >= t.start_ns;

-- Which calls continue the one before them? One row for each that does.
CREATE TEMP TABLE sequel AS
WITH in_order AS (
    SELECT id, lag(id) OVER (PARTITION BY topic ORDER BY ordinal) AS previous FROM prompt
)
SELECT id, previous, c.topic, c.ordinal, p.ordinal AS previous_ordinal, c.input_tokens - p.input_tokens AS growth,
       p.output_tokens AS previous_output, p.reasoning_tokens AS previous_reasoning,
       p.output_is_unknown AS previous_output_is_unknown
FROM in_order
JOIN prompt c USING (id)
JOIN prompt p ON p.id = previous
WHERE (growth >= 0 AND NOT p.did_host AND CASE
    WHEN c.is_stored THEN true
    -- A clock in the system prompt changes its text, and hardly its size.
    WHEN c.has_layout THEN c.before = p.whole AND abs(c.system_chars - p.system_chars) <= 64
    -- Counts alone cannot tell a hosted tool's results from those of the app's tools.
    ELSE c.id IN (SELECT id FROM tool_before) AND NOT c.did_host AND begun(c.start_ns) >= p.end_ns
END) IS TRUE;

-- Each call's place in its thread, which is named by the ordinal of its first call. `growth` is NULL for that one.
CREATE TEMP TABLE place_in_thread AS
WITH threaded AS (
    SELECT id, growth, topic, ordinal,
           max(previous_ordinal) FILTER (previous NOT IN (SELECT id FROM sequel))
               OVER (PARTITION BY topic ORDER BY ordinal ROWS UNBOUNDED PRECEDING) AS thread
    FROM sequel
), numbered AS (
    SELECT id, growth, thread, 1 + row_number() OVER (PARTITION BY topic, thread ORDER BY ordinal) AS turn FROM threaded
)
SELECT id, growth, coalesce(thread, ordinal) AS thread, coalesce(turn, 1)::INT AS turn FROM prompt LEFT JOIN numbered USING (id);

CREATE TEMP VIEW turn AS FROM prompt LEFT JOIN (SELECT * EXCLUDE (topic, ordinal) FROM sequel) USING (id);

-- One row per part that a call adds to its thread, with a weight in characters. A message's framing counts as 12.
CREATE TEMP TABLE new_part AS
WITH asked_first AS (
    -- All that a later agent is handed was written upstream, except the very message that the request began with.
    SELECT request, arg_min(first, ordinal) AS key, min(end_ns) AS answered_ns FROM prompt WHERE writes GROUP BY request
), only_tool AS (
    SELECT id, min(name) AS name FROM tool_before GROUP BY id HAVING min(name) = max(name) AND count(name) = count(*)
), message AS (
    SELECT id, request, whole_run, start_ns, writes, unnest(parts, recursive := true), generate_subscripts(parts, 1) AS position
    FROM (SELECT *, if(growth IS NULL, list_concat(l.earlier, l.new), l.new) AS parts FROM layout JOIN turn USING (id))
), first_call_of_run AS (
    SELECT whole_run, min(start_ns) AS start_ns FROM prompt WHERE writes GROUP BY whole_run
)
SELECT m.id, 10 + m.position AS position,
       CASE
           WHEN NOT m.writes THEN 'input'
           WHEN m.role = 'tool' THEN 'tool_result'
           WHEN m.role = 'user' AND (m.key = a.key OR m.whole_run IS NULL OR r.start_ns < a.answered_ns) THEN 'input'
           WHEN m.role = 'user' OR (m.start_ns = r.start_ns AND r.start_ns >= a.answered_ns) THEN 'upstream'
           ELSE 'history'
       END AS kind,
       -- A result that does not name its tool is that of the tool that ran, if only one did.
       coalesce(m.name, if(m.role = 'tool', only_tool.name, NULL)) AS name,
       m.chars + 12 * coalesce(m.count, 1) AS chars, coalesce(m.count, 1) AS count, m.key, m.media
FROM message m
LEFT JOIN asked_first a USING (request)
LEFT JOIN first_call_of_run r USING (whole_run)
LEFT JOIN only_tool USING (id)
UNION ALL BY NAME
SELECT id, 1 AS position, 'tool_schema' AS kind, tools_chars AS chars FROM turn WHERE growth IS NULL AND tools_chars > 0
UNION ALL BY NAME
SELECT id, 2 AS position, 'system' AS kind, system_chars AS chars FROM turn WHERE growth IS NULL AND system_chars > 0
UNION ALL BY NAME
SELECT id, 3 AS position, if(writes, 'unknown', 'input') AS kind, greatest(messages_chars, 1) AS chars
FROM turn WHERE growth IS NULL AND NOT has_layout
UNION ALL BY NAME
-- The request does not show the model's last answer, but its size is known.
SELECT id, 4 AS position, 'history' AS kind, 0 AS chars FROM turn WHERE growth IS NOT NULL AND (NOT has_layout OR is_stored)
UNION ALL BY NAME
SELECT id, 10 + row_number() OVER (PARTITION BY id ORDER BY name, key) AS position, 'tool_result' AS kind, name, key,
       1 AS chars, 1 AS count
FROM tool_before JOIN turn USING (id) WHERE growth IS NOT NULL AND NOT has_layout;

DROP TABLE layout;
DROP TABLE tool_before;

-- How many of the tokens that each call adds go to the model's last answer, to the other text, and to what no text shows.
CREATE TEMP TABLE added AS
WITH sized AS (
    SELECT id, sum(chars) AS chars, coalesce(sum(chars) FILTER (kind = 'history'), 0) AS answer_chars,
           count_if(kind = 'history') AS answers, count_if(media) AS media_parts
    FROM new_part GROUP BY id
), answered AS (
    SELECT t.id, t.request, t.growth, t.may_host, t.did_host, s.media_parts, coalesce(s.media_parts > 0, false) AS has_media,
           s.answer_chars + s.answers AS answer_weight, t.input_tokens,
           if(t.growth IS NULL, t.hosted, NULL) AS handed_back,
           coalesce(handed_back / (handed_back + coalesce(t.searches, 0)), 0) AS handed_back_share,
           -- With no layout, only a thread's first prompt has parts of a known size.
           t.has_layout OR (t.messages_chars IS NOT NULL AND t.growth IS NULL) AS has_sizes,
           t.growth IS NULL AND (t.is_stored OR t.tools_chars IS NULL OR t.system_chars = 0) AS may_lack_parts,
           if(t.growth IS NULL AND t.unseen < t.input_tokens, t.unseen, NULL) AS head_tokens,
           coalesce(t.growth, t.input_tokens) AS tokens,
           coalesce(s.chars - if(t.growth IS NULL, 0, s.answer_chars), 0) AS text_chars,
           t.previous_output - if(t.thinking OR t.is_stored, 0, t.previous_reasoning) AS written,
           CASE
               WHEN t.growth IS NULL THEN 0
               WHEN text_chars = 0 THEN t.growth
               WHEN s.answer_chars = 0 THEN least(written, t.growth)
               WHEN t.previous_output_is_unknown THEN t.growth * s.answer_chars / s.chars
               -- What the model wrote comes back, unless the text shows that much of it was left out.
               WHEN t.growth - written >= text_chars / 12 AND (written <= s.answer_chars OR t.thinking) THEN written
               ELSE t.growth * s.answer_chars / s.chars
           END AS answer_tokens
    FROM turn t
    LEFT JOIN sized s USING (id)
), measured AS (
    -- The request's own tokens per character, from the steps in which all is seen.
    SELECT request, sum(tokens - answer_tokens) / sum(text_chars) AS per_char
    FROM answered
    WHERE has_sizes AND NOT (did_host OR has_media OR may_lack_parts) AND (growth IS NOT NULL OR NOT may_host)
      AND tokens - answer_tokens <= 1.5 * text_chars
    GROUP BY request
    HAVING sum(text_chars) >= 200
)
-- With no such measure, text is only known to take between a fifth and a half of a token a character.
SELECT id, answer_tokens, answer_weight, text_chars, media_parts, may_host, handed_back, handed_back_share,
       input_tokens - tokens AS base_token,       growth IS NULL AS starts_thread, tokens - answer_tokens AS rest,
       coalesce(head_tokens > 0, has_sizes AND rest > 32
           + text_chars * if(may_host OR has_media OR may_lack_parts, coalesce(per_char * 1.4, 0.5), 1.5)) AS has_unseen,
       coalesce(rest - head_tokens, if(has_unseen, text_chars * coalesce(per_char, 0.2), rest)) AS text_tokens,
       if(has_unseen AND head_tokens IS NULL AND (may_host OR has_media), rest - text_chars * coalesce(per_char, 0.5), 0) AS unseen_tokens
FROM answered
LEFT JOIN measured USING (request);

DROP TABLE prompt;
DROP TABLE sequel;

-- `start_token` and `end_token` are where the piece lies in the prompt.
CREATE TEMP TABLE piece AS
WITH shared_out AS (
    SELECT p.id, p.position, p.kind, p.name, p.count, p.key, a.base_token,
           if(p.kind = 'history' AND NOT a.starts_thread,
              a.answer_tokens * (p.chars + 1) / a.answer_weight,
              a.text_tokens * p.chars / a.text_chars
                  + if(p.media AND NOT a.may_host, a.unseen_tokens / a.media_parts, 0)) AS tokens
    FROM new_part p
    JOIN added a USING (id)
    UNION ALL BY NAME
    -- Those that the request hands back have a count, and a cache can hold them. Each search is taken to give as much.
    SELECT id, base_token, 998 AS position, 'hosted' AS kind, handed_back AS count, unseen_tokens * handed_back_share AS tokens
    FROM added WHERE has_unseen AND handed_back > 0
    UNION ALL BY NAME
    SELECT id, base_token, 1_000 AS position, 'hosted' AS kind, unseen_tokens * (1 - handed_back_share) AS tokens
    FROM added WHERE has_unseen AND may_host
    UNION ALL BY NAME
    SELECT id, base_token, if(starts_thread, 0, 999) AS position, 'unknown' AS kind,
           rest - if(text_chars = 0, 0, text_tokens) - unseen_tokens AS tokens
    FROM added WHERE has_unseen OR text_chars = 0
)
SELECT id, kind, name, count, key,
       (base_token + round(coalesce(sum(tokens) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)))::INT
           AS start_token,
       (base_token + round(sum(tokens) OVER (in_order ROWS UNBOUNDED PRECEDING)))::INT AS end_token
FROM shared_out
WINDOW in_order AS (PARTITION BY id ORDER BY position)
QUALIFY end_token > start_token;

DROP TABLE new_part;
DROP TABLE added;

-- One row per call with input: how many calls read what it adds, and the sum of their fresh rates.
CREATE TEMP TABLE reading AS
WITH rated AS (
    SELECT id, hash(c.request, thread) AS thread_id, thread, turn, growth, c.cache_read_tokens,
           if(c.cost_usd IS NULL, NULL, ratio(c.cached_usd, c.cache_read_tokens)) AS cached_rate,
           coalesce(if(c.cost_usd IS NULL, NULL, ratio(c.fresh_usd, c.input_tokens - c.cache_read_tokens)), cached_rate)
               AS fresh_rate
    FROM place_in_thread
    JOIN judged_call c USING (id)
)
SELECT *, coalesce(sum(fresh_rate) OVER from_here, 0) AS fresh_rates, (row_number() OVER from_here)::INT AS reads,
       count(fresh_rate) OVER (PARTITION BY thread_id ORDER BY turn DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) > 0
           AS is_priced
FROM rated
WINDOW from_here AS (PARTITION BY thread_id ORDER BY turn DESC ROWS UNBOUNDED PRECEDING);

-- A piece costs the fresh rate of every call that reads it, less what each call's cache took off its first tokens.
-- Running sums give that without pairing every piece with every call, which would take quadratic time.
CREATE TEMP VIEW priced_piece AS
WITH cache_end AS MATERIALIZED (
    SELECT thread_id, cache_read_tokens AS at_token, sum(fresh_rate - cached_rate) AS discount
    FROM reading WHERE cache_read_tokens > 0 GROUP BY ALL
), edge AS (
    -- Where the pieces that a cache reached start and end.
    SELECT id, start_token, thread_id, unnest([start_token, end_token]) AS at_token, unnest([-1, 1]) AS sign
    FROM piece
    JOIN reading USING (id)
    JOIN (SELECT thread_id, max(at_token) AS reach FROM cache_end GROUP BY ALL) USING (thread_id)
    WHERE start_token < reach
), swept AS (
    -- What the thread's caches took off all the tokens up to each edge.
    SELECT id, start_token, sign,
           coalesce(sum(discount * at_token) OVER (in_order ROWS UNBOUNDED PRECEDING), 0)
           + at_token * coalesce(sum(discount) OVER (in_order ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), 0) AS off_usd
    FROM (FROM edge UNION ALL BY NAME FROM cache_end)
    WINDOW in_order AS (PARTITION BY thread_id ORDER BY at_token, sign)
)
SELECT piece.*, reads,
       if(is_priced, usd(least((end_token - start_token) * fresh_rates - coalesce(off_usd, 0), 1e7)), NULL) AS cost_usd
FROM piece
JOIN reading USING (id)
LEFT JOIN (SELECT id, start_token, sum(sign * off_usd) AS off_usd FROM swept GROUP BY ALL) USING (id, start_token);

DROP TABLE place_in_thread;
