-- Which calls would not have been made without a loop, a retry or an escalation? One row of `call_claims` is one such
-- call. Each of its `claims` names a cause, and the ordinal of the run at which that began. `asks` is set if the
-- 'call', or its whole 'run', comes before that run and asks for it.
-- The first claim gets the call's cost; what-ifs use them all.
-- Example: control passes pro, con, pro, con, judge. The second con repeats a handoff, so it begins a loop, and the
-- second pro asked for it. The judge would have run anyway, so the loop ends there.

-- One row per run and claim on it.
CREATE TEMP TABLE run_claim (id UBIGINT, cause VARCHAR, origin UBIGINT, asks VARCHAR);

CREATE TEMP VIEW claimed_request AS
SELECT request FROM classified_handoff WHERE loop IS NOT NULL OR run_again OR purpose = 'escalation';

-- IF EXISTS (FROM claimed_request)
-- The runs of requests that have any of these causes.
--   waits_until_ns  for a delegation, when its caller stopped waiting. All that starts earlier is done for that caller.
--   resumed_ns      when control last came back to this run
CREATE TEMP TABLE claim_step AS
WITH affected AS MATERIALIZED (
    SELECT h.*, i.parent
    FROM classified_handoff h
    JOIN inherited i ON i.id = h.target
    WHERE h.owns AND h.request IN (FROM claimed_request)
), resumed AS (
    SELECT parent AS id, max(start_ns) AS resumed_ns FROM affected WHERE kind = 'return' GROUP BY parent
)
SELECT h.target AS id, h.parent, h.source, h.kind, h.caller_run, hash(h.caller, h.callee) AS edge, h.start_ns, resumed.resumed_ns,
       if(h.kind = 'delegate', r.source_end_ns, NULL) AS waits_until_ns,
       list_filter([if(h.run_again, 'retries', NULL), if(h.loop IS NULL, NULL, 'loops'),
                    if(h.purpose = 'escalation', 'escalation', NULL)], lambda cause: cause IS NOT NULL) AS begins
FROM affected h
JOIN run_span r ON r.id = h.target
LEFT JOIN resumed ON resumed.id = h.target;

-- Transfers that go round a cycle again: the same edge was taken earlier, below a run that has started a loop.
CREATE TEMP TABLE repeated_transfer AS
WITH below AS (
    SELECT h.target, h.caller, h.callee, h.start_ns, h.end_ns, h.failed, unnest(p.runs) AS caller_run
    FROM classified_handoff h
    JOIN run_path p ON p.id = h.source
    WHERE h.kind <> 'delegate' AND h.request IN (SELECT request FROM classified_handoff WHERE loop IS NOT NULL)
)
SELECT DISTINCT target AS id, caller_run
FROM below
SEMI JOIN (FROM classified_handoff WHERE loop IS NOT NULL) USING (caller_run)
WINDOW same_edge AS (PARTITION BY caller_run, caller, callee)
QUALIFY min(end_ns) FILTER (NOT failed) OVER same_edge <= begun(start_ns) AND min(start_ns) OVER same_edge < start_ns;

-- A claim always passes on to a delegate. It passes over a transfer only while a
-- claimed caller still waits or, for a loop, while control stays in the cycle.
INSERT INTO run_claim
WITH RECURSIVE begun_here AS (
    SELECT *, unnest(begins) AS cause FROM claim_step
), walk AS (
    SELECT id, cause, id AS origin, edge, caller_run,
           greatest(waits_until_ns, if(cause = 'loops', NULL, resumed_ns)) AS until_ns
    FROM begun_here
    UNION ALL
    SELECT c.id, p.cause, p.origin, p.edge, p.caller_run,
           greatest(p.until_ns, c.waits_until_ns, if(p.cause = 'loops', NULL, c.resumed_ns))
    FROM walk p
    JOIN claim_step c ON c.parent = p.id
    LEFT JOIN repeated_transfer again ON again.id = c.id AND again.caller_run = p.caller_run
    WHERE (c.kind = 'delegate' OR c.start_ns <= p.until_ns OR (p.cause = 'loops' AND again.id IS NOT NULL))
      -- A run that begins the same claim anew takes it over, or deep recursion would take quadratic time.
      AND NOT (c.edge = p.edge AND list_contains(c.begins, p.cause))
), asking AS MATERIALIZED (
    -- Control came back to this run only for it to pass control round again. The same goes for its failed tries.
    SELECT any_try.id, h.target AS origin
    FROM classified_handoff h
    JOIN claim_step s ON s.id = h.source
    JOIN claim_step any_try ON any_try.source = s.source AND any_try.edge = s.edge
    WHERE h.loop IS NOT NULL AND h.kind = 'transfer' AND s.kind = 'return'
)
SELECT id, cause, origin, NULL AS asks FROM walk
UNION ALL
SELECT id, 'loops', origin, 'run' FROM asking
UNION ALL
-- So what it delegates again belongs to that round too.
SELECT walk.id, 'loops', asking.origin, 'run'
FROM walk
JOIN claim_step s ON s.id = walk.origin AND s.kind = 'delegate'
JOIN asking ON asking.id = s.parent
WHERE walk.cause = 'loops';

DROP TABLE claim_step;
DROP TABLE repeated_transfer;
-- END IF

-- Calls on a dearer model than their run's first, once that has answered.
CREATE TEMP TABLE escalated_call AS
SELECT c.id, c.run
FROM priced_call c
JOIN first_call first USING (whole_run)
WHERE (c.writes AND begun(c.start_ns) >= first.end_ns
       AND (c.list_output > first.list_output OR c.configured_tier > first.configured_tier)) IS TRUE;

CREATE TEMP TABLE call_claims AS
WITH asked AS MATERIALIZED (
    SELECT c.id, c.run, h.target AS origin
    FROM classified_handoff h
    JOIN priced_call c ON c.id = h.asking_call AND c.run = h.source
    WHERE h.loop IS NOT NULL
), claim AS (
    SELECT c.id, r.cause, r.origin, r.asks FROM priced_call c JOIN run_claim r ON r.id = c.run
    UNION
    SELECT id, 'loops', origin, 'call' FROM asked
    UNION
    SELECT id, 'retries', run, NULL FROM priced_call WHERE failed
    UNION
    SELECT id, 'escalation', run, NULL FROM escalated_call
), ordered AS (
    -- Retries outrank loops, and loops escalation. Within a cause, the one that began first leads.
    SELECT claim.id, list_sort(list(
        (list_position(['retries', 'loops', 'escalation'], cause), r.ordinal, cause, asks, origin)
    ))[:16] AS claims
    FROM claim
    LEFT JOIN run_span r ON r.id = claim.origin
    GROUP BY claim.id
)
SELECT id, claims[1][3] AS cause, claims[1][5] AS cause_run,
       list_transform(claims, lambda claim: {cause: claim[3], run: claim[2], asks: claim[4]}) AS claims
FROM ordered;

DROP TABLE run_claim;
