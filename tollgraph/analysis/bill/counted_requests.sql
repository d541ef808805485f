-- What do the requests add to the counters? One row per request, the earliest first.
--   codes        its violations, among which are the caps that it reached
--   has_repeats  as `repeated` in profiles/rollups.sql
WITH repeated AS (
    SELECT request
    FROM (SELECT id, turn, thread, unnest(pieces, recursive := true) FROM call_pieces JOIN reading USING (id))
    JOIN judged_call USING (id)
    WHERE kind = 'tool_result' AND turn > 1 AND key IS NOT NULL
    GROUP BY request, thread, key
    HAVING count(*) >= {min_repeats}
), violated AS (
    SELECT request_key, flatten(list(violations)) AS codes FROM out_handoff WHERE violations IS NOT NULL GROUP BY request_key
)
SELECT trace_id, coalesce(codes, []) AS codes, class, coalesce(cost_usd, 0)::DOUBLE AS cost_usd,
       NOT incomplete AND unpriced_calls + calls_without_usage = 0 AS is_whole,
       request_key IN (FROM repeated) AS has_repeats
FROM out_request
LEFT JOIN violated USING (request_key)
-- A loose piece beside a marked request is a part of it whose parent has yet to come.
QUALIFY is_marked OR NOT incomplete OR NOT bool_or(is_marked) OVER (PARTITION BY trace_id)
ORDER BY start_ns
