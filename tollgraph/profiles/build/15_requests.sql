-- What did each request cost, and what is it called? One row of `out_request` is one request with a call or a run.
-- Example: a request span with no class holds the agents triage and billing. Its class is "triage", unless a class
-- rule of the config fits it.

-- Each label comes from the topmost span that has it. Spans above a request span count as the trace's.
CREATE TEMP TABLE label AS
WITH labelled AS MATERIALIZED (
    SELECT p.request, (p.depth::BIGINT << 40) + (s.span_id >> 24)::BIGINT AS height, s.request_class, s.route, s.task,
           s.variant, s.passed, s.score, s.step_scores, s.conversation_id, s.user_id, s.sample_weight, s.judged, s.kept
    FROM span s
    JOIN ancestry p USING (id)
    WHERE coalesce(s.request_class, s.route, s.task, s.variant, s.conversation_id, s.user_id, s.kept) IS NOT NULL
       OR coalesce(s.passed, s.judged) IS NOT NULL OR coalesce(s.sample_weight, s.score) IS NOT NULL
       OR s.step_scores IS NOT NULL
), merged AS (
    SELECT request, list_reduce(list(kept ORDER BY height DESC, kept), lambda a, b: json_merge_patch(a, b)) AS kept
    FROM (SELECT request, kept, min(height) AS height FROM labelled WHERE kept IS NOT NULL GROUP BY ALL)
    GROUP BY request
)
FROM (
    SELECT request, arg_min(COLUMNS(* EXCLUDE (request, height, judged, kept)), height), bool_and(judged) AS judged
    FROM labelled
    GROUP BY request
)
LEFT JOIN merged USING (request);

-- A request's topmost spans. It has several `pieces` if a span between them is missing.
CREATE TEMP TABLE request_top AS
WITH piece AS (
    SELECT p.request, s.trace, s.trace_id, s.span_id, s.request_id, s.request_calls, s.start_ns, s.end_ns, s.service,
           s.release, s.environment, if(s.role = 'call', NULL, s.composition) AS composition,
           s.parent IS NOT NULL AND p.parent IS NULL AS is_orphan
    FROM span s
    JOIN (FROM ancestry WHERE parent IS NULL OR id = request) p USING (id)
)
SELECT request, count(*) AS pieces, bool_or(is_orphan) AS is_orphan, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
       arg_min(COLUMNS('^(trace|trace_id|request_id|request_calls|service|release|environment|composition)$'), sort_key(start_ns, span_id))
FROM piece
GROUP BY request;

-- The spells in which a request waited for a person, with overlapping waits merged.
CREATE TEMP TABLE waiting (request UBIGINT, start_ns BIGINT, end_ns BIGINT);

-- IF EXISTS (FROM span WHERE role = 'wait')
INSERT INTO waiting BY NAME
WITH wait AS (
    SELECT request AS among, start_ns, end_ns, span_id FROM span JOIN ancestry USING (id) WHERE role = 'wait'
)
SELECT among AS request, min(start_ns) AS start_ns, max(end_ns) AS end_ns
FROM in_waves('wait', touching := true)
GROUP BY among, wave;
-- END IF

-- Requests whose services disagree on the time: a span starts before its parent in another service, or it ends after
-- a sender that waited for long enough to hold it.
CREATE TEMP TABLE skewed_request (request UBIGINT);

-- IF EXISTS (SELECT min(service) FROM span HAVING min(service) <> max(service))
INSERT INTO skewed_request BY NAME
WITH timed AS MATERIALIZED (
    SELECT id, parent, service, role, start_ns, end_ns
    FROM span
    WHERE trace IN (SELECT trace FROM span GROUP BY trace HAVING min(service) <> max(service))
), sender AS (
    -- The recipient's spans lie under a receipt, which takes no time.
    SELECT id, service, role, start_ns, end_ns FROM timed
    UNION ALL
    SELECT receipt.id, send.service, send.role, send.start_ns, send.end_ns
    FROM timed receipt
    JOIN timed send ON send.id = receipt.parent AND send.role = 'send'
)
SELECT DISTINCT a.request
FROM timed c
JOIN sender p ON p.id = c.parent
JOIN ancestry a ON a.id = c.id
WHERE (c.service <> p.service AND (
    c.start_ns < p.start_ns - 2_000_000
    OR (p.role IN ('send', 'tool') AND c.end_ns > p.end_ns + 2_000_000
        AND c.end_ns - c.start_ns BETWEEN 2_000_000 AND p.end_ns - p.start_ns)
)) IS TRUE;
-- END IF

-- Where each run's agent is defined, and which framework ran it.
CREATE TEMP TABLE run_place AS
SELECT run_part.run AS id, arg_min(s.framework, s.start_ns) AS framework, arg_min(s.code_file, s.start_ns) AS code_file,
       arg_min(s.code_line, s.start_ns) FILTER (s.code_file IS NOT NULL) AS code_line
FROM span s
JOIN run_part USING (id)
WHERE s.role <> 'call' AND coalesce(s.code_file, s.framework) IS NOT NULL
GROUP BY run_part.run;

CREATE TEMP TABLE out_request AS
WITH sums AS (
    SELECT request, {call_sums}, count_if(from_sum)::BIGINT AS calls_from_sums, bool_or(escalated) AS escalated,
           max(end_ns) AS last_call_ns
    FROM charge
    GROUP BY request
), agents_seen AS (
    SELECT request, sum(runs)::INT AS runs, sum(loops)::INT AS loops, bool_or(escalates) AS escalates,
           list_transform(list_sort(list((first_ns, callee))), lambda pair: pair[2]) AS agents
    FROM (
        SELECT request, callee, min(start_ns) AS first_ns, count(*) FILTER (kind <> 'return') AS runs,
               count(loop) AS loops, bool_or(purpose = 'escalation') AS escalates
        FROM classified_handoff
        WHERE owns
        GROUP BY ALL
    )
    GROUP BY request
), extremes AS (
    SELECT request, max(output_tokens) AS longest_output_tokens,
           max((input_tokens::BIGINT << 31) + cache_read_tokens) AS largest
    FROM judged_call
    WHERE writes AND input_tokens IS NOT NULL
    GROUP BY request
), domain_tool AS (
    -- A tool that starts a run is a handoff. Two tracers may both describe a tool call.
    SELECT request, name, max(uses) AS uses
    FROM (
        SELECT request, name, instrumentation, count(*) AS uses
        FROM tool
        WHERE role = 'tool' AND id NOT IN (SELECT above_tool FROM activation WHERE above_tool IS NOT NULL)
        GROUP BY ALL
    )
    GROUP BY ALL
), tools AS (
    SELECT request, sum(uses)::INT AS tool_calls, list_sort(list(name)) AS tools_used FROM domain_tool GROUP BY request
), waits AS (
    SELECT request, sum(end_ns - start_ns)::BIGINT AS human_wait_ns FROM waiting GROUP BY request
), summed AS MATERIALIZED (
    SELECT top.request AS request_key, top.trace_id, coalesce(top.request_id, top.trace_id) AS request_id,
           coalesce(own.request_class, above.request_class) AS declared_class, own.route,
           coalesce(own.task, above.task) AS task, coalesce(own.variant, above.variant) AS variant,
           coalesce(own.passed, above.passed, own.judged, above.judged) AS passed,
           coalesce(own.score, above.score) AS score, own.step_scores,
           coalesce(own.conversation_id, above.conversation_id) AS conversation_id,
           coalesce(own.user_id, above.user_id) AS user_id,
           coalesce(own.sample_weight, above.sample_weight) AS sample_weight,
           coalesce(json_merge_patch(above.kept, own.kept), above.kept)::VARCHAR AS attributes,
           top.service, top.release, top.environment, top.composition, top.request <> top.trace AS is_marked,
           skewed_request.request IS NOT NULL AS has_clock_skew,
           top.start_ns, greatest(top.end_ns, if(has_clock_skew, NULL, sums.last_call_ns)) AS end_ns,
           top.pieces > 1 OR coalesce(sums.calls, 0) < coalesce(top.request_calls, 0)
               -- A loose piece beside a marked request is most likely a part of it.
               OR (NOT is_marked AND top.is_orphan AND top.trace IN (SELECT trace FROM request_top WHERE request <> trace))
               AS incomplete,
           coalesce(COLUMNS('{counts}'), 0), coalesce(sums.calls_from_sums, 0) AS calls_from_sums,
           usd(known_usd(COLUMNS('{money}'), coalesce(sums.calls + sums.unpriced_calls, 0))),
           coalesce(sums.payload_is_bound, false) AS payload_is_bound,
           coalesce(sums.escalated OR agents_seen.escalates, false) AS escalated,
           coalesce(agents_seen.runs, 0) AS runs, coalesce(agents_seen.loops, 0) AS loops,
           coalesce(agents_seen.agents, []) AS agents,
           coalesce(tools.tool_calls, 0) AS tool_calls, coalesce(tools.tools_used, []) AS tools_used,
           coalesce(waits.human_wait_ns, 0) AS human_wait_ns,
           entry.entry_tokens, entry.entry_cache_read_tokens,
           extremes.largest >> 31 AS largest_input_tokens,
           extremes.largest & ((1::BIGINT << 31) - 1) AS largest_cache_read_tokens, extremes.longest_output_tokens
    FROM request_top top
    LEFT JOIN sums USING (request)
    LEFT JOIN agents_seen USING (request)
    LEFT JOIN extremes USING (request)
    LEFT JOIN tools USING (request)
    LEFT JOIN waits USING (request)
    LEFT JOIN entry USING (request)
    LEFT JOIN skewed_request USING (request)
    LEFT JOIN label own USING (request)
    LEFT JOIN label above ON above.request = top.trace
    WHERE sums.request IS NOT NULL OR agents_seen.request IS NOT NULL
), coding_turn AS (
    SELECT c.request
    FROM judged_call c
    LEFT JOIN run_place ON run_place.id = c.run
    LEFT JOIN (SELECT id, framework FROM attempt_fact WHERE framework IS NOT NULL) f ON f.id = c.id
    WHERE list_contains({coding_agents}, coalesce(run_place.framework, f.framework))
), ruled AS (
    SELECT request_key, arg_min(rule.name, rule.position) AS class
    FROM summed w, class_rule rule
    WHERE (rule.agent IS NULL OR list_contains(w.agents, rule.agent))
      AND (rule.service IS NULL OR rule.service = w.service)
      AND (rule.pointer IS NULL OR (w.attributes ->> rule.pointer) = coalesce(rule.equals, w.attributes ->> rule.pointer))
    GROUP BY request_key
)
SELECT coalesce(declared_class, ruled.class, route, agents[1], '(unattributed)') AS class,
       coalesce(declared_class, ruled.class, route) IS NOT NULL AS class_is_declared,
       -- Whether a single call can be estimated for it. None could stand in for a coding agent's turn.
       NOT incomplete AND unpriced_calls + calls_without_usage = 0 AND entry_tokens IS NOT NULL
           AND request_key NOT IN (FROM coding_turn) AS has_single_call,
       summed.* EXCLUDE (declared_class, route)
FROM summed
LEFT JOIN ruled USING (request_key);
