-- What do reports read? Each `out_` table is written to the cache, and its comment says what one row is.
-- Each row repeats its request's labels. Example: `--class refund` filters calls without joining their requests.

CREATE TEMP VIEW request_label AS
SELECT request_key, trace_id, request_id, class, variant, service, release, start_ns AS request_start_ns, incomplete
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
    SELECT run AS id, start_ns, end_ns FROM charge WHERE run IS NOT NULL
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

-- One row per handoff, with the figures of the calls that it owns; and one per request for calls in no run.
CREATE TEMP VIEW out_handoff AS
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
    SELECT j.request AS request_key, j.target AS run_key, j.span_id, j.source AS source_key,
           if(j.owns, l.parent, NULL) AS parent_key, run_path.whole_run AS whole_key, j.caller_run AS caller_run_key,
           j.caller, j.callee, j.kind, j.purpose, j.loop, j.fan_out::INT AS fan_out, j.owns, j.failed, j.run_again,
           firsts.first_on_edge, firsts.first_of_agent,
           r.sources::INT AS sources, l.share, run_path.depth, run_path.path, run_path.root_caller,
           j.start_ns, j.end_ns,
           if(j.kind = 'return', NULL, j.purpose IS NOT DISTINCT FROM 'escalation' OR run_path.whole_run IN (
               SELECT whole_run FROM charge WHERE escalated
           )) AS escalated,
           tier_name(first.tier) AS tier, tier_name(asker.tier) AS caller_tier, first.input_tokens AS first_input_tokens,
           entry.entry_tokens, tax.handoff_ns, tax.protocol_tax_ns,
           payload_facts.* EXCLUDE (id),
           s.* EXCLUDE (request, run, escalated, start_ns, end_ns, calls_from_sums)
    FROM classified_handoff j
    JOIN firsts USING (target, from_id)
    JOIN run_span r ON r.id = j.target
    JOIN run_path ON run_path.id = j.target
    JOIN inherited l ON l.id = j.target
    JOIN protocol_tax tax ON tax.id = j.target
    LEFT JOIN payload_facts ON payload_facts.id = j.target
    LEFT JOIN first_call first ON first.whole_run = j.target
    LEFT JOIN first_call asker ON asker.whole_run = j.caller_run
    LEFT JOIN entry ON entry.request = j.request
    LEFT JOIN run_sum s ON s.run = if(j.owns, j.target, NULL)
    UNION ALL BY NAME
    SELECT request AS request_key, '(unattributed)' AS caller, '(unattributed)' AS callee, '(unattributed)' AS path,
           true AS owns, true AS first_on_edge, true AS first_of_agent,
           * EXCLUDE (request, run, escalated, calls_from_sums)
    FROM run_sum
    WHERE run IS NULL
)
SELECT COLUMNS(lambda name: NOT regexp_matches(name, '{counts}|{money}')), coalesce(COLUMNS('{counts}'), 0),
       usd(known_usd(COLUMNS('{money}'), coalesce(every.calls + every.unpriced_calls, 0)))
FROM (FROM request_label JOIN every USING (request_key)) every;

-- Where each run's agent is defined, and which framework ran it.
CREATE TEMP TABLE run_place AS
SELECT run_part.run, arg_min(s.framework, s.start_ns) AS framework,
       arg_min(s.code_file, s.start_ns) AS code_file, arg_min(s.code_line, s.start_ns) FILTER (s.code_file IS NOT NULL) AS code_line
FROM span s
JOIN run_part USING (id)
WHERE s.role <> 'call' AND coalesce(s.code_file, s.framework) IS NOT NULL
GROUP BY run_part.run;

-- One row per call or failed attempt. `cause_caller` and `cause_callee` are the edge at which its cause began.
CREATE TEMP VIEW out_call AS
WITH owning AS MATERIALIZED (
    SELECT target, caller, callee FROM classified_handoff WHERE owns
)
SELECT request_label.*, c.run AS run_key, c.whole_run AS whole_key, t.thread AS thread_key, t.turn,
       coalesce(own.caller, '(unattributed)') AS caller, coalesce(own.callee, '(unattributed)') AS agent,
       c.cause_run AS cause_key, coalesce(origin.caller, '(unattributed)') AS cause_caller,
       coalesce(origin.callee, '(unattributed)') AS cause_callee,
       tier_name(c.tier) AS tier, coalesce(f.price_source, if(c.cost_usd IS NULL, NULL, 'span')) AS price_source,
       c.* EXCLUDE (
           id, request, run, whole_run, cause_run, writes, from_sum, tier, start_ns, end_ns, failed,
           input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens
       ),
       coalesce(place.framework, f.framework) AS framework, coalesce(place.code_file, f.code_file) AS code_file,
       if(place.code_file IS NULL, f.code_line, place.code_line) AS code_line,
       if(f.id IN (SELECT id FROM named_call), f.code_function, NULL) AS code_function,
       f.* EXCLUDE (output_is_unknown, code_function, framework, code_file, code_line, id, tier, price_source, rate_row, configured_tier, inferred_tier, list_output, rated_usd)
FROM attempt_fact_priced f
JOIN charge c USING (id)
LEFT JOIN call_thread t USING (id)
JOIN request_label ON request_label.request_key = c.request
LEFT JOIN run_place place ON place.run = c.run
LEFT JOIN owning own ON own.target = c.run
LEFT JOIN owning origin ON origin.target = c.cause_run;

-- One row per piece of a prompt. `tokens` is its size, and `reads` counts the calls that paid for it.
CREATE TEMP VIEW out_piece AS
SELECT request_label.*, t.run AS run_key, coalesce(r.agent, '(unattributed)') AS agent, t.span_id, p.thread AS thread_key,
       p.* EXCLUDE (id, thread),
       if(f.unlisted_chars > 0, list_append(f.tool_names, '(other)'), f.tool_names) AS tool_names,
       if(f.unlisted_chars > 0, list_append(f.tool_sizes, f.unlisted_chars), f.tool_sizes) AS tool_sizes
FROM priced_piece p
JOIN call_thread t USING (id)
JOIN request_label ON request_label.request_key = t.request
LEFT JOIN run_span r ON r.id = t.run
LEFT JOIN (
    -- Only so many tools are recorded by name. The list's brackets and commas belong to none.
    SELECT id, tool_names, tool_sizes, (tools_chars - list_sum(tool_sizes) - len(tool_sizes) - 1)::BIGINT AS unlisted_chars
    FROM attempt_fact
    WHERE len(tool_sizes) = len(tool_names) AND list_sum(tool_sizes) > 0
) f ON f.id = if(p.kind = 'tool_schema', p.id, NULL);

-- One row per tool span, with the agent that asked for it.
CREATE TEMP VIEW out_tool_use AS
SELECT request_label.*, run_part.run AS run_key, run_path.whole_run AS whole_key,
       coalesce(r.agent, '(unattributed)') AS agent, coalesce(t.name, '(unnamed)') AS name, t.start_ns, t.end_ns,
       s.use_key AS key, s.result_chars, s.framework, s.code_file, s.code_line
FROM (FROM tool WHERE role = 'tool') t
JOIN (FROM span WHERE role = 'tool') s USING (id)
JOIN request_label ON request_label.request_key = t.request
LEFT JOIN run_part ON run_part.id = t.asker
LEFT JOIN run_path ON run_path.id = run_part.run
LEFT JOIN run_span r ON r.id = run_part.run;

-- One row per handoff sent to another process.
CREATE TEMP TABLE out_delivery AS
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

DROP TABLE ancestry;
DROP TABLE frame_span;
DROP TABLE frame_ancestry;
DROP TABLE handoff_time;
