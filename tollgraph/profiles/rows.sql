-- The full rows, worked out from the narrow ones that build/17_cached_rows.sql wrote to the `stored_*` files.
-- No filter applies to them.

-- Stands for a run or a thread, across requests and buckets.
CREATE MACRO key_of(request_key, ordinal) AS xor(hash(request_key), ordinal::UBIGINT);

CREATE {table_if_small} every_request AS SELECT *, start_ns AS request_start_ns FROM stored_requests;

CREATE VIEW request_ids AS
SELECT request_key, any_value(trace_id) AS trace_id, any_value(request_id) AS request_id FROM every_request GROUP BY request_key;

CREATE VIEW widened_call AS
SELECT * EXCLUDE (usd_over_guess), usd(usd_over_guess + coalesce(call_usd(
           price_source = 'biller', billed_usd, fresh_usd + cached_usd + output_usd + fee_usd, reported_cost_usd
       ), 0)) AS cost_usd
FROM (
    SELECT * EXCLUDE (
               run, whole, thread, cause_run, offset_ns, duration_ns, input_rate, cache_write_rate, cache_read_rate, output_rate
           ) REPLACE (
               coalesce(fresh_usd, guessed_usd(
                   (input_tokens - cache_read_tokens - cache_write_tokens) * input_rate + cache_write_tokens * cache_write_rate,
                   billed_ratio
               )) AS fresh_usd,
               coalesce(cached_usd, guessed_usd(cache_read_tokens * cache_read_rate, billed_ratio)) AS cached_usd,
               coalesce(output_usd, guessed_usd(output_tokens * output_rate, billed_ratio)) AS output_usd,
               [{cause: claim.cause, run_key: key_of(request_key, claim.run), asks: claim.asks} FOR claim IN claims] AS claims
           ),
           key_of(request_key, run) AS run_key, key_of(request_key, whole) AS whole_key,
           key_of(request_key, thread) AS thread_key, key_of(request_key, cause_run) AS cause_key,
           request_start_ns + offset_ns AS start_ns, request_start_ns + offset_ns + duration_ns AS end_ns,
           tier_name(tier_rank) AS tier, operation = 'chat' AND NOT failed AS writes,
           price_key(provider, request_model, response_model, service_tier, speed, region := region) AS price_key
    FROM stored_calls
);

--   is_itemised  whether the cost is known for input and output apart. One that a span carried is not.
--   written_usd  what the output cost. If that is not itemised, it gets its share by tokens.
CREATE {table_if_small} charged_call AS
SELECT *, fresh_usd IS NOT NULL AS is_itemised, layout IS NOT NULL AS has_layout,
       coalesce(output_usd, cost_usd::DOUBLE * ratio(output_tokens, input_tokens + output_tokens), 0) AS written_usd
FROM charged('widened_call')
LEFT JOIN request_ids USING (request_key);

CREATE VIEW every_call AS SELECT * EXCLUDE (pieces, growth, reads, fresh_rate, cached_rate) FROM charged_call;

-- One row per piece of a prompt. `tokens` is its size, and `reads` counts the calls that paid for it.
CREATE {table_if_small} every_piece AS
WITH listed AS (
    SELECT *, unnest(pieces) AS piece,
           input_tokens + unnest(list_prepend(-coalesce(growth, input_tokens), [p.end_offset FOR p IN pieces[:-2]])) AS start_token
    FROM (
        SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent, thread_key, turn, reads, pieces, growth,
               input_tokens, cache_read_tokens, fresh_rate, cached_rate,
               if(len(tool_sizes) = len(tool_names) AND list_sum(tool_sizes) > 0, tool_names, NULL) AS names,
               if(names IS NULL, NULL, tool_sizes) AS sizes,
               -- Only so many tools are recorded by name. The list's brackets and commas belong to none.
               (tools_chars - list_sum(sizes) - len(sizes) - 1)::BIGINT AS unlisted_chars
        FROM charged_call
        WHERE pieces IS NOT NULL
    )
)
SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent, thread_key, turn, reads,
       piece.kind, piece.name, piece.count, piece.key, input_tokens + piece.end_offset AS end_token,
       end_token - start_token AS tokens,
       usd(piece.usd_over_guess + guessed_piece_usd(reads, start_token, end_token, cache_read_tokens, fresh_rate, cached_rate))
           AS cost_usd,
       if(piece.kind = 'tool_schema', if(unlisted_chars > 0, list_append(names, '(other)'), names), NULL) AS tool_names,
       if(piece.kind = 'tool_schema', if(unlisted_chars > 0, list_append(sizes, unlisted_chars), sizes), NULL) AS tool_sizes
FROM listed;

-- Each with the figures of the calls that it owns. Calls in no run are owned by a row with no ordinal.
CREATE {table_if_small} every_handoff AS
WITH owned AS (
    SELECT request_key AS owner_request, request_start_ns AS owner_start_ns, coalesce(run_key, 0) AS owner, {call_sums}
    FROM charged_call
    GROUP BY ALL
), widened AS (
    SELECT * EXCLUDE (source, parent, whole, caller_run, offset_ns, duration_ns, around_ns, tier_rank, caller_tier_rank),
           key_of(request_key, ordinal) AS run_key, key_of(request_key, source) AS source_key,
           key_of(request_key, parent) AS parent_key, key_of(request_key, whole) AS whole_key,
           key_of(request_key, caller_run) AS caller_run_key, request_start_ns + offset_ns AS start_ns,
           start_ns + duration_ns AS end_ns, duration_ns + around_ns AS handoff_ns, tier_name(tier_rank) AS tier,
           tier_name(caller_tier_rank) AS caller_tier, if(owns, coalesce(run_key, 0), NULL) AS owns_run
    FROM stored_handoffs
    LEFT JOIN request_ids USING (request_key)
)
SELECT widened.* EXCLUDE (owns_run), owned.payload_is_bound, coalesce(COLUMNS('{counts}'), 0),
       usd(known_usd(COLUMNS('{money}'), coalesce(owned.calls + owned.unpriced_calls, 0)))
FROM widened
LEFT JOIN owned ON owner_request = request_key AND owner_start_ns = request_start_ns AND owner = owns_run;

CREATE {table_if_small} every_tool_use AS
SELECT * EXCLUDE (run, whole, offset_ns, duration_ns), key_of(request_key, run) AS run_key,
       key_of(request_key, whole) AS whole_key, request_start_ns + offset_ns AS start_ns, start_ns + duration_ns AS end_ns
FROM stored_tool_uses;

CREATE VIEW every_delivery AS FROM stored_deliveries LEFT JOIN request_ids USING (request_key);

-- What did each dollar pay for? The rows of any request add up to its cost. A list of schemas is still one row.
--   tokens        counts every reading, and `added_tokens` only the first
--   count         how many messages, results or answers the row stands for
CREATE VIEW every_content_part AS
SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent, kind, name, tool_names, tool_sizes,
       (tokens * reads)::DOUBLE AS tokens, tokens AS added_tokens, coalesce(count, 1) AS count, cost_usd::DOUBLE AS cost_usd
FROM every_piece
UNION ALL BY NAME
SELECT *, tokens AS added_tokens, 1 AS count
FROM (
    SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent,
           unnest(['reasoning', 'output', 'unknown']) AS kind,
           unnest([reasoning_tokens, output_tokens - reasoning_tokens, 0]) AS tokens,
           unnest([paid_output_usd * reasoning_share, paid_output_usd * (1 - reasoning_share), unitemised_usd]) AS cost_usd
    FROM (
        SELECT *, coalesce(ratio(reasoning_tokens, output_tokens), 0) AS reasoning_share,
               if(cost_usd IS NULL, NULL, output_usd) AS paid_output_usd,
               cost_usd::DOUBLE - coalesce(fresh_usd + cached_usd + output_usd + fee_usd, 0) AS unitemised_usd
        FROM charged_call
    )
)
WHERE tokens > 0 OR cost_usd > 1e-9
UNION ALL BY NAME
SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent, 'fee' AS kind, fee.key AS name, 0 AS tokens,
       fee.value AS cost_usd
FROM (SELECT *, unnest(map_entries(fees)) AS fee FROM charged_call WHERE fee_usd > 0 AND cost_usd IS NOT NULL);

-- What was billed other than tokens? One row per call and fee. A call's rows add up to its `fee_usd`.
CREATE VIEW every_fee AS
SELECT request_key, request_id, {labels}, request_start_ns, run_key, agent, model, price_key, fee.key AS name,
       if(fee.key = 'requests', 1, rare_units[fee.key]) AS quantity, fee.value AS cost_usd
FROM (SELECT *, unnest(map_entries(fees)) AS fee FROM charged_call WHERE fee_usd > 0 AND cost_usd IS NOT NULL);
