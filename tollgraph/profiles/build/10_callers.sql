-- Who handed work to each activation? One row of `handed_by` is one handoff, from the activation `source` to the
-- activation `target`. A handoff from the user has no row. What the spans state comes first, and time decides the rest.
-- Example: A ends, then B and C overlap, then D starts, and no span names a caller. The stages are [A], [B, C] and [D],
-- so the rows are the transfers A→B, A→C, B→D and C→D.

CREATE TEMP MACRO bare_name(name) AS regexp_replace(lower(name), '[^\pL\pN]', '', 'g');

-- Some frameworks keep an agent's span open after it has used a transfer tool. If it calls no model again, the
-- activations that start inside it have been handed control, and are not its delegates.
CREATE TEMP TABLE handed_on (id UBIGINT, asker UBIGINT);

-- IF EXISTS (FROM tool WHERE role = 'transfer')
INSERT INTO handed_on BY NAME
WITH transferred AS MATERIALIZED (
    SELECT asker, max(start_ns) AS start_ns FROM tool WHERE role = 'transfer' GROUP BY asker
), resumed AS (
    SELECT o.owner AS asker
    FROM frame_owner o
    JOIN transferred ON transferred.asker = o.owner
    JOIN attempt a ON a.frame = o.id
    JOIN fact f ON f.id = a.id
    WHERE f.start_ns > transferred.start_ns
)
SELECT r.id, r.asker
FROM activation r
JOIN (FROM transferred ANTI JOIN resumed USING (asker)) l USING (asker)
WHERE r.above_tool IS NULL AND r.handoff_kind IS NULL AND r.start_ns >= l.start_ns;
-- END IF

-- The handoffs that the spans state. For each target, the evidence with the lowest rank decides:
--   1 a span link   2 a transfer tool   3 a named caller   4 a graph node that runs again   5 nesting
CREATE TEMP TABLE evidence AS
SELECT id AS target, asker AS source, coalesce(handoff_kind, 'delegate') AS kind, 5 AS rank
FROM activation
ANTI JOIN handed_on USING (id)
WHERE asker IS NOT NULL;

-- IF EXISTS (FROM activation WHERE links IS NOT NULL)
INSERT INTO evidence
SELECT DISTINCT r.id, s.id, 'transfer', 1
FROM (SELECT id, request, start_ns, span_id, xor(trace, unnest(links)) AS linked_id FROM activation) r
JOIN activation s ON s.id = r.linked_id AND s.request = r.request
WHERE (s.start_ns < r.start_ns OR (s.start_ns = r.start_ns AND s.span_id < r.span_id)) IS TRUE;
-- END IF

-- IF EXISTS (FROM frame_span WHERE role = 'transfer')
INSERT INTO evidence
WITH transfer_tool AS MATERIALIZED (
    SELECT f.id, f.name, f.start_ns, o.owner, unnest([f.id, o.owner, r.scope]) AS scope
    FROM frame_span f
    JOIN frame_owner o USING (id)
    JOIN activation r ON r.id = o.owner
    WHERE f.role = 'transfer'
), next_run AS (
    SELECT DISTINCT ON (tool.id) tool.owner, tool.name AS wanted, r.*
    FROM transfer_tool tool
    ASOF JOIN (
        SELECT DISTINCT ON (scope, start_ns) id, scope, name, start_ns, handoff_kind
        FROM activation
        SEMI JOIN transfer_tool USING (scope)
        ORDER BY scope, start_ns, span_id
    ) r ON r.scope = tool.scope AND r.start_ns >= tool.start_ns
    WHERE r.id <> tool.owner
    ORDER BY tool.id, r.start_ns, r.id
)
SELECT DISTINCT id, owner, 'transfer', 2
FROM next_run
WHERE handoff_kind IS DISTINCT FROM 'delegate' AND (wanted IS NULL OR bare_name(wanted) = bare_name(name));
-- END IF

CREATE TEMP VIEW unplaced AS
FROM activation WHERE caller IS NOT NULL AND links IS NULL AND (asker IS NULL OR handoff_kind = 'transfer');

-- IF EXISTS (FROM unplaced)
INSERT INTO evidence
SELECT r.id, s.id, coalesce(r.handoff_kind, if(s.end_ns > r.start_ns, 'delegate', 'transfer')), 3
FROM unplaced r
ASOF JOIN (
    SELECT DISTINCT ON (request, name, start_ns) id, request, name, start_ns, end_ns
    FROM activation
    SEMI JOIN unplaced USING (request)
    ORDER BY request, name, start_ns, span_id
) s ON s.request = r.request AND s.name = r.caller AND s.start_ns < r.start_ns;
-- END IF

-- IF EXISTS (FROM activation WHERE role = 'step' OR step IS NOT NULL)
INSERT INTO evidence
SELECT id, lag(id) OVER namesakes, 'transfer', 4
FROM activation
WHERE asker IS NOT NULL AND (role = 'step' OR step IS NOT NULL) AND handoff_kind IS NULL
WINDOW namesakes AS (PARTITION BY scope, name ORDER BY start_ns, span_id)
QUALIFY lag(end_ns) OVER namesakes <= begun(start_ns) AND (role = 'step' OR step > lag(step) OVER namesakes)
    AND lag(id) OVER namesakes = lag(id) OVER (PARTITION BY scope ORDER BY start_ns, span_id);
-- END IF

CREATE TEMP TABLE stated_handoff AS
SELECT target, source, kind
FROM evidence
SEMI JOIN (SELECT target, min(rank) AS rank FROM evidence GROUP BY target) USING (target, rank);

DROP TABLE evidence;

-- `stage_end_ns` is set in lanes (below), where the target also waited for sources that it has no row for.
CREATE TEMP TABLE handed_by AS
SELECT *, NULL::BIGINT AS stage_end_ns FROM stated_handoff
UNION ALL
SELECT id, asker, 'transfer', NULL FROM handed_on ANTI JOIN stated_handoff ON target = id;

CREATE TEMP TABLE unstated_request AS
SELECT request FROM activation ANTI JOIN stated_handoff ON target = id GROUP BY request HAVING count(*) > 1;

-- IF EXISTS (FROM unstated_request)
-- A stage is a set of activations that overlap in time or share a graph step. Stages are formed under each span
-- (`level`) above the activation, up to `top`. One row per activation and level; `distance` counts the levels up.
CREATE TEMP TABLE stage_member AS
WITH RECURSIVE outermost AS MATERIALIZED (
    SELECT id, request, coalesce(asker, request) AS top, span_id, name, start_ns, end_ns, failed, step
    FROM activation
    WHERE (asker IS NULL OR id IN (SELECT id FROM handed_on)) AND request IN (FROM unstated_request)
), ancestor AS MATERIALIZED (
    SELECT p.id, p.parent, s.step FROM ancestry p SEMI JOIN outermost USING (request) JOIN span s USING (id)
    WHERE NOT p.is_call OR p.id IN (SELECT id FROM outermost)
), climb AS (
    SELECT r.id, r.top, coalesce(a.parent, r.top) AS level, r.step, 1 AS distance
    FROM outermost r
    JOIN ancestor a USING (id)
    UNION ALL
    -- Past 32 levels only the top is looked at, or a deep tree would take quadratic time.
    SELECT c.id, c.top, if(c.distance < 32, coalesce(a.parent, c.top), c.top), a.step, c.distance + 1
    FROM climb c
    LEFT JOIN ancestor a ON a.id = c.level
    WHERE c.level <> c.top AND c.id <> c.top
), marked AS (
    SELECT c.level, c.distance, r.* EXCLUDE (step),
           coalesce(
               c.step <> lag(c.step) OVER in_order,
               begun(r.start_ns) >= max(r.end_ns) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
               true
           ) AS opens
    FROM climb c
    JOIN outermost r USING (id)
    WHERE c.level IN (SELECT level FROM climb GROUP BY level HAVING count(*) > 1)
    WINDOW in_order AS (PARTITION BY c.level ORDER BY r.start_ns, r.end_ns, r.span_id)
)
SELECT *, sum(opens::INT) OVER (PARTITION BY level ORDER BY start_ns, end_ns, span_id)::INT AS stage
FROM marked;

-- Each of the `targets` comes from every one of the `sources` in the stage that it names. If both are many, that would take
-- quadratic time, so they are dealt into lanes, and each comes only from its own. A fan-out keeps its width either way.
CREATE TEMP MACRO stage_pairs(targets, sources) AS TABLE
WITH source AS MATERIALIZED (
    SELECT id, level, stage, end_ns, row_number() OVER (PARTITION BY level, stage ORDER BY end_ns, span_id) - 1 AS place
    FROM query_table(sources)
), target AS MATERIALIZED (
    SELECT id, level, stage, row_number() OVER (PARTITION BY level, stage ORDER BY start_ns, span_id) - 1 AS place
    FROM query_table(targets)
), dealt AS MATERIALIZED (
    SELECT level, stage, if(least(s.n, t.n) > 32, least(s.n, t.n), 1) AS lanes, if(lanes > 1, s.end_ns, NULL) AS stage_end_ns
    FROM (SELECT level, stage, count(*) AS n, max(end_ns) AS end_ns FROM source GROUP BY ALL) s
    JOIN (SELECT level, stage, count(*) AS n FROM target GROUP BY ALL) t USING (level, stage)
)
SELECT t.id AS target, s.id AS source, level, stage_end_ns
FROM (SELECT id, level, stage, place % lanes AS lane, stage_end_ns FROM target JOIN dealt USING (level, stage)) t
JOIN (SELECT id, level, stage, place % lanes AS lane FROM source JOIN dealt USING (level, stage)) s USING (level, stage, lane);

-- With nothing stated, an activation comes from the stage before its own, at the nearest level that has one.
CREATE OR REPLACE TEMP TABLE handed_by AS
WITH RECURSIVE nearest AS MATERIALIZED (
    SELECT id, arg_min(level, distance) AS level, arg_min(stage, distance) - 1 AS stage, start_ns, span_id
    FROM stage_member
    ANTI JOIN stated_handoff ON target = id
    WHERE stage > 1
    GROUP BY id, start_ns, span_id
), inferred AS MATERIALIZED (
    FROM stage_pairs('nearest', 'stage_member')
), gave_up_control AS (
    -- These hand nothing to the next stage: they passed control on within their own, or failed and ran again in it.
    SELECT a.level, a.id AS source
    FROM (SELECT source, target FROM inferred UNION ALL SELECT source, target FROM stated_handoff WHERE kind = 'transfer') e
    JOIN stage_member a ON a.id = e.source
    JOIN stage_member b ON b.id = e.target
    -- Not a condition to join by, or a stage might first be paired with itself.
    WHERE (b.level = a.level AND b.stage = a.stage) IS TRUE
    UNION ALL
    SELECT level, id
    FROM stage_member
    WINDOW namesakes AS (PARTITION BY level, stage, name ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
    QUALIFY failed AND max(start_ns) OVER namesakes >= end_ns
), in_control AS (
    FROM stage_member m ANTI JOIN gave_up_control g ON g.level = m.level AND g.source = m.id
), known AS MATERIALIZED (
    FROM handed_by ANTI JOIN nearest ON id = target
), inner_transfer AS MATERIALIZED (
    SELECT e.source, e.target, r.start_ns
    FROM (SELECT source, target FROM known WHERE kind = 'transfer' UNION ALL SELECT source, target FROM inferred) e
    JOIN activation r ON r.id = e.target
    WHERE r.asker = e.source OR r.id IN (SELECT id FROM handed_on)
), successor AS (
    -- After a transfer to an activation nested inside it, that one holds control, and hands to the next stage.
    SELECT source, target AS next_holder, start_ns FROM inner_transfer
    SEMI JOIN inferred USING (source)
    WHERE source NOT IN (SELECT id FROM handed_on)
    UNION
    SELECT s.source, e.target, e.start_ns FROM successor s JOIN inner_transfer e ON e.source = s.next_holder
)
FROM known
UNION ALL
SELECT target, coalesce(next_holder, source), 'transfer', stage_end_ns
FROM stage_pairs('nearest', 'in_control')
LEFT JOIN (SELECT source, arg_max(next_holder, (start_ns, next_holder)) AS next_holder FROM successor GROUP BY source) USING (source);

DROP TABLE stage_member;
-- END IF
