-- One row per call with a prompt, in order of time, with the sizes of the pieces that bear on its cache.
WITH added AS (
    SELECT thread_key, turn,
           sum(tokens) FILTER (kind = 'tool_schema') AS tools, sum(tokens) FILTER (kind = 'system') AS system,
           sum(tokens) FILTER (kind = 'unknown' AND turn = 1) AS unknown,
           sum(tokens) FILTER (kind = 'hosted' AND count IS NULL) AS hosted
    FROM pieces SEMI JOIN recent_request USING (request_key)
    GROUP BY ALL
)
SELECT c.request_key, c.ordinal, c.agent, c.thread_key, c.turn, c.start_ns,
       -- A response that is not streamed is taken to begin within five seconds.
       least(c.end_ns, c.start_ns + (least(coalesce(c.first_chunk_s, 5), 1e6) * 1e9)::BIGINT) AS ready_ns,
       c.provider, c.model, coalesce(c.response_model, c.request_model) AS model_name,
       c.service_tier IS NOT DISTINCT FROM 'batch' AS is_batch,
       c.input_tokens, c.cache_read_tokens, c.cache_write_tokens, c.has_cache_counts AS reports_cache,
       coalesce(c.cache_write_1h_tokens, 0) > 0 AS writes_for_an_hour,
       c.layout, c.prefix_checksum, coalesce(c.tools_chars, 0) AS tools_chars, coalesce(c.system_chars, 0) AS system_chars,
       c.messages_chars IS NOT NULL AS is_whole,
       coalesce(sum(a.tools) OVER so_far, 0)::BIGINT AS tools_tokens,
       coalesce(sum(a.system) OVER so_far, 0)::BIGINT AS system_tokens,
       coalesce(sum(a.unknown) OVER so_far, 0)::BIGINT AS unknown_tokens,
       coalesce(sum(a.hosted) OVER so_far, 0)::BIGINT AS hosted_tokens
FROM calls c
SEMI JOIN recent_request USING (request_key)
LEFT JOIN added a USING (thread_key, turn)
WHERE c.thread_key IS NOT NULL AND c.operation = 'chat'
WINDOW so_far AS (PARTITION BY c.thread_key ORDER BY c.turn)
ORDER BY c.start_ns, c.turn, c.ordinal
