-- What the rows of `change` that alter the graph do to each call. `weight` is the share of it that is still made,
-- and `lost_tokens` is how much less its run is handed.
CREATE OR REPLACE TEMP TABLE fate AS
WITH RECURSIVE edit AS MATERIALIZED (
    SELECT kind, caller, agent, TRY_CAST(amount AS DOUBLE) AS amount, model FROM change
), cut AS MATERIALIZED (
    SELECT r.run_key, r.parent_key, r.kind, r.sources,
           if(cap.amount IS NULL OR r.place IS NULL OR r.fan_out <= cap.amount, 1,
              least(greatest(cap.amount - r.place + 1, 0), 1))::DOUBLE AS branch,
           (r.agent NOT IN (SELECT agent FROM edit WHERE kind = 'drop'))::DOUBLE AS own
    FROM base_run r
    LEFT JOIN (FROM edit WHERE kind = 'cap_fan_out') cap ON cap.agent = r.caller
), walk AS (
    -- A run takes its delegates with it. A branch that is cut also takes the transfers down to its join.
    SELECT run_key, 1::DOUBLE AS outer_share, branch, own FROM cut WHERE parent_key IS NULL
    UNION ALL
    SELECT c.run_key, if(c.kind = 'delegate', p.outer_share * p.branch * p.own, p.outer_share),
           c.branch * if(c.kind = 'delegate' OR (c.sources > 1 AND c.kind <> 'return'), 1, p.branch), c.own
    FROM walk p
    JOIN cut c ON c.parent_key = p.run_key
), claim AS (
    -- The share of a call that each edge with a claim on it leaves. A call that asks for a run goes with that run.
    SELECT c.request_key, c.ordinal, c.asks,
           min((1 - coalesce(removal.amount, 0)) * if(c.asks IS NULL, 1, coalesce(origin.own, 1))) AS kept
    FROM (SELECT request_key, ordinal, unnest(claims, recursive := true) FROM base_call) c
    LEFT JOIN base_run r USING (run_key)
    LEFT JOIN walk origin USING (run_key)
    LEFT JOIN edit removal ON removal.kind = c.cause AND removal.caller = coalesce(r.caller, '(unattributed)')
        AND removal.agent = coalesce(r.agent, '(unattributed)')
    GROUP BY c.request_key, c.ordinal, c.asks, c.cause, r.caller, r.agent
), claimed AS (
    -- One that asks for several is still made while any of them is.
    SELECT request_key, ordinal, product(kept) AS kept
    FROM (SELECT request_key, ordinal, if(asks IS NULL, product(kept), max(kept)) AS kept FROM claim GROUP BY request_key, ordinal, asks)
    GROUP BY ALL
), weighed AS MATERIALIZED (
    SELECT c.*,
           coalesce(w.outer_share * w.branch * w.own, (c.agent NOT IN (SELECT agent FROM edit WHERE kind = 'drop'))::INT)
           * coalesce(claimed.kept, 1) AS weight
    FROM base_call c
    LEFT JOIN walk w USING (run_key)
    LEFT JOIN claimed USING (request_key, ordinal)
), thinned AS (
    -- A run that follows removed ones inherits less, in proportion to the output that is no longer written.
    SELECT r.run_key AS whole_key,
           ratio(sum(c.output_tokens * (1 - c.weight)), sum(c.output_tokens)) AS lost_share,
           sum(c.output_tokens * (1 - c.weight)) AS lost_tokens
    FROM base_run r
    JOIN weighed c ON c.request_key = r.request_key AND c.end_ns <= r.start_ns
    WHERE r.kind <> 'return' AND r.run_key IN (
        SELECT later.run_key
        FROM (SELECT * FROM base_run JOIN cut USING (run_key) WHERE branch * own < 1) gone
        JOIN base_run later ON later.request_key = gone.request_key AND later.start_ns >= gone.end_ns
        WHERE later.caller_run_key IN (gone.caller_run_key, gone.run_key) OR later.sources > 1
    )
    GROUP BY r.run_key
), capped AS (
    SELECT h.run_key, min(e.amount) AS amount
    FROM base_handoff h
    JOIN edit e ON e.kind = 'cap_payload' AND e.caller = h.caller AND e.agent = h.callee
    GROUP BY ALL
)
SELECT c.*, moved.model AS new_model, moved.amount AS volume,
       c.input_tokens - round(greatest(c.input_tokens - if(c.operation = 'chat', greatest(
           least(c.payload_tokens * t.lost_share, t.lost_tokens),
           r.first_input_tokens - cap.amount, 0
       ), 0), if(cap.amount IS NULL, 0, least(c.input_tokens, cap.amount))))::BIGINT AS lost_tokens
FROM weighed c
LEFT JOIN base_run r ON r.run_key = c.whole_key
LEFT JOIN (FROM thinned WHERE lost_share > 0) t ON t.whole_key = c.whole_key
LEFT JOIN capped cap ON cap.run_key = c.whole_key
LEFT JOIN (FROM edit WHERE kind = 'move') moved ON moved.agent = if(c.operation = 'chat' AND NOT c.escalated, c.agent, NULL);

SELECT request_key, ordinal, weight > 0, coalesce(lost_tokens, 0), new_model
FROM fate
WHERE weight = 0 OR lost_tokens > 0 OR new_model IS NOT NULL
