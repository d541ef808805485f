-- How does text move between agents? Run at report time, over the filtered views.

-- A row for each call of the requests in which every call was measured together. In any other request, the output of
-- a call that was missed would be counted as "other".
CREATE TEMP TABLE measured_call AS
WITH parsed AS MATERIALIZED (
    SELECT request_key, request_id, request_start_ns, trace_id, ordinal, run_key, whole_key, agent, start_ns, end_ns,
           escalated, input_tokens, output_tokens, cache_read_tokens, cost_usd, fresh_usd, cached_usd, output_usd,
           unnest(from_json(coalesce(composition, '{}'), '{
               "id": "UBIGINT", "group": "UBIGINT", "chars": "UINTEGER", "sees": "DOUBLE", "repeats": "DOUBLE",
               "shares": {"request": "DOUBLE", "tools": "DOUBLE", "fixed": "DOUBLE", "other": "DOUBLE"},
               "reads": [{"id": "UBIGINT", "share": "DOUBLE", "kept": "DOUBLE", "cut": "BOOLEAN"}]
           }'))
    FROM calls
    WHERE operation = 'chat' AND NOT failed AND NOT incomplete
      AND request_key IN (SELECT request_key FROM calls WHERE composition IS NOT NULL)
), whole AS (
    SELECT request_key
    FROM parsed
    GROUP BY request_key
    HAVING count(DISTINCT "group") = 1 AND count(DISTINCT id) = count(*) AND count(*) = count(*) FILTER (
        chars IS NOT NULL AND shares.request + shares.tools + shares.fixed + shares.other BETWEEN 0 AND 1.001
    )
)
-- A cache covers the start of a prompt, so the messages take the fresh tokens first.
SELECT * EXCLUDE (fresh_usd, cached_usd), input_tokens * (1 - shares.fixed) AS message_tokens,
       least(message_tokens, input_tokens - cache_read_tokens) AS fresh_tokens,
       if(fresh_usd IS NULL, NULL, coalesce(ratio(
           fresh_tokens * coalesce(ratio(fresh_usd, input_tokens - cache_read_tokens), 0)
           + (message_tokens - fresh_tokens) * coalesce(ratio(cached_usd, cache_read_tokens), 0), message_tokens
       ), 0)) AS usd_per_token
FROM parsed
SEMI JOIN whole USING (request_key);

-- One row for each earlier output in each prompt.
CREATE TEMP TABLE output_read AS
SELECT r.request_key, r.request_id, r.id AS reader_id, r.run_key, r.whole_key, r.agent AS reader,
       s.id AS source_id, s.agent AS source, s.chars, r.read.share AS share, r.read.kept AS kept,
       coalesce(r.read.cut, false) AS cut, r.read.share * r.input_tokens AS tokens, tokens * r.usd_per_token AS usd
FROM (SELECT *, unnest(reads) AS read FROM measured_call) r
JOIN measured_call s ON s.request_key = r.request_key AND s.id = r.read.id
WHERE r.read.share BETWEEN 0 AND 1 AND r.read.kept BETWEEN 0 AND 1;

-- How much of each agent's work was measured, for scaling up to all of it.
CREATE TEMP TABLE measured_part AS
SELECT agent, seen.input_tokens, ratio(seen.input_tokens, every.input_tokens) AS input_share,
       ratio(seen.calls, every.calls) AS call_share
FROM (SELECT agent, sum(input_tokens) AS input_tokens, count(*) AS calls FROM measured_call GROUP BY agent) seen
JOIN (
    SELECT agent, sum(input_tokens) AS input_tokens, count(*) AS calls
    FROM calls
    WHERE operation = 'chat' AND NOT failed
    GROUP BY agent
) every USING (agent);

-- A row for each agent and each other agent whose output it reads.
CREATE TEMP VIEW travelling_state AS
SELECT reader, source, sum(r.tokens) / s.input_share AS tokens,
       if(count(usd) = count(*), sum(usd) / s.input_share, NULL) AS cost_usd,
       sum(r.tokens) / s.input_tokens AS input_share, s.input_share AS measured_share,
       count(DISTINCT request_key) AS requests, max((r.tokens, request_id))[2] AS example_request
FROM output_read r
JOIN measured_part s ON s.agent = r.reader
WHERE reader <> source AND r.tokens > 0
GROUP BY reader, source, s.input_share, s.input_tokens;

-- Each run's first prompt, as shares by origin.
CREATE TEMP TABLE first_prompt AS
WITH first AS (
    SELECT DISTINCT ON (run_key) run_key, request_key, id, shares FROM measured_call ORDER BY run_key, start_ns, ordinal
), outputs AS (
    SELECT request_key, reader_id AS id, sum(share) FILTER (reader <> source) AS upstream,
           sum(share) FILTER (reader = source) AS own
    FROM output_read
    GROUP BY ALL
)
SELECT run_key, unnest(shares), coalesce(upstream, 0) AS upstream, coalesce(own, 0) AS own
FROM first
LEFT JOIN outputs USING (request_key, id);

-- For each handoff, the most that one of the callee's prompts held of the caller's last output.
CREATE TEMP VIEW handoff_loss AS
WITH best AS MATERIALIZED (
    SELECT request_key, request_id, run_key, source_id, source, reader, chars,
           max(kept) AS kept, arg_max(cut, (kept, cut)) AS cut
    FROM output_read
    WHERE reader <> source
    GROUP BY ALL
), handed AS (
    SELECT h.request_key, h.request_id, h.caller, h.callee, true AS is_edge, s.chars,
           coalesce(b.kept, 0) AS kept, coalesce(b.cut, false) AS cut
    FROM (FROM handoffs WHERE run_key IN (SELECT run_key FROM measured_call) AND caller <> callee) h
    ASOF JOIN (
        SELECT whole_key, end_ns, unnest(arg_max({id: id, chars: chars}, ordinal))
        FROM measured_call
        WHERE chars > 0
        GROUP BY whole_key, end_ns
    ) s ON s.whole_key = h.caller_run_key AND s.end_ns <= h.start_ns + 2_000_000  -- Some exports round times.
    LEFT JOIN best b ON b.run_key = h.run_key AND b.source_id = s.id
    -- A short output that does not arrive may be a routing decision, which was never meant to.
    WHERE b.kept > 0 OR s.chars >= 160
), passed AS (
    FROM handed
    UNION ALL BY NAME
    SELECT request_key, request_id, source AS caller, reader AS callee, false AS is_edge, chars, kept, cut
    FROM best
    ANTI JOIN handed ON handed.caller = source AND handed.callee = reader
)
SELECT caller, callee, is_edge, ratio(sum(kept * chars), sum(chars)) AS survival,
       count(DISTINCT request_key) AS requests_seen, count(DISTINCT request_key) FILTER (cut) AS requests_truncated,
       max((cut, chars * (1 - kept), request_id))[3] AS example_request
FROM passed
GROUP BY ALL
HAVING is_edge OR requests_truncated > 0;

-- A row for each agent: its runs, by how much of the user's request they read.
CREATE TEMP VIEW request_view AS
WITH run AS (
    SELECT agent, whole_key, max(sees) AS sees FROM measured_call WHERE whole_key IS NOT NULL GROUP BY ALL
), informed AS (
    SELECT DISTINCT whole_key, true AS reads_upstream FROM output_read WHERE reader <> source AND share > 0
)
SELECT agent, count(*) AS runs, count(*) FILTER (sees >= 0.8) AS whole,
       count(*) FILTER (sees > 0 AND sees < 0.8) AS part, count(*) FILTER (sees = 0 AND reads_upstream) AS summary_only
FROM run
LEFT JOIN informed USING (whole_key)
WHERE sees IS NOT NULL
GROUP BY agent;

-- Escalated calls, and the first call of each run that was declared an escalation.
CREATE TEMP VIEW escalation_repeat AS
SELECT agent, count(*) AS escalations, avg(repeats) AS repeated_share, count(*) FILTER (repeats >= 0.8) AS unchanged,
       max((repeats, request_id))[2] AS example_request
FROM (
    FROM measured_call
    QUALIFY escalated OR (
        run_key IN (SELECT run_key FROM runs WHERE purpose = 'escalation')
        AND row_number() OVER (PARTITION BY run_key ORDER BY start_ns, ordinal) = 1
    )
)
WHERE repeats BETWEEN 0 AND 1
GROUP BY agent;
