-- What do reports read? Each `out_` table is written to the cache, and its comment says what one row is.
-- The rows are narrow: they leave out whatever rows.sql can work out again as it reads them. Runs and calls go by their
-- ordinals, and times count from the request's start. Labels are repeated, which takes next to no room.
-- Example: a call's row has its tokens and its rates, and no dollars, unless those are not the product of the two.

CREATE TEMP VIEW request_label AS
SELECT request_key, class, variant, service, release, start_ns AS request_start_ns, incomplete, has_single_call
FROM out_request;

-- A handoff lasts from when its caller let go until its callee ended.
CREATE TEMP TABLE handoff_time AS
WITH sole_tool AS (
    SELECT above_tool AS id FROM run_span GROUP BY ALL HAVING count(*) = 1
), around AS (
    SELECT r.id, r.start_ns, r.end_ns, f.start_ns AS from_ns, f.end_ns AS to_ns
    FROM run_span r
    LEFT JOIN sole_tool ON sole_tool.id = r.above_tool
    JOIN frame_span f ON f.id = coalesce(r.above_send, sole_tool.id)
)
SELECT r.id, r.request, r.source, r.kind, r.start_ns, r.end_ns,
       least(r.start_ns, coalesce(a.from_ns, if(r.kind = 'transfer', r.source_end_ns, NULL))) AS from_ns,
       greatest(r.end_ns, a.to_ns) AS to_ns
FROM run_span r
LEFT JOIN around a USING (id);

-- Protocol tax: the part of that time in which no model, tool, delegate or person was at work.
-- It is not known where clocks disagree.
CREATE TEMP TABLE protocol_tax AS
WITH work AS (
    SELECT run AS id, start_ns, end_ns FROM judged_call WHERE run IS NOT NULL
    UNION ALL
    SELECT run_part.run, tool.start_ns, tool.end_ns FROM tool JOIN run_part ON run_part.id = tool.asker
    UNION ALL
    SELECT source, from_ns, to_ns FROM handoff_time WHERE source IS NOT NULL
    UNION ALL
    SELECT h.id, w.start_ns, w.end_ns FROM waiting w JOIN handoff_time h USING (request)
), clipped AS (
    SELECT id, greatest(w.start_ns, h.from_ns) AS start_ns, least(w.end_ns, h.to_ns) AS end_ns
    FROM work w
    JOIN handoff_time h USING (id)
    WHERE (w.end_ns > h.from_ns AND w.start_ns < h.to_ns) IS TRUE
), busy AS (
    SELECT id, sum(new_ns) AS busy_ns
    FROM (
        SELECT id, greatest(end_ns - greatest(start_ns, max(end_ns) OVER earlier), 0) AS new_ns
        FROM clipped
        WINDOW earlier AS (PARTITION BY id ORDER BY start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
    GROUP BY id
)
SELECT id, to_ns - from_ns AS handoff_ns,
       if(request IN (FROM skewed_request), NULL, handoff_ns - coalesce(busy_ns, 0))::BIGINT AS protocol_tax_ns
FROM handoff_time
LEFT JOIN busy USING (id);

-- What the rows below say of each run: its ordinals, the edge that owns it, and where its agent is defined.
CREATE TEMP TABLE run_label AS
SELECT id, r.ordinal, whole.ordinal AS whole, h.caller, r.agent, run_place.* EXCLUDE (id)
FROM run_span r
JOIN run_path USING (id)
JOIN (SELECT target AS id, caller FROM classified_handoff WHERE owns) h USING (id)
LEFT JOIN run_place USING (id)
JOIN (SELECT id AS whole_run, ordinal FROM run_span) whole USING (whole_run);

-- One row per handoff, and one per request for calls in no run. The user's ordinal is 0.
CREATE TEMP TABLE out_handoff AS
WITH payload_facts AS (
    SELECT run_part.run AS id, arg_min(COLUMNS('payload_|dropped_keys|reason_chars|composition'), s.start_ns),
           list_sort(list_distinct(flatten(list(s.violations) FILTER (s.violations IS NOT NULL)))) AS violations
    FROM span s
    JOIN run_part USING (id)
    WHERE s.role <> 'call' AND (
        coalesce(payload_bytes, reason_chars) IS NOT NULL OR composition IS NOT NULL
        OR coalesce(payload_keys, dropped_keys, violations) IS NOT NULL
    )
    GROUP BY run_part.run
), firsts AS (
    -- Marked here, so that counting an edge's or an agent's requests takes no memory when buckets are merged.
    SELECT target, from_id, row_number() OVER (PARTITION BY request, caller, callee ORDER BY target, from_id) = 1 AS first_on_edge,
           owns AND row_number() OVER (PARTITION BY request, callee, owns ORDER BY target) = 1 AS first_of_agent
    FROM classified_handoff
), every AS (
    SELECT j.request AS request_key, own.ordinal, source.ordinal AS source, parent.ordinal AS parent, own.whole,
           coalesce(source.whole, 0) AS caller_run,
           j.caller, j.callee, j.kind, j.purpose, j.loop, j.fan_out::INT AS fan_out, j.owns, j.failed, j.run_again,
           firsts.first_on_edge, firsts.first_of_agent,
           r.sources::INT AS sources, l.share, run_path.depth, run_path.path, run_path.root_caller,
           j.start_ns, j.end_ns - j.start_ns AS duration_ns,
           if(j.kind = 'return', NULL, j.purpose IS NOT DISTINCT FROM 'escalation' OR run_path.whole_run IN (
               SELECT whole_run FROM judged_call WHERE escalated
           )) AS escalated,
           first.tier AS tier_rank, asker.tier AS caller_tier_rank, first.input_tokens AS first_input_tokens,
           entry.entry_tokens, tax.handoff_ns - duration_ns AS around_ns, tax.protocol_tax_ns,
           payload_facts.* EXCLUDE (id)
    FROM classified_handoff j
    JOIN firsts USING (target, from_id)
    JOIN run_span r ON r.id = j.target
    JOIN run_label own ON own.id = j.target
    JOIN run_path ON run_path.id = j.target
    JOIN inherited l ON l.id = j.target
    JOIN protocol_tax tax ON tax.id = j.target
    LEFT JOIN run_label source ON source.id = j.source
    LEFT JOIN run_label parent ON parent.id = if(j.owns, l.parent, NULL)
    LEFT JOIN payload_facts ON payload_facts.id = j.target
    LEFT JOIN first_call first ON first.whole_run = j.target
    LEFT JOIN first_call asker ON asker.whole_run = j.caller_run
    LEFT JOIN entry ON entry.request = j.request
    UNION ALL BY NAME
    SELECT request AS request_key, '(unattributed)' AS caller, '(unattributed)' AS callee, '(unattributed)' AS path,
           true AS owns, true AS first_on_edge, true AS first_of_agent, min(start_ns) AS start_ns,
           max(end_ns) - min(start_ns) AS duration_ns
    FROM judged_call
    WHERE run IS NULL
    GROUP BY request
)
SELECT * EXCLUDE (start_ns), start_ns - request_start_ns AS offset_ns
FROM request_label
JOIN every USING (request_key)
ORDER BY request_key, ordinal;

-- One row per tool span, with the agent that asked for it.
CREATE TEMP TABLE out_tool_use AS
SELECT request_label.*, r.ordinal AS run, r.whole, coalesce(r.agent, '(unattributed)') AS agent,
       coalesce(t.name, '(unnamed)') AS name, t.start_ns - request_start_ns AS offset_ns, t.end_ns - t.start_ns AS duration_ns,
       s.use_key AS key, s.result_chars, s.framework, s.code_file, s.code_line
FROM (FROM tool WHERE role = 'tool') t
JOIN (FROM span WHERE role = 'tool') s USING (id)
JOIN request_label ON request_label.request_key = t.request
LEFT JOIN run_part ON run_part.id = t.asker
LEFT JOIN run_label r ON r.id = run_part.run;

-- One row per handoff sent to another process.
CREATE TEMP TABLE out_delivery AS
SELECT *, '' AS caller, '' AS recipient, '' AS state, 0 AS attempts, 0::BIGINT AS waiting_ns FROM request_label WHERE false;

-- IF EXISTS (FROM frame_span WHERE role = 'send')
INSERT INTO out_delivery BY NAME
WITH sent AS MATERIALIZED (
    FROM frame_span WHERE role = 'send'
), reached AS (
    SELECT parent AS id, min(start_ns) AS start_ns FROM span WHERE parent IN (SELECT id FROM sent) GROUP BY parent
), ran AS (
    SELECT p.above_send AS id, min(f.start_ns) AS start_ns, arg_max(f.failed, f.end_ns) AS failed, count(*) AS runs
    FROM frame_ancestry p
    JOIN frame_span f USING (id)
    WHERE p.is_agent AND p.above_send IS NOT NULL
    GROUP BY ALL
)
SELECT request_label.*, coalesce(sender.name, sent.caller, '(user)') AS caller,
       coalesce(sent.name, '(unnamed)') AS recipient,
       CASE
           WHEN ran.failed OR (sent.failed AND ran.id IS NULL) THEN 'failed'
           WHEN ran.id IS NOT NULL THEN 'finished'
           WHEN reached.id IS NOT NULL THEN 'started'
           ELSE 'stalled'
       END AS state,
       (1 + coalesce(sent.retries, 0))::INT AS attempts,
       greatest(least(reached.start_ns, ran.start_ns) - sent.start_ns, if(state = 'stalled', NULL, 0)) AS waiting_ns
FROM sent
JOIN request_label ON request_label.request_key = sent.request
JOIN frame_owner o USING (id)
LEFT JOIN activation sender ON sender.id = o.owner
LEFT JOIN reached ON reached.id = sent.id
LEFT JOIN ran ON ran.id = sent.id;
-- END IF

-- What the bucket's spans were, by day: for saying how far the figures can be trusted.
CREATE TEMP TABLE out_span_count AS
WITH tally AS (
    SELECT start_ns // 86_400_000_000_000 AS day, dialect, caveat, count(*) AS spans,
           count(*) FILTER (role = 'call') AS call_spans, sum(spans_dropped) AS spans_dropped
    FROM span
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT start_ns // 86_400_000_000_000 AS day, dialect, sum(extra) AS repeated_spans
    FROM span
    JOIN duplicated USING (id)
    WHERE spans_dropped IS NULL
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT start_ns // 86_400_000_000_000 AS day, sum(descriptions - 1) AS merged_descriptions FROM merged GROUP BY ALL
)
SELECT day * 86_400_000_000_000 AS day_ns, dialect, caveat,
       coalesce(sum(COLUMNS(* EXCLUDE (day, dialect, caveat))), 0)::BIGINT
FROM tally
GROUP BY day, dialect, caveat;

-- Writing the calls takes the most memory, so all else makes way.
DROP TABLE ancestry;
DROP TABLE frame_span;
DROP TABLE frame_ancestry;
DROP TABLE frame_owner;
DROP TABLE activation;
DROP TABLE tool;
DROP TABLE handed_by;
DROP TABLE run_span;
DROP TABLE run_path;
DROP TABLE first_call;
DROP TABLE classified_handoff;
DROP TABLE inherited;
DROP TABLE handoff_time;
DROP TABLE protocol_tax;

-- The pieces that each call adds, in order. `end_offset` counts back from the end of its prompt.
CREATE TEMP TABLE call_pieces AS
SELECT id, list_sort(list({
           end_offset: end_token - c.input_tokens, kind: kind, name: name, count: count, key: key,
           usd_over_guess: usd(p.cost_usd - guessed_piece_usd(reads, start_token, end_token, c.cache_read_tokens, fresh_rate, cached_rate))
       })) AS pieces
FROM priced_piece p
JOIN charge c USING (id)
GROUP BY id;

DROP TABLE piece;

-- One row per call or failed attempt. `cause_caller` and `cause_callee` are the edge at which its cause began.
CREATE TEMP VIEW out_call AS
SELECT request_label.*, c.ordinal, own.ordinal AS run, own.whole, origin.ordinal AS cause_run,
       coalesce(own.caller, '(unattributed)') AS caller, coalesce(own.agent, '(unattributed)') AS agent,
       coalesce(origin.caller, '(unattributed)') AS cause_caller, coalesce(origin.agent, '(unattributed)') AS cause_callee,
       c.start_ns - request_start_ns AS offset_ns, c.end_ns - c.start_ns AS duration_ns, c.tier_rank,
       c.escalated, c.cause, c.share, claimed.claims, c.first_tokens, c.first_tokens_in_tool, c.first_message_chars,
       c.first_head_chars, c.entry_tokens, c.entry_message_chars, c.entry_head_chars,
       r.model, if(c.is_billers_figure, 'biller', coalesce(r.price_source, if(c.cost_usd IS NULL, NULL, 'span'))) AS price_source,
       r.input AS input_rate, r.cache_write AS cache_write_rate, r.cache_read AS cache_read_rate, r.output AS output_rate,
       c.billed_ratio, c.fee_usd, c.fees, c.doubts,
       nullif(c.fresh_usd, guessed_usd(
           (c.input_tokens - c.cache_read_tokens - c.cache_write_tokens) * r.input + c.cache_write_tokens * r.cache_write, c.billed_ratio
       )) AS fresh_usd,
       nullif(c.cached_usd, guessed_usd(c.cache_read_tokens * r.cache_read, c.billed_ratio)) AS cached_usd,
       nullif(c.output_usd, guessed_usd(c.output_tokens * r.output, c.billed_ratio)) AS output_usd,
       usd(c.cost_usd - coalesce(call_usd(
           c.is_billers_figure, f.billed_usd, c.fresh_usd + c.cached_usd + c.output_usd + c.fee_usd, f.reported_cost_usd
       ), 0)) AS usd_over_guess,
       t.thread, t.turn, t.growth, t.reads, p.pieces,
       coalesce(own.framework, f.framework) AS framework, coalesce(own.code_file, f.code_file) AS code_file,
       if(own.code_file IS NULL, f.code_line, own.code_line) AS code_line,
       if(f.id IN (SELECT id FROM named_call), f.code_function, NULL) AS code_function,
       f.* EXCLUDE (id, span_id, start_ns, end_ns, tier, price_key, code_function, framework, code_file, code_line)
FROM attempt_fact f
JOIN judged_call c USING (id)
JOIN attempt_fact_rates r ON r.rowid = c.rate_row
JOIN request_label ON request_label.request_key = c.request
LEFT JOIN call_claims claimed USING (id)
LEFT JOIN reading t USING (id)
LEFT JOIN call_pieces p USING (id)
LEFT JOIN run_label own ON own.id = c.run
LEFT JOIN run_label origin ON origin.id = c.cause_run;
