-- Which activations make one run, and by what path is it reached? One row of `run_span` or `run_path` is one run.
-- Example: the activations lead, lead, writer, lead follow each other by transfers. The first two are one run. The last
-- is a return: a run of its own, which resumes the first, so its path is "lead" and not "lead, writer, lead".

DROP TABLE stated_handoff;

-- An agent that hands to itself continues its run or, after a failure, starts it `again`. One row per such activation.
CREATE TEMP TABLE continuation (id UBIGINT, run UBIGINT, origin UBIGINT);

-- IF EXISTS (FROM handed_by JOIN activation s ON s.id = source JOIN activation r ON r.id = target WHERE (r.name = s.name) IS TRUE)
INSERT INTO continuation BY NAME
WITH RECURSIVE namesake AS (
    -- If three workers follow three workers of the same name, each continues a different one.
    SELECT e.*, s.failed, s.end_ns, s.span_id,
           row_number() OVER (PARTITION BY e.target ORDER BY s.end_ns, s.span_id) - 1 AS source_turn,
           (row_number() OVER (PARTITION BY e.source ORDER BY r.start_ns, r.span_id) - 1)
               % count(*) OVER (PARTITION BY e.target) AS target_turn
    FROM handed_by e
    JOIN activation s ON s.id = e.source
    JOIN activation r ON r.id = e.target
    WHERE (r.name = s.name AND CASE e.kind
        WHEN 'transfer' THEN s.failed OR coalesce(r.purpose, 'subtask') = 'subtask'
        -- An agent that delegates to itself through a tool, or on purpose, starts a new run.
        ELSE r.above_tool IS NULL AND (s.handoff_kind IS NULL OR r.handoff_kind IS NULL)
    END) IS TRUE
), from_itself AS (
    SELECT target AS id, bool_or(failed AND kind = 'transfer') AS again, count(*) AS sources,
           arg_max(source, (failed, source_turn = target_turn, end_ns, span_id)) AS follows
    FROM namesake
    GROUP BY target
), follower AS MATERIALIZED (
    SELECT id, again, follows
    FROM from_itself f
    JOIN (SELECT target AS id, count(*) AS sources FROM handed_by GROUP BY target) every USING (id)
    WHERE again OR f.sources = every.sources
), chain AS (
    SELECT id, if(again, id, follows) AS run, follows AS origin
    FROM follower
    WHERE follows NOT IN (SELECT id FROM follower)
    UNION ALL
    SELECT f.id, if(f.again, f.id, c.run), c.origin FROM chain c JOIN follower f ON f.follows = c.id
)
FROM chain;
-- END IF

-- The run of each activation, and the activation whose handoffs lead into it.
CREATE TEMP VIEW run_part AS
SELECT a.*, coalesce(s.run, a.id) AS run, coalesce(s.origin, a.id) AS origin
FROM activation a
LEFT JOIN continuation s USING (id);

-- One row per handoff between runs.
CREATE TEMP TABLE run_handoff AS
WITH every AS (
    FROM handed_by
    UNION ALL
    -- B and C run side by side, B fails and runs again, and then D starts. D follows C as well as the second B.
    SELECT next.target, beside.source, next.kind, NULL
    FROM (SELECT id FROM continuation WHERE id = run) again
    JOIN handed_by beside ON beside.target = again.id
    JOIN (FROM handed_by WHERE kind = 'transfer') next ON next.source = again.id
    WHERE beside.source NOT IN (SELECT id FROM activation WHERE failed)
)
SELECT r.run AS target, s.run AS source, any_value(e.kind) AS kind,
       max(greatest(s.end_ns, e.stage_end_ns)) AS source_end_ns, min(s.span_id) AS source_span_id
FROM run_part r
JOIN every e ON e.target = r.origin
JOIN run_part s ON s.id = e.source
WHERE r.id = r.run AND (e.kind = 'delegate' OR s.name <> r.name OR r.purpose <> 'subtask')
GROUP BY ALL;

-- `source` is the handoff that owns the run's cost: of a join's, the one that finished last.
-- `ordinal` numbers a request's runs in order of their start.
CREATE TEMP TABLE run_span AS
WITH extent AS (
    SELECT run, max(end_ns) AS end_ns, arg_max(failed, (end_ns, span_id)) AS failed, min(purpose) AS purpose
    FROM run_part
    WHERE run IN (SELECT run FROM continuation)
    GROUP BY run
), owner AS (
    SELECT target, count(*) AS sources, min(kind) AS kind, max(source_end_ns) AS source_end_ns,
           arg_max(source, sort_key(source_end_ns, ~source_span_id)) AS source
    FROM run_handoff
    GROUP BY target
)
SELECT p.id, p.span_id, p.request, p.name AS agent, p.caller AS stated_caller, p.start_ns,
       coalesce(x.end_ns, p.end_ns) AS end_ns, coalesce(x.failed, p.failed) AS failed,
       coalesce(p.purpose, x.purpose) AS purpose, p.above_tool, p.above_send,
       o.source, o.source_end_ns, coalesce(o.sources, 1) AS sources, coalesce(o.kind, 'delegate') AS kind,
       (row_number() OVER (PARTITION BY p.request ORDER BY p.start_ns, p.span_id))::INT AS ordinal
FROM run_part p
LEFT JOIN extent x USING (run)
LEFT JOIN owner o ON o.target = p.id
WHERE p.id = p.run;

-- A path goes through only one of the runs that join, but control may go back to any of them, which is a return too.
-- That is so if the agent first ran before both the join and its new caller did. A supervisor starts its workers anew.
CREATE TEMP TABLE back_before_join (id UBIGINT, resumes UBIGINT);

-- IF EXISTS (FROM run_span WHERE sources > 1)
INSERT INTO back_before_join BY NAME
WITH joined AS MATERIALIZED (
    SELECT j.request, j.agent AS join_agent, s.agent, s.id, s.end_ns
    FROM (FROM run_span WHERE sources > 1) j
    JOIN run_handoff h ON h.target = j.id
    JOIN run_span s ON s.id = h.source
), first_run AS MATERIALIZED (
    SELECT request, agent, min(start_ns) AS start_ns FROM run_span SEMI JOIN joined USING (request) GROUP BY ALL
), before_join AS (
    SELECT j.request, j.agent, j.end_ns, max(j.id) AS id, min(own.start_ns) AS first_ns
    FROM joined j
    JOIN first_run own USING (request, agent)
    JOIN first_run joiner ON joiner.request = j.request AND joiner.agent = j.join_agent
    WHERE own.start_ns < joiner.start_ns
    GROUP BY ALL
)
SELECT r.id, earlier.id AS resumes
FROM (FROM run_span WHERE kind = 'transfer') r
JOIN run_span s ON s.id = r.source
JOIN first_run caller ON caller.request = r.request AND caller.agent = s.agent
ASOF JOIN before_join earlier ON earlier.request = r.request AND earlier.agent = r.agent AND earlier.end_ns < s.end_ns
WHERE earlier.first_ns < caller.start_ns AND earlier.end_ns <= begun(r.start_ns);
-- END IF

-- The path to each run, newest agent first, cut to 64 so that a deep chain takes linear time.
--   whole_run    the run that this one resumes, if it is a return; else itself
--   calls_back   whether it was delegated to an agent that is waiting for the caller
--   runs         the whole runs on the path
--   root_caller  who called the path's first agent: the user, or an agent whose spans are not here
CREATE TEMP TABLE run_path AS
WITH RECURSIVE narrow AS MATERIALIZED (
    SELECT id, coalesce(resumes, source) AS source, agent, stated_caller, kind = 'delegate' AS delegated
    FROM run_span
    LEFT JOIN back_before_join USING (id)
), walk AS (
    SELECT id, coalesce(stated_caller, '(user)') AS root_caller, id AS whole_run, false AS calls_back, 1 AS depth,
           [agent] AS agents, [id] AS runs, [true] AS delegations
    FROM narrow
    WHERE source IS NULL
    UNION ALL
    SELECT id, root_caller, if(returns, runs[seen], id),
           delegated AND coalesce(seen > 1 AND delegations[seen - 1], false),
           if(returns, depth - seen + 1, depth + 1),
           if(returns, agents[seen:], list_prepend(agent, agents[:63])),
           if(returns, runs[seen:], list_prepend(id, runs[:63])),
           if(returns, delegations[seen:], list_prepend(delegated, delegations[:63]))
    FROM (
        SELECT c.id, c.agent, c.delegated, p.root_caller, p.depth, p.agents, p.runs, p.delegations,
               list_position(p.agents, c.agent) AS seen, seen IS NOT NULL AND NOT c.delegated AS returns
        FROM walk p
        JOIN narrow c ON c.source = p.id
    )
)
SELECT id, whole_run, calls_back, depth, root_caller, runs,
       if(depth > len(agents), '…' || path_separator(), '') || array_to_string(list_reverse(agents), path_separator()) AS path
FROM walk;
