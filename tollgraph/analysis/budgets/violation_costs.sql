-- What did violations cost? One row per edge and code, and one per edge, with a NULL code, for all of them.
--   cost_usd    the violating handoffs' own calls
--   loops       loops between the same two agents, from each request's first violation on
--   loops_usd   what the bill puts down to those loops, and to retries there
WITH broken AS (
    SELECT *, unnest(list_append(codes, NULL)) AS code FROM contracted WHERE len(codes) > 0
), first AS MATERIALIZED (
    SELECT caller, callee, code, request_key, request_id, min(start_ns) AS start_ns, count(*) AS handoffs,
           sum(cost_usd) FILTER (calls > 0) AS cost_usd, sum(calls) AS calls,
           sum(unpriced_calls + calls_without_usage) AS unknown
    FROM broken
    GROUP BY ALL
), caused AS (
    SELECT request_key, cause_key AS run_key, sum(cost_usd) AS cost_usd, sum(calls) AS calls,
           sum(unpriced_calls + calls_without_usage) AS unknown
    FROM calls
    SEMI JOIN first USING (request_key)
    WHERE cause IN ('loops', 'retries')
    GROUP BY ALL
), followed AS (
    SELECT f.caller, f.callee, f.code, f.request_key, count(h.loop) AS loops, sum(c.cost_usd) AS loops_usd,
           sum(c.calls) AS loop_calls, sum(c.unknown) AS loop_unknown
    FROM first f
    JOIN handoffs h USING (request_key)
    LEFT JOIN caused c ON c.request_key = h.request_key AND c.run_key = if(h.owns, h.run_key, NULL)
    WHERE h.start_ns >= f.start_ns AND [h.caller, h.callee] IN ([f.caller, f.callee], [f.callee, f.caller])
    GROUP BY ALL
)
SELECT f.caller, f.callee, f.code, sum(handoffs) AS handoffs, count(*) AS requests,
       known_usd(sum(cost_usd), sum(calls)) AS cost_usd, coalesce(sum(loops), 0) AS loops,
       known_usd(sum(loops_usd), coalesce(sum(loop_calls), 0)) AS loops_usd,
       sum(unknown + coalesce(loop_unknown, 0)) > 0 AS is_floor,
       max((coalesce(a.loops_usd, 0), coalesce(f.cost_usd, 0), request_id))[3] AS request
FROM first f
LEFT JOIN followed a
  ON (a.request_key, a.caller, a.callee) = (f.request_key, f.caller, f.callee) AND a.code IS NOT DISTINCT FROM f.code
GROUP BY f.caller, f.callee, f.code
ORDER BY sum(handoffs) DESC, f.code
