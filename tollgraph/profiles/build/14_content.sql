-- What did the input pay for? One row of `out_piece` is one piece of a prompt: added by one call, and read again by
-- each later call that continues it. Such calls form a thread. Sizes come from the billed counts, and characters only
-- share a count out.
-- Example: a first call is billed 1,000 tokens, and three quarters of its text is the system prompt: the pieces are
-- system 750 and input 250. It writes 50, a search runs, and the next call is billed 1,650: history 50 and a tool
-- result of 600. The first two pieces are paid for twice, each time at the cached or fresh price of that call.

-- One row per call with input. `is_stored`: the provider keeps the conversation, so the request shows only what is new.
CREATE TEMP TABLE prompt AS
WITH known AS (
    SELECT c.id, c.request, c.run, c.whole_run, c.start_ns, c.end_ns, f.span_id, c.writes, c.input_tokens,
           c.cache_read_tokens, c.output_tokens, c.reasoning_tokens, f.output_is_unknown, f.system_chars, f.tools_chars, f.messages_chars,
           from_json(f.layout, '{
               "earlier": [{"role": "TEXT", "name": "TEXT", "chars": "BIGINT", "count": "INT", "key": "INT", "media": "BOOL"}],
               "new": [{"role": "TEXT", "name": "TEXT", "chars": "BIGINT", "count": "INT", "key": "INT", "media": "BOOL"}],
               "first": "INT", "before": "INT", "whole": "INT", "tool_set": "INT", "thinking": "BOOL", "hosted": "INT",
               "unseen": "BIGINT"
           }') AS layout,
           f.layout IS NOT NULL AND f.messages_chars IS NULL AS says_stored,
           list_intersect(f.tool_names, {hosted_tools}) AS hosted_names,
           -- The provider ran a tool itself, and billed its results as input.
           coalesce(f.rare_units['searches'] > 0, false) AS did_host, f.rare_units['searches'] AS searches,
           if(c.cost_usd IS NULL, NULL, ratio(f.fresh_usd, c.input_tokens - c.cache_read_tokens)) AS fresh_rate,
           if(c.cost_usd IS NULL, NULL, ratio(f.cached_usd, c.cache_read_tokens)) AS cached_rate
    FROM charge c
    JOIN attempt_fact_priced f USING (id)
    WHERE c.input_tokens > 0
), run_by_app AS (
    -- An app's own tool may have the name of a hosted one, such as web_search.
    SELECT request, list(DISTINCT name) AS names
    FROM (
        SELECT request, name FROM tool
        UNION ALL
        SELECT request, unnest([part.name FOR part IN layout.new]) FROM known WHERE len(hosted_names) > 0
    )
    WHERE list_contains({hosted_tools}, name)
    GROUP BY request
), judged AS (
    SELECT k.* EXCLUDE (says_stored, hosted_names) REPLACE (coalesce(fresh_rate, cached_rate) AS fresh_rate),
           -- A prompt that opens with a tool's result cannot be the whole conversation.
           says_stored OR (layout.earlier IS NULL AND layout.new[1].role = 'tool') IS TRUE AS is_stored,
           did_host OR layout.hosted IS NOT NULL OR NOT list_has_all(coalesce(a.names, []), coalesce(hosted_names, [])) AS may_host
    FROM known k
    LEFT JOIN run_by_app a USING (request)
)
SELECT *, hash(request, whole_run, if(writes, NULL, id),
               if(bool_or(is_stored) OVER (PARTITION BY request, whole_run), NULL, (layout.first, layout.tool_set))) AS topic
FROM judged;

-- The tools that each run used since its previous call.
CREATE TEMP TABLE tools_before AS
SELECT p.id, list(t.name ORDER BY t.name, t.key) AS names, list(t.key ORDER BY t.name, t.key) AS keys
FROM (
    SELECT tool.request, if(tool.role = 'tool', tool.name, NULL) AS name, tool.start_ns, coalesce(run_path.whole_run, 0) AS whole_run,
           used.use_key AS key
    FROM tool
    LEFT JOIN (SELECT id, use_key FROM span WHERE use_key IS NOT NULL) used ON used.id = tool.id
    LEFT JOIN run_part ON run_part.id = tool.asker
    LEFT JOIN run_path ON run_path.id = run_part.run
) t
ASOF JOIN (
    SELECT request, coalesce(whole_run, 0) AS whole_run, start_ns, min(id) AS id FROM prompt WHERE writes GROUP BY ALL
) p ON p.request = t.request AND p.whole_run = t.whole_run AND p.start_ns >= t.start_ns
GROUP BY p.id;

-- Which calls continue the one before them? `growth` is NULL for a call that starts a thread.
CREATE TEMP TABLE turn AS
WITH with_previous AS (
    SELECT p.*, t.names AS tools_before, t.keys AS keys_before,
           lag({input: input_tokens, output: output_tokens, reasoning: reasoning_tokens, whole: layout.whole,
                system_chars: system_chars, did_host: did_host, end_ns: end_ns, output_is_unknown: output_is_unknown}) OVER in_order AS previous
    FROM prompt p
    LEFT JOIN tools_before t USING (id)
    WINDOW in_order AS (PARTITION BY topic ORDER BY start_ns, span_id)
), compared AS (
    SELECT *,
           input_tokens >= previous.input AND NOT previous.did_host AND CASE
               WHEN is_stored THEN true
               -- A clock in the system prompt changes its text, and hardly its size.
               WHEN layout IS NOT NULL
                   THEN coalesce(layout.before, if(layout.new[1].role = 'assistant', 0, NULL)) = previous.whole
                        AND abs(system_chars - previous.system_chars) <= 64
               -- Counts alone cannot tell a hosted tool's results from those of the app's tools.
               ELSE tools_before IS NOT NULL AND NOT did_host AND begun(start_ns) >= previous.end_ns
           END AS continues
    FROM with_previous
), numbered AS (
    SELECT *, if(continues, input_tokens - previous.input, NULL) AS growth,
           count_if(continues IS NOT TRUE) OVER (PARTITION BY topic ORDER BY start_ns, span_id) AS nth
    FROM compared
)
SELECT * EXCLUDE (topic, nth, continues), first(id) OVER same_thread AS thread, row_number() OVER same_thread AS turn
FROM numbered
WINDOW same_thread AS (PARTITION BY topic, nth ORDER BY start_ns, span_id);

DROP TABLE prompt;
DROP TABLE tools_before;

-- One row per part that a call adds to its thread, with a weight in characters. A message's framing counts as 12.
CREATE TEMP TABLE new_part AS
WITH asked_first AS (
    -- All that a later agent is handed was written upstream, except the very message that the request began with.
    SELECT request, arg_min(layout.first, sort_key(start_ns, span_id)) AS key, min(end_ns) AS answered_ns
    FROM turn WHERE writes GROUP BY request
), message AS (
    SELECT id, request, whole_run, start_ns, writes, tools_before, growth IS NULL AS starts_thread,
           unnest(parts, recursive := true), generate_subscripts(parts, 1) AS position
    FROM (SELECT *, if(growth IS NULL, list_concat(layout.earlier, layout.new), layout.new) AS parts FROM turn)
), first_call_of_run AS (
    SELECT whole_run, min(start_ns) AS start_ns FROM turn WHERE writes GROUP BY whole_run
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
       coalesce(m.name, if(m.role = 'tool' AND m.tools_before[1] = m.tools_before[-1], m.tools_before[1], NULL)) AS name,
       m.chars + 12 * coalesce(m.count, 1) AS chars, coalesce(m.count, 1) AS count, m.key, m.media
FROM message m
LEFT JOIN asked_first a USING (request)
LEFT JOIN first_call_of_run r USING (whole_run)
UNION ALL BY NAME
SELECT id, 1 AS position, 'tool_schema' AS kind, tools_chars AS chars FROM turn WHERE growth IS NULL AND tools_chars > 0
UNION ALL BY NAME
SELECT id, 2 AS position, 'system' AS kind, system_chars AS chars FROM turn WHERE growth IS NULL AND system_chars > 0
UNION ALL BY NAME
SELECT id, 3 AS position, if(writes, 'unknown', 'input') AS kind, greatest(messages_chars, 1) AS chars
FROM turn WHERE growth IS NULL AND layout IS NULL
UNION ALL BY NAME
-- The request does not show the model's last answer, but its size is known.
SELECT id, 4 AS position, 'history' AS kind, 0 AS chars FROM turn WHERE growth IS NOT NULL AND (layout IS NULL OR is_stored)
UNION ALL BY NAME
SELECT id, 10 + generate_subscripts(tools_before, 1) AS position, 'tool_result' AS kind, unnest(tools_before) AS name,
       unnest(keys_before) AS key, 1 AS chars, 1 AS count
FROM turn WHERE growth IS NOT NULL AND layout IS NULL;

-- How many of the tokens that each call adds go to the model's last answer, to the other text, and to what no text shows.
CREATE TEMP TABLE added AS
WITH sized AS (
    SELECT id, sum(chars) AS chars, coalesce(sum(chars) FILTER (kind = 'history'), 0) AS answer_chars,
           bool_or(media) AS has_media
    FROM new_part GROUP BY id
), answered AS (
    SELECT t.id, t.request, t.growth, t.may_host, t.did_host, coalesce(s.has_media, false) AS has_media,
           if(t.growth IS NULL, t.layout.hosted, NULL) AS handed_back,
           coalesce(handed_back / (handed_back + coalesce(t.searches, 0)), 0) AS handed_back_share,
           -- With no layout, only a thread's first prompt has parts of a known size.
           t.layout IS NOT NULL OR (t.messages_chars IS NOT NULL AND t.growth IS NULL) AS has_sizes,
           t.growth IS NULL AND (t.is_stored OR t.tools_chars IS NULL OR t.system_chars = 0) AS may_lack_parts,
           if(t.growth IS NULL AND t.layout.unseen < t.input_tokens, t.layout.unseen, NULL) AS head_tokens,
           coalesce(t.growth, t.input_tokens) AS tokens,
           coalesce(s.chars - if(t.growth IS NULL, 0, s.answer_chars), 0) AS text_chars,
           t.previous.output - if(t.layout.thinking OR t.is_stored, 0, t.previous.reasoning) AS written,
           CASE
               WHEN t.growth IS NULL THEN 0
               WHEN text_chars = 0 THEN t.growth
               WHEN s.answer_chars = 0 THEN least(written, t.growth)
               WHEN t.previous.output_is_unknown THEN t.growth * s.answer_chars / s.chars
               -- What the model wrote comes back, unless the text shows that much of it was left out.
               WHEN t.growth - written >= text_chars / 12 AND (written <= s.answer_chars OR t.layout.thinking) THEN written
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
SELECT id, answer_tokens, text_chars, has_media, may_host, handed_back, handed_back_share,
       growth IS NULL AS starts_thread, tokens - answer_tokens AS rest,
       coalesce(head_tokens > 0, has_sizes AND rest > 32
           + text_chars * if(may_host OR has_media OR may_lack_parts, coalesce(per_char * 1.4, 0.5), 1.5)) AS has_unseen,
       coalesce(rest - head_tokens, if(has_unseen, text_chars * coalesce(per_char, 0.2), rest)) AS text_tokens,
       if(has_unseen AND head_tokens IS NULL AND (may_host OR has_media), rest - text_chars * coalesce(per_char, 0.5), 0) AS unseen_tokens
FROM answered
LEFT JOIN measured USING (request);

-- The wide rows make way, since memory is at its peak in the next two statements.
CREATE OR REPLACE TEMP TABLE turn AS
SELECT id, thread, turn, request, run, span_id, input_tokens, growth, cache_read_tokens, fresh_rate, cached_rate FROM turn;

-- `end_token` is where the piece ends in the prompt.
CREATE TEMP TABLE piece AS
WITH shared_out AS (
    SELECT p.id, p.position, p.kind, p.name, p.count, p.key,
           if(p.kind = 'history' AND NOT a.starts_thread,
              a.answer_tokens * (p.chars + 1) / sum(p.chars + 1) OVER (PARTITION BY p.id, p.kind),
              a.text_tokens * p.chars / a.text_chars
                  + if(p.media AND NOT a.may_host, a.unseen_tokens / count_if(p.media) OVER (PARTITION BY p.id), 0)) AS tokens
    FROM new_part p
    JOIN added a USING (id)
    UNION ALL BY NAME
    -- Those that the request hands back have a count, and a cache can hold them. Each search is taken to give as much.
    SELECT id, 998 AS position, 'hosted' AS kind, handed_back AS count, unseen_tokens * handed_back_share AS tokens
    FROM added WHERE has_unseen AND handed_back > 0
    UNION ALL BY NAME
    SELECT id, 1_000 AS position, 'hosted' AS kind, unseen_tokens * (1 - handed_back_share) AS tokens
    FROM added WHERE has_unseen AND may_host
    UNION ALL BY NAME
    SELECT id, if(starts_thread, 0, 999) AS position, 'unknown' AS kind,
           rest - if(text_chars = 0, 0, text_tokens) - unseen_tokens AS tokens
    FROM added WHERE has_unseen OR text_chars = 0
), placed AS (
    SELECT s.*, t.thread, t.turn, t.input_tokens,
           t.input_tokens - coalesce(t.growth, t.input_tokens) AS base_token,
           base_token + round(sum(s.tokens) OVER (PARTITION BY s.id ORDER BY s.position))::BIGINT AS end_token
    FROM shared_out s
    JOIN turn t USING (id)
)
SELECT id, thread, turn, kind, name, count, key, end_token,
       end_token - coalesce(lag(end_token) OVER (PARTITION BY id ORDER BY position), base_token) AS tokens
FROM placed
QUALIFY end_token > coalesce(lag(end_token) OVER (PARTITION BY id ORDER BY position), base_token);

DROP TABLE new_part;
DROP TABLE added;

-- A piece costs the fresh rate of every call that reads it, less what each call's cache took off its first tokens.
-- Running sums give that without pairing every piece with every call, which would take quadratic time.
CREATE TEMP TABLE priced_piece AS
WITH later AS (
    SELECT id, sum(fresh_rate) OVER from_here AS fresh_rates, count(*) OVER from_here AS reads,
           count(fresh_rate) OVER (PARTITION BY thread) > 0 AS is_priced
    FROM turn
    WINDOW from_here AS (PARTITION BY thread ORDER BY turn DESC)
), cache_end AS (
    SELECT thread, cache_read_tokens AS at_token, sum(fresh_rate - cached_rate) AS discount
    FROM turn WHERE cache_read_tokens > 0 GROUP BY ALL
    UNION ALL
    SELECT DISTINCT thread, 0, 0 FROM turn WHERE cache_read_tokens > 0
), discounts AS (
    SELECT thread, at_token, sum(discount * at_token) OVER up_to_here AS ended_usd,
           sum(discount) OVER (PARTITION BY thread) - sum(discount) OVER up_to_here AS still_off
    FROM cache_end
    WINDOW up_to_here AS (PARTITION BY thread ORDER BY at_token)
), discounted AS (
    SELECT p.*, coalesce(d.ended_usd + d.still_off * p.end_token, 0) AS off_so_far
    FROM piece p
    ASOF LEFT JOIN discounts d ON d.thread = p.thread AND d.at_token <= p.end_token
)
SELECT p.* EXCLUDE (off_so_far), l.reads,
       if(l.is_priced, usd(least(p.tokens * coalesce(l.fresh_rates, 0)
           - (off_so_far - coalesce(lag(off_so_far) OVER (PARTITION BY p.thread ORDER BY p.end_token), 0)), 1e7)), NULL) AS cost_usd
FROM discounted p
JOIN later l USING (id);

CREATE TEMP TABLE call_thread AS SELECT id, thread, turn, request, run, span_id FROM turn;

DROP TABLE turn;
DROP TABLE piece;
