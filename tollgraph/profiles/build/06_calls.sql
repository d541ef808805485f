-- Which model requests were made? One row of `attempt` is one request, answered or failed.
-- Example: an agent's span reports 300 tokens, and holds two calls of 100 and 200. Those two are the attempts.

DROP TABLE tree_link;

-- Agent spans often carry the sum of their calls' usage. Such a sum stands for a call only if no call lies beneath it.
CREATE TEMP TABLE lone_sum (id UBIGINT);

-- IF EXISTS (FROM ancestry WHERE has_usage AND NOT is_call)
INSERT INTO lone_sum BY NAME
WITH sum AS MATERIALIZED (
    SELECT id, s.trace, s.start_ns, s.end_ns
    FROM span s
    JOIN (
        FROM ancestry
        WHERE has_usage AND NOT is_call
          AND id NOT IN (SELECT summed_in FROM ancestry WHERE (is_call OR has_usage) AND summed_in IS NOT NULL)
    ) USING (id)
), stray AS (
    -- A call that is in no agent, but within the sum's time, may belong to it and have lost its parent span.
    SELECT s.trace, s.start_ns, s.end_ns
    FROM span s
    JOIN (FROM ancestry WHERE is_call AND frame IS NULL AND trace IN (SELECT trace FROM sum)) USING (id)
    WHERE s.input_tokens IS NOT NULL
)
SELECT id FROM sum ANTI JOIN stray ON stray.trace = sum.trace AND stray.start_ns >= sum.start_ns AND stray.end_ns <= sum.end_ns;
-- END IF

CREATE TEMP VIEW describing AS
SELECT id, request, model, own_model, own, if(is_agent, id, agent) AS agent,
       if(is_agent OR is_tool, id, frame) AS frame, NOT is_call AS from_sum
FROM ancestry
WHERE is_call OR id IN (FROM lone_sum);

CREATE TEMP {table_if_small} fact AS
SELECT id, trace, span_id, coalesce(scope, dialect, '') AS scope, start_ns, end_ns, failed AND role IS NOT DISTINCT FROM 'call' AS failed,
       operation, provider, request_model, response_model, response_key, service_tier, speed, region, tier,
       input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens,
       {rare_unit_columns}, other_units, reported_cost_usd, billed_usd, retries, first_chunk_s,
       system_chars, tools_chars, messages_chars, prefix_checksum, tool_names, tool_sizes, layout, composition, violations,
       cache_miss_reason, caveat IS NOT DISTINCT FROM 'placeholder-output' AS output_is_unknown,
       effort, streamed, called_tools, forced_tools, sdk, framework, code_file, code_line, code_function, changes,
       failed_changes
FROM span
WHERE role = 'call' OR input_tokens IS NOT NULL;

CREATE TEMP VIEW description AS FROM fact JOIN describing USING (id);

-- An anchor is the innermost of nested descriptions. Our own span is one even with other tracers' spans inside it.
CREATE TEMP TABLE anchor AS
WITH candidate AS NOT MATERIALIZED (
    FROM description WHERE own OR own_model IS NULL
), wrapper AS (
    SELECT w.id
    FROM fact w
    JOIN (SELECT failed, input_tokens, unnest([model, own_model]) AS id FROM candidate WHERE model IS NOT NULL) c USING (id)
    -- A span that was answered is a call, even if only its failed attempts have spans.
    WHERE NOT (c.failed AND c.input_tokens IS NULL AND NOT w.failed AND w.input_tokens IS NOT NULL)
), around_one AS (
    -- An anchor that lacks a response id or usage borrows it from a span that holds only this call.
    SELECT id AS model, response_key, input_tokens, output_tokens
    FROM fact
    WHERE id IN (SELECT model FROM ancestry WHERE is_call AND model IS NOT NULL GROUP BY model HAVING count(*) = 1)
)
SELECT id, trace, span_id, own, scope, start_ns, end_ns, model, failed, request, agent, frame, from_sum,
       coalesce(c.response_key, o.response_key) AS response_key,
       coalesce(c.input_tokens, o.input_tokens) AS input_tokens,
       coalesce(c.output_tokens, o.output_tokens) AS output_tokens
FROM candidate c
ANTI JOIN wrapper USING (id)
LEFT JOIN around_one o USING (model);

CREATE TEMP TABLE attempt AS SELECT id, request, agent, frame, from_sum FROM anchor;

-- The next step changes these two, and `attempt`, if several spans describe one request.
CREATE TEMP VIEW best_fact AS FROM fact;
CREATE TEMP TABLE merged (start_ns BIGINT, descriptions BIGINT);
