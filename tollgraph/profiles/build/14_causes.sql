-- Why was each dollar spent? One row of `charge` is one attempt, with its cost split into one column for each cause.
-- A retry, loop or escalation takes a whole call, and is named in `cause`. Any other call is split, by `charged` in
-- macros.sql, from its share and from the sizes of the prompts that it is set against.
-- Example: a request starts with 100 tokens. A run that is one of 2 branches starts with 300, and its second call reads
-- 400. Of those, 100 are context and 200 payload. The rest of that call's cost is half core and half fan-out.

-- Each request's first call, which sets the entry size. Auxiliary agents count only if there is no other.
CREATE TEMP TABLE entry AS
SELECT c.request, c.input_tokens AS entry_tokens, c.cache_read_tokens AS entry_cache_read_tokens,
       c.messages_chars AS entry_message_chars, c.system_chars + c.tools_chars AS entry_head_chars
FROM priced_call c
WHERE c.id IN (
    SELECT coalesce(
        arg_min(c.id, sort_key(c.start_ns, c.span_id)) FILTER (r.id IS NULL),
        arg_min(c.id, sort_key(c.start_ns, c.span_id))
    )
    FROM priced_call c
    LEFT JOIN (SELECT id FROM run_span SEMI JOIN auxiliary USING (agent)) r ON r.id = c.run
    WHERE c.writes AND c.input_tokens IS NOT NULL
    GROUP BY c.request
);

-- Calls that overlap within one run (best of n).
CREATE TEMP TABLE vote AS
WITH answered AS (
    SELECT id, whole_run AS among, start_ns, end_ns, span_id
    FROM priced_call
    WHERE NOT failed AND whole_run IN (SELECT whole_run FROM priced_call GROUP BY whole_run HAVING count(*) > 1)
)
SELECT id, count(*) OVER (PARTITION BY among, wave) AS votes FROM in_waves('answered') QUALIFY votes > 1;

-- `cause_run` is the run at which the call's cause began. `ordinal` numbers a request's calls in order of their start.
CREATE TEMP TABLE judged_call AS
WITH first_in_tool AS (
    -- A tool that calls a model, say to summarise a page, sends none of its agent's history.
    SELECT in_tool, arg_min(input_tokens, sort_key(start_ns, span_id)) AS tokens
    FROM priced_call WHERE writes AND in_tool IS NOT NULL GROUP BY in_tool
), numbered AS (
    SELECT id, (row_number() OVER (PARTITION BY request ORDER BY start_ns, span_id))::INT AS ordinal FROM priced_call
)
SELECT c.* EXCLUDE (span_id, tier, configured_tier, list_output, in_tool), c.tier AS tier_rank, numbered.ordinal,
       c.id IN (SELECT id FROM escalated_call) AS escalated, claimed.cause,
       CASE
           WHEN claimed.cause IS NOT NULL THEN claimed.cause_run
           WHEN l.share = 1 OR vote.votes > l.widest THEN c.run
           ELSE l.fan_from
       END AS cause_run,
       coalesce(l.share, 1) / coalesce(vote.votes, 1) AS share,
       first.input_tokens AS first_tokens, first.messages_chars AS first_message_chars, first.head_chars AS first_head_chars,
       own.tokens AS first_tokens_in_tool, entry.entry_tokens, entry.entry_message_chars, entry.entry_head_chars
FROM priced_call c
JOIN numbered USING (id)
LEFT JOIN inherited l ON l.id = c.run
LEFT JOIN first_call first USING (whole_run)
LEFT JOIN first_in_tool own USING (in_tool)
LEFT JOIN entry ON entry.request = c.request
LEFT JOIN call_claims claimed ON claimed.id = c.id
LEFT JOIN vote ON vote.id = c.id;

CREATE TEMP VIEW charge AS FROM charged('judged_call');

DROP TABLE priced_call;
DROP TABLE vote;
