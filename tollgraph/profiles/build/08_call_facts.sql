-- What is known of each attempt, in the form that pricing takes? `attempt_fact` has a row for each, and for spans that are none.
-- Example: a span reports 100 input tokens, of which 120 were read from cache. That is cut to 100.
CREATE TEMP {table_if_small} attempt_fact AS
SELECT * EXCLUDE (trace, scope, response_key, other_units) REPLACE (
           coalesce(operation, 'chat') AS operation,
           -- Counts from different descriptions must still fit inside each other.
           least(coalesce(cache_read_tokens, 0), coalesce(input_tokens, 0)) AS cache_read_tokens,
           least(coalesce(cache_write_tokens, 0), greatest(input_tokens - coalesce(cache_read_tokens, 0), 0))
               AS cache_write_tokens,
           least(coalesce(reasoning_tokens, 0), coalesce(output_tokens, 0)) AS reasoning_tokens
       ),
       coalesce(cache_read_tokens, cache_write_tokens) IS NOT NULL AS has_cache_counts,
       if(greatest({rare_unit_columns}) > 0, map_from_entries([
           u FOR u IN map_entries(map_concat(MAP {{rare_unit_map}}, other_units)) IF u.value > 0
       ]), other_units) AS rare_units,
       price_key(provider, request_model, response_model, service_tier, speed, region := region) AS price_key
FROM best_fact;

DROP TABLE anchor;
