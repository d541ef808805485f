-- Which handoffs are loops, re-runs and fan-outs? One row of `classified_handoff` is one handoff, and one row of
-- `inherited` is one run, with what the fan-outs on its path mean for its calls.
-- Example: lead starts A and B, calls a model, and starts A again. The first two are a fan-out of 2, so core's share of
-- each is 1/2. The third is a loop.

-- One row per attempt, with its run and its cost. `writes` is true for a chat call that was answered.
CREATE TEMP TABLE priced_call AS
SELECT a.id, attempt.request, run_path.id AS run, run_path.whole_run, attempt.from_sum, a.span_id, a.start_ns, a.end_ns, a.failed,
       a.operation = 'chat' AND NOT a.failed AS writes, a.retries::INT AS retries,
       COLUMNS('^(input|output|cache_read|cache_write|reasoning)_tokens$')::INT,
       tier_rank(coalesce(a.configured_tier, a.tier, a.inferred_tier))::TINYINT AS tier,
       tier_rank(a.configured_tier)::TINYINT AS configured_tier, a.list_output, a.rate_row::INT AS rate_row,
       a.fresh_usd, a.cached_usd, a.output_usd, a.fee_usd, a.fees, a.billed_ratio, a.doubts,
       a.price_source = 'biller' AS is_billers_figure,
       a.system_chars, a.tools_chars, a.messages_chars,
       a.output_is_unknown, if(run_path.is_tool, attempt.frame, NULL) AS in_tool,
       call_usd(is_billers_figure, a.billed_usd, a.rated_usd, a.reported_cost_usd) AS cost_usd
FROM attempt_fact_priced a
JOIN attempt USING (id)
LEFT JOIN (
    SELECT o.id AS frame, run_part.request, run_path.id, run_path.whole_run, o.is_tool
    FROM frame_owner o
    JOIN run_part ON run_part.id = o.owner
    JOIN run_path ON run_path.id = run_part.run
) run_path ON run_path.frame = attempt.frame AND run_path.request = attempt.request;

DROP TABLE attempt;

-- Each run's first call, and its first with known usage.
CREATE TEMP TABLE first_call AS
WITH firsts AS (
    SELECT whole_run, arg_min(id, sort_key(start_ns, span_id)) AS first,
           arg_min(id, sort_key(start_ns, span_id)) FILTER (input_tokens IS NOT NULL) AS first_sized
    FROM priced_call
    WHERE writes AND whole_run IS NOT NULL
    GROUP BY whole_run
)
SELECT f.whole_run, c.end_ns, c.list_output, c.configured_tier, c.tier, sized.input_tokens, sized.messages_chars,
       sized.system_chars + sized.tools_chars AS head_chars
FROM firsts f
JOIN priced_call c ON c.id = f.first
LEFT JOIN priced_call sized ON sized.id = f.first_sized;

-- One row per handoff.
--   caller_run   the caller's whole run. The user counts as one run in each request.
--   from_id      `source`, or 0 for the user. With `target`, it tells the row from all others.
--   owns         whether the callee's cost goes to this handoff: of several that join, only one has it
--   answered_ns  when this caller first had an answer from this callee
--   in_pipeline  whether the caller is plain code, which calls no model
CREATE TEMP TABLE handoff AS
WITH every AS (
    SELECT r.id AS target, r.request, r.span_id, r.agent AS callee, r.start_ns, r.end_ns, r.failed,
           a.source, a.source IS NOT DISTINCT FROM r.source AS owns,
           coalesce(s.agent, r.stated_caller, '(user)') AS caller, coalesce(origin.whole_run, ~r.request) AS caller_run,
           if(own.whole_run <> r.id, 'return', r.kind) AS kind, own.calls_back, r.purpose
    FROM run_span r
    JOIN run_path own USING (id)
    LEFT JOIN run_handoff a ON a.target = r.id
    LEFT JOIN run_span s ON s.id = a.source
    LEFT JOIN run_path origin ON origin.id = a.source
), history AS (
    SELECT caller_run, callee, max(start_ns) AS last_start_ns,
           min(end_ns) FILTER (NOT failed AND kind <> 'return') AS answered_ns
    FROM every
    GROUP BY ALL
    HAVING count(*) > 1
)
SELECT e.* REPLACE (coalesce(e.purpose, declared.purpose) AS purpose), coalesce(e.source, 0) AS from_id, h.answered_ns,
       coalesce(e.failed AND begun(h.last_start_ns) >= e.end_ns AND h.last_start_ns > e.start_ns, false) AS run_again,
       e.caller_run NOT IN (SELECT whole_run FROM first_call) AS in_pipeline
FROM every e
LEFT JOIN history h USING (caller_run, callee)
LEFT JOIN edge_purpose declared USING (caller, callee);

-- The caller's last call before each handoff that may be a loop.
CREATE TEMP TABLE last_call_before AS
WITH suspect AS MATERIALIZED (
    FROM handoff WHERE NOT in_pipeline AND (calls_back OR purpose = 'clarification' OR begun(start_ns) > answered_ns)
)
SELECT o.target, o.from_id, c.id AS call, c.start_ns AS asked_ns
FROM suspect o
ASOF JOIN (
    SELECT whole_run, start_ns, arg_max(id, span_id) AS id
    FROM priced_call
    WHERE writes AND whole_run IN (SELECT caller_run FROM suspect)
    GROUP BY ALL
) c ON c.whole_run = o.caller_run AND c.start_ns < o.start_ns;

-- A pipeline's runs come in batches that overlap in time. It `comes_back` to a callee if another ran in between.
CREATE TEMP TABLE pipeline_batch (target UBIGINT, from_id UBIGINT, batch INT, comes_back BOOLEAN);

-- IF EXISTS (SELECT caller_run FROM handoff WHERE in_pipeline GROUP BY caller_run HAVING count(*) > 1)
INSERT INTO pipeline_batch BY NAME
WITH step AS (
    SELECT *, caller_run AS among
    FROM handoff
    WHERE kind <> 'return'
      AND caller_run IN (SELECT caller_run FROM handoff WHERE in_pipeline GROUP BY caller_run HAVING count(*) > 1)
), batched AS (
    SELECT *, wave AS batch FROM in_waves('step')
), counted AS (
    SELECT *,
           count(*) OVER (PARTITION BY caller_run ORDER BY batch)
               - count(*) OVER (PARTITION BY caller_run, callee ORDER BY batch) AS others_so_far,
           others_so_far - count(*) OVER (PARTITION BY caller_run, batch)
               + count(*) OVER (PARTITION BY caller_run, callee, batch) AS others_before
    FROM batched
)
SELECT target, from_id, batch,
       others_before > min(others_so_far) FILTER (NOT failed) OVER (PARTITION BY caller_run, callee) AS comes_back
FROM counted;
-- END IF

-- `loop` is 'clarification' where the trace shows one, and 'repeat' where it may be a second subtask.
CREATE TEMP TABLE classified_handoff AS
WITH looped AS MATERIALIZED (
    SELECT o.*, a.call AS asking_call, coalesce(b.batch, 0) AS batch,
           CASE
               WHEN o.purpose IS NOT NULL THEN if(o.purpose = 'clarification', 'clarification', NULL)
               WHEN o.calls_back THEN 'clarification'
               WHEN o.kind <> 'return' AND (begun(a.asked_ns) >= o.answered_ns OR b.comes_back) THEN 'repeat'
           END AS loop,
           loop IS NULL AND o.kind <> 'return' AND NOT o.run_again AND o.purpose IS DISTINCT FROM 'escalation'
               AS is_branch
    FROM handoff o
    LEFT JOIN last_call_before a USING (target, from_id)
    LEFT JOIN pipeline_batch b USING (target, from_id)
)
SELECT l.*, if(l.is_branch, k.branches, NULL) AS fan_out
FROM looped l
LEFT JOIN (SELECT caller_run, batch, count(*) AS branches FROM looped WHERE is_branch GROUP BY ALL) k USING (caller_run, batch);

-- What each run inherits. A return takes up where the run that it resumes left off.
--   share     core's part of its calls
--   fan_from  the run at which the widest fan-out on its path began
CREATE TEMP TABLE inherited AS
WITH RECURSIVE narrow AS MATERIALIZED (
    SELECT j.target AS id, if(j.kind = 'return', run_path.whole_run, j.source) AS parent,
           if(j.kind = 'return', 1, r.sources / coalesce(j.fan_out, 1)) AS factor, coalesce(j.fan_out, 1) AS fan_out
    FROM classified_handoff j
    JOIN run_path ON run_path.id = j.target
    JOIN run_span r ON r.id = j.target
    WHERE j.owns
), walk AS (
    SELECT id, parent, least(factor, 1)::DOUBLE AS share, id AS fan_from, fan_out AS widest
    FROM narrow
    WHERE parent IS NULL
    UNION ALL
    SELECT c.id, c.parent, least(p.share * c.factor, 1),
           if(p.share = 1 OR c.fan_out > p.widest, c.id, p.fan_from),
           if(p.share = 1, c.fan_out, greatest(c.fan_out, p.widest))
    FROM walk p
    JOIN narrow c ON c.parent = p.id
)
FROM walk;

DROP TABLE handoff;
DROP TABLE run_handoff;
