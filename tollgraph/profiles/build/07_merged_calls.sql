-- Which spans describe the same model request? It must count once. One row of `merged` is one such request.
-- Example: LangChain's span holds the OpenAI SDK's span, and both report 100 tokens. That is one attempt of 100.

-- The traces in which that may be so.
CREATE TEMP VIEW suspect_trace AS
SELECT trace FROM ancestry WHERE (is_call OR has_usage) AND coalesce(model, own_model) IS NOT NULL
UNION ALL
SELECT trace FROM anchor GROUP BY trace HAVING min(scope) <> max(scope) OR count(DISTINCT response_key) < count(response_key);

-- IF EXISTS (FROM suspect_trace)
CREATE TEMP MACRO same_model(a, b) AS
    starts_with(split_part(lower(a), '/', -1), split_part(lower(b), '/', -1))
    OR starts_with(split_part(lower(b), '/', -1), split_part(lower(a), '/', -1));

-- Anchors that share a response id, and do not disagree on output. `leader` stands for them all.
-- Some servers give many answers one id. So the anchors must also agree on model and input, as a later poll does with
-- its call, or else be what different instrumentations saw at the same time.
CREATE TEMP TABLE same_response AS
WITH shared AS MATERIALIZED (
    -- A span without usage agrees with the others, if they agree with each other.
    SELECT id, trace, response_key, scope, span_id, start_ns, end_ns, coalesce(response_model, request_model) AS model,
           (output_tokens IS NULL, failed, NOT own, scope, span_id) AS preference,
           coalesce(input_tokens, if(min(input_tokens) OVER same_id = max(input_tokens) OVER same_id,
                                     max(input_tokens) OVER same_id, NULL)) AS input,
           coalesce(output_tokens, max(output_tokens) OVER same_id) AS output
    FROM anchor
    SEMI JOIN (SELECT trace, response_key FROM anchor GROUP BY ALL HAVING count(*) > 1) USING (trace, response_key)
    JOIN (SELECT id, request_model, response_model FROM fact) USING (id)
    WINDOW same_id AS (PARTITION BY trace, response_key)
), agreeing AS MATERIALIZED (
    SELECT *, if(same_model(model, first(model) OVER alike) IS NOT FALSE, first(id) OVER alike, id) AS leader
    FROM shared
    WINDOW alike AS (PARTITION BY trace, response_key, output, input ORDER BY preference)
), leading_anchor AS (
    SELECT *, (trace, response_key, output) AS among FROM agreeing WHERE id = leader
), in_turn AS (
    SELECT *, row_number() OVER (PARTITION BY among, wave, scope ORDER BY end_ns, span_id) AS turn
    FROM in_waves('leading_anchor', touching := true)
), simultaneous AS (
    SELECT id AS leader, first(id) OVER (PARTITION BY among, wave, turn ORDER BY preference) AS final_leader FROM in_turn
)
SELECT id, coalesce(final_leader, leader) AS leader
FROM agreeing
LEFT JOIN simultaneous USING (leader)
WHERE id <> coalesce(final_leader, agreeing.leader);

-- Anchors from different instrumentations with the same model and usage, one inside the other in time. Each
-- has one partner per instrumentation, the nearest in order of end, so three equal votes described twice stay three.
CREATE TEMP TABLE same_usage AS
WITH mixed AS (
    SELECT *, hash(trace, input_tokens, output_tokens, failed) AS usage
    FROM anchor
    JOIN (SELECT id, request_model, response_model FROM fact) USING (id)
    ANTI JOIN same_response USING (id)
    WHERE trace IN (SELECT trace FROM anchor GROUP BY trace HAVING min(scope) <> max(scope))
), alike AS (
    SELECT *, usage AS among FROM mixed WHERE usage IN (SELECT usage FROM mixed GROUP BY usage HAVING min(scope) <> max(scope))
), turn AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY usage, wave, scope ORDER BY end_ns, start_ns, span_id) AS turn
    FROM in_waves('alike', touching := true)
), pair AS (
    SELECT i.id, i.scope, i.span_id, o.id AS around, o.scope AS around_scope, o.span_id AS around_span_id,
           o.end_ns - o.start_ns AS around_ns, abs(i.turn - o.turn) AS apart, abs(o.end_ns - i.end_ns) AS gap_ns
    FROM (SELECT *, turn + unnest(range(-3, 4)) AS near FROM turn) i
    JOIN turn o ON o.usage = i.usage AND o.wave = i.wave AND o.turn = i.near
    WHERE (
        o.scope <> i.scope AND (o.end_ns - o.start_ns, o.scope) > (i.end_ns - i.start_ns, i.scope)
        -- Some exports round times to the millisecond.
        AND i.start_ns >= o.start_ns - 2_000_000 AND i.end_ns <= o.end_ns + 2_000_000
        AND (same_model(coalesce(i.response_model, i.request_model), coalesce(o.response_model, o.request_model))
             OR same_model(i.request_model, o.request_model))
    ) IS TRUE
    QUALIFY row_number() OVER (PARTITION BY i.id, o.scope ORDER BY apart, gap_ns, o.span_id) = 1
        AND row_number() OVER (PARTITION BY o.id, i.scope ORDER BY apart, gap_ns, i.span_id) = 1
), outermost AS MATERIALIZED (
    SELECT id, arg_max(around, (around_ns, around_scope)) AS leader FROM pair GROUP BY id
)
SELECT a.id, coalesce(b.leader, a.leader) AS leader FROM outermost a LEFT JOIN outermost b ON b.id = a.leader;

-- For each request with several descriptions, one row for each. `distance` counts the spans up from the anchor.
CREATE TEMP TABLE description_of AS
WITH RECURSIVE led AS NOT MATERIALIZED (
    SELECT a.id, a.model, a.failed, coalesce(u.leader, r.leader, a.id) AS leader
    FROM anchor a
    LEFT JOIN same_response r USING (id)
    LEFT JOIN same_usage u ON u.id = coalesce(r.leader, a.id)
), climb AS (
    SELECT model AS id, leader, failed, 1 AS distance FROM led WHERE model IS NOT NULL
    UNION
    SELECT d.model, c.leader, c.failed, c.distance + 1
    FROM climb c
    JOIN (FROM ancestry WHERE model IS NOT NULL) d USING (id)
    WHERE c.distance < 16
), joined AS (
    SELECT id, leader, 0 AS distance, true AS tells_retries FROM led WHERE id <> leader
    UNION ALL
    -- A wrapper describes the one call inside it. Around several, it describes none.
    SELECT id, arg_min(leader, failed), min(distance), count(DISTINCT leader) = 1
    FROM climb
    ANTI JOIN anchor USING (id)
    GROUP BY id
    HAVING count(DISTINCT leader) FILTER (NOT failed) = 1 OR count(DISTINCT leader) = 1
    UNION ALL
    SELECT d.id, led.leader, 1, true
    FROM description d
    JOIN led ON led.id = d.own_model
    WHERE NOT d.own AND (led.failed OR NOT d.failed)
)
FROM joined
UNION ALL
SELECT DISTINCT leader, leader, 0, true FROM joined;

-- Each fact comes from our own span, else from the innermost that has it.
CREATE OR REPLACE TEMP TABLE merged AS
WITH ranked AS MATERIALIZED (
    SELECT m.leader, m.distance, a.name AS agent_name, a.start_ns AS agent_start_ns, a.own AS agent_is_own,
           d.* REPLACE (if(m.tells_retries, d.retries, NULL) AS retries),
           row_number() OVER (
               PARTITION BY m.leader ORDER BY NOT d.own, m.distance, d.failed, d.end_ns - d.start_ns, d.span_id
           ) AS trust,
           first(a.name) OVER (PARTITION BY m.leader ORDER BY a.start_ns DESC NULLS LAST, a.span_id) AS innermost_agent
    FROM description_of m
    JOIN description d USING (id)
    LEFT JOIN span a ON a.id = d.agent
), home AS (
    -- The agent comes from the description that lies deepest in a run.
    SELECT DISTINCT ON (leader) leader, request, agent, frame
    FROM ranked
    ORDER BY leader, agent_name IS DISTINCT FROM innermost_agent, agent_is_own DESC, agent_start_ns DESC, trust
), facts AS (
    SELECT leader, count(*) AS descriptions,
           bool_and(failed) FILTER (distance = 0) AS failed, bool_and(from_sum) AS from_sum,
           arg_min(COLUMNS(* EXCLUDE (
               leader, distance, agent_name, agent_start_ns, agent_is_own, trust, innermost_agent,
               id, request, agent, frame, failed, from_sum
           )), trust)
    FROM ranked
    GROUP BY leader
)
SELECT leader AS id, * EXCLUDE (leader) FROM facts JOIN home USING (leader);

CREATE OR REPLACE TEMP TABLE attempt AS
SELECT id, request, agent, frame, from_sum FROM anchor ANTI JOIN description_of USING (id)
UNION ALL
SELECT id, request, agent, frame, from_sum FROM merged;

CREATE OR REPLACE TEMP VIEW best_fact AS
FROM fact ANTI JOIN description_of USING (id)
UNION ALL BY NAME
SELECT * EXCLUDE (descriptions, request, agent, frame, from_sum, own, model, own_model) FROM merged;
-- END IF
