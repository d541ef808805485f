-- What do an edge's runs ($caller → $callee) pay at the fresh price for history that their last call had already sent, and
-- what share of such history comes from the cache? No cache helps a first reading, and a cached system prompt is no history.
WITH sent AS (
    SELECT context_usd, context_tokens, input_tokens, cache_read_tokens, fresh_usd, has_cache_counts,
           least(coalesce(lag(context_tokens) OVER (PARTITION BY whole_key ORDER BY start_ns, span_id), 0), context_tokens) AS again
    FROM calls
    WHERE caller = $caller AND agent = $callee AND context_tokens > 0 AND NOT failed
), split AS (
    SELECT again, least(greatest(cache_read_tokens - (input_tokens - context_tokens), 0), again) AS cached,
           ratio(fresh_usd, input_tokens - cache_read_tokens) AS fresh_rate
    FROM sent
    WHERE context_usd > 0 AND has_cache_counts  -- without counts, it may all have been cached
)
SELECT sum((again - cached) * fresh_rate) AS fresh_usd, ratio(sum(cached), sum(again)) AS hit_rate FROM split
