-- The pieces that a change can shorten, by thread and in order. `reasoning` is the part of a model's last answer
-- that is its reasoning handed back to it, and `effort` is what that answer was asked for.
SELECT p.thread_key, p.turn, p.kind, p.name, coalesce(p.count, 1) AS count, if(p.turn > 1, p.key, NULL) AS key,
       p.end_token - p.tokens AS start, p.tokens,
       coalesce(least(c.reasoning_tokens, greatest(p.tokens - c.output_tokens + c.reasoning_tokens, 0)), 0) AS reasoning,
       c.effort, p.tool_names, p.tool_sizes
FROM pieces p
SEMI JOIN recent_request USING (request_key)
LEFT JOIN base_call c ON c.thread_key = if(p.kind = 'history', p.thread_key, NULL) AND c.turn = p.turn - 1
WHERE p.kind IN ('tool_schema', 'tool_result') OR (p.kind = 'history' AND p.turn > 1)
ORDER BY p.thread_key, p.end_token
