-- Which runs of experiments does the store have? One row per run, and one per judging of a run that called a model.
--   finished  it needs no repeating: it is whole, and was not refused outright by the provider
SELECT request_id, variant, task, class, score, step_scores, calls, unpriced_calls, calls_without_usage,
       NOT incomplete AND NOT (calls = 0 AND failed_attempts > 0) AS finished,
       coalesce(cost_usd, 0)::DOUBLE AS cost_usd, (end_ns - start_ns) / 1e9 AS seconds
FROM all_requests
WHERE (task IS NOT NULL AND variant IS NOT NULL) OR class = $judge_class
ORDER BY start_ns
