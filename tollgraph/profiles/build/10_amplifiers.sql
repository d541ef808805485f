-- Which handoffs are loops, re-runs and fan-outs, and what does each run inherit from those on its path?

CREATE TEMP TABLE priced_call AS
SELECT a.id, attempt.request, trail.id AS run, trail.whole, attempt.from_sum, a.span_id, a.start_ns, a.end_ns, a.failed,
       a.operation = 'chat' AND NOT a.failed AS writes, a.retries::INT AS retries,
       COLUMNS('^(input|output|cache_read|cache_write|reasoning)_tokens$')::INT,
       tier_rank(coalesce(a.configured_tier, a.tier, a.inferred_tier))::TINYINT AS tier,
       tier_rank(a.configured_tier)::TINYINT AS configured_tier, a.list_output, a.fresh_usd, a.cached_usd,
       ratio(a.messages_chars, a.system_chars + a.tools_chars + a.messages_chars) AS message_share,
       -- No call costs a million dollars: the span is wrong, and the cost unknown.
       usd(if(coalesce(a.rated_usd, a.reported_cost_usd) < 1e6, coalesce(a.rated_usd, a.reported_cost_usd), NULL))
           AS cost_usd
FROM attempt_fact_priced a
JOIN attempt USING (id)
LEFT JOIN (
    SELECT o.id AS frame, part.request, trail.id, trail.whole
    FROM frame_owner o
    JOIN part ON part.id = o.owner
    JOIN trail ON trail.id = part.run
) trail ON trail.frame = attempt.frame AND trail.request = attempt.request;

DROP TABLE attempt;

-- Orders calls by start, and by span id where they start together.
CREATE MACRO moment(start_ns, span_id) AS start_ns::HUGEINT * 18446744073709551616 + span_id;

-- Each run's first call, and its first with known usage.
CREATE TEMP TABLE opening_call AS
WITH firsts AS (
    SELECT whole, arg_min(id, moment(start_ns, span_id)) AS first,
           arg_min(id, moment(start_ns, span_id)) FILTER (input_tokens IS NOT NULL) AS first_sized
    FROM priced_call
    WHERE writes AND whole IS NOT NULL
    GROUP BY whole
)
SELECT f.whole, c.end_ns, c.list_output, c.configured_tier, c.tier, sized.input_tokens, sized.message_share
FROM firsts f
JOIN priced_call c ON c.id = f.first
LEFT JOIN priced_call sized ON sized.id = f.first_sized;

-- Every handoff, a join's included. `giver` is the caller's whole run; the user is one per request.
CREATE TEMP TABLE offer AS
WITH every AS (
    SELECT r.id AS target, r.request, r.span_id, r.agent AS callee, r.start_ns, r.end_ns, r.failed,
           a.source, a.source IS NOT DISTINCT FROM r.source AS owns,
           coalesce(s.agent, r.stated_caller, '(user)') AS caller, coalesce(origin.whole, ~r.request) AS giver,
           if(own.whole <> r.id, 'return', r.kind) AS kind, own.calls_back, r.purpose
    FROM run_span r
    JOIN trail own USING (id)
    LEFT JOIN arrival a ON a.target = r.id
    LEFT JOIN run_span s ON s.id = a.source
    LEFT JOIN trail origin ON origin.id = a.source
), history AS (
    SELECT giver, callee, max(start_ns) AS last_start_ns,
           min(end_ns) FILTER (NOT failed AND kind <> 'return') AS answered_ns
    FROM every
    GROUP BY ALL
    HAVING count(*) > 1
)
SELECT e.* REPLACE (coalesce(e.purpose, declared.purpose) AS purpose), h.answered_ns,
       coalesce(e.failed AND begun(h.last_start_ns) >= e.end_ns AND h.last_start_ns > e.start_ns, false) AS run_again,
       e.giver NOT IN (SELECT whole FROM opening_call) AS in_pipeline
FROM every e
LEFT JOIN history h USING (giver, callee)
LEFT JOIN edge_purpose declared USING (caller, callee);

-- The caller's last call before each handoff that may be a loop.
CREATE TEMP TABLE asking AS
WITH suspect AS MATERIALIZED (
    FROM offer WHERE NOT in_pipeline AND (calls_back OR purpose = 'clarification' OR begun(start_ns) > answered_ns)
)
SELECT o.target, o.giver, c.id AS call, c.start_ns AS asked_ns
FROM suspect o
ASOF JOIN (
    SELECT whole, start_ns, arg_max(id, span_id) AS id
    FROM priced_call
    WHERE writes AND whole IN (SELECT giver FROM suspect)
    GROUP BY ALL
) c ON c.whole = o.giver AND c.start_ns < o.start_ns;

-- A caller with no model call runs a pipeline: batches of runs that overlap in time.
CREATE TEMP TABLE pipeline_batch AS
WITH opening AS (
    SELECT *, (begun(start_ns) < max(end_ns) OVER earlier) IS NOT TRUE AS opens
    FROM offer
    WHERE giver IN (SELECT giver FROM offer WHERE in_pipeline GROUP BY giver HAVING count(*) > 1) AND kind <> 'return'
    WINDOW earlier AS (PARTITION BY giver ORDER BY start_ns, span_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), batched AS (
    SELECT *, sum(opens::INT) OVER (PARTITION BY giver ORDER BY start_ns, span_id)::INT AS batch FROM opening
), counted AS (
    SELECT *,
           count(*) OVER (PARTITION BY giver ORDER BY batch)
               - count(*) OVER (PARTITION BY giver, callee ORDER BY batch) AS others_so_far,
           others_so_far - count(*) OVER (PARTITION BY giver, batch)
               + count(*) OVER (PARTITION BY giver, callee, batch) AS others_before
    FROM batched
)
SELECT target, giver, batch,
       others_before > min(others_so_far) FILTER (NOT failed) OVER (PARTITION BY giver, callee) AS comes_back
FROM counted;

-- `loop` is 'clarification' where the trace shows one, and 'repeat' where it may be a second subtask.
CREATE TEMP TABLE judged AS
WITH looped AS MATERIALIZED (
    SELECT o.*, a.call AS asking_call, coalesce(b.batch, 0) AS batch,
           CASE
               WHEN o.purpose IS NOT NULL THEN if(o.purpose = 'clarification', 'clarification', NULL)
               WHEN o.calls_back THEN 'clarification'
               WHEN o.kind <> 'return' AND (begun(a.asked_ns) >= o.answered_ns OR b.comes_back) THEN 'repeat'
           END AS loop,
           loop IS NULL AND o.kind <> 'return' AND NOT o.run_again AND o.purpose IS DISTINCT FROM 'escalation'
               AS is_branch
    FROM offer o
    LEFT JOIN asking a USING (target, giver)
    LEFT JOIN pipeline_batch b USING (target, giver)
)
SELECT l.*, if(l.is_branch, k.branches, NULL) AS fan_out
FROM looped l
LEFT JOIN (SELECT giver, batch, count(*) AS branches FROM looped WHERE is_branch GROUP BY ALL) k USING (giver, batch);

-- What each run inherits. A return takes up where the run that it resumes left off.
--   share    core's part of its calls
--   *_from   the run at which a retry, loop or escalation on its path began, and at which its widest fan-out did
CREATE TEMP TABLE lineage AS
WITH RECURSIVE narrow AS MATERIALIZED (
    SELECT j.target AS id, if(j.kind = 'return', trail.whole, j.source) AS parent,
           if(j.kind = 'return', 1, r.sources / coalesce(j.fan_out, 1)) AS factor, coalesce(j.fan_out, 1) AS fan_out,
           if(j.run_again, j.target, NULL) AS retry_from, if(j.loop IS NULL, NULL, j.target) AS loop_from,
           if(j.purpose = 'escalation', j.target, NULL) AS escalation_from
    FROM judged j
    JOIN trail ON trail.id = j.target
    JOIN run_span r ON r.id = j.target
    WHERE j.owns
), walk AS (
    SELECT id, parent, least(factor, 1)::DOUBLE AS share, retry_from, loop_from, escalation_from,
           id AS fan_from, fan_out AS widest
    FROM narrow
    WHERE parent IS NULL
    UNION ALL
    SELECT c.id, c.parent, least(p.share * c.factor, 1), coalesce(p.retry_from, c.retry_from),
           coalesce(p.loop_from, c.loop_from), coalesce(p.escalation_from, c.escalation_from),
           if(p.share = 1 OR c.fan_out > p.widest, c.id, p.fan_from),
           if(p.share = 1, c.fan_out, greatest(c.fan_out, p.widest))
    FROM walk p
    JOIN narrow c ON c.parent = p.id
)
FROM walk;

DROP TABLE offer;
DROP TABLE arrival;
