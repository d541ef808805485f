-- What do the calls add to the counters? One row per trace and series. `counts` is named as in model/counters.py,
-- and its cost is NULL where no call's is known.
SELECT trace_id,
       [caller, agent, coalesce(tier, 'unknown'), coalesce(request_model, response_model, 'unknown'), class] AS series,
       {
           calls: sum(calls), calls_without_usage: sum(calls_without_usage),
           calls_without_cost: sum(if(cost_usd IS NULL, calls, 0)),
           cost_usd: (sum(cost_usd) FILTER (calls > 0 OR cost_usd > 0))::DOUBLE,
           input_tokens: coalesce(sum(input_tokens), 0), output_tokens: coalesce(sum(output_tokens), 0),
           cache_read_tokens: sum(cache_read_tokens), cache_write_tokens: sum(cache_write_tokens),
           retries: sum(failed_attempts)
       } AS counts
FROM (
    SELECT c.*, tier_name(c.tier_rank) AS tier, r.trace_id, r.class, f.request_model, f.response_model,
           coalesce(own.caller, '(unattributed)') AS caller, coalesce(own.agent, '(unattributed)') AS agent
    FROM charge c
    JOIN attempt_fact f USING (id)
    JOIN out_request r ON r.request_key = c.request
    LEFT JOIN run_label own ON own.id = c.run
)
GROUP BY trace_id, series
