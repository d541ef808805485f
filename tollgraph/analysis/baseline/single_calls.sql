-- The single call that would stand in for each request, at each end of the range. It writes the request's longest
-- output, on the configured model, else the one on which the class spent most.
CREATE OR REPLACE TEMP TABLE single_model AS
WITH spent AS (
    SELECT class, model, provider, request_model, response_model, sum(cost_usd) AS usd, sum(output_tokens) AS tokens
    FROM call_sums
    WHERE operation = 'chat' AND is_rated
    GROUP BY ALL
), busiest AS (
    SELECT DISTINCT ON (class) *
    FROM (SELECT *, sum(usd) OVER (PARTITION BY class, model) AS model_usd FROM spent)
    ORDER BY class, model_usd DESC, usd DESC, tokens DESC, model, provider, request_model, response_model
), chosen AS (
    SELECT class, provider, request_model, response_model FROM busiest WHERE $baseline_model::VARCHAR IS NULL
    UNION ALL
    SELECT DISTINCT class, NULL, $baseline_model::VARCHAR, NULL FROM requests
    WHERE $baseline_model::VARCHAR IS NOT NULL
)
SELECT *, $only_request::UBIGINT AS only_request, NULL::VARCHAR AS service_tier, NULL::VARCHAR AS speed,
       price_key(provider, request_model, response_model, NULL, NULL) AS price_key
FROM chosen
WHERE NOT list_contains($split_classes::VARCHAR[], class);

CREATE OR REPLACE TEMP VIEW single_call AS
SELECT single_model.*, r.request_key, r.start_ns, is_largest,
       if(is_largest, r.largest_input_tokens, r.entry_tokens) AS input_tokens,
       if(is_largest, r.largest_cache_read_tokens, r.entry_cache_read_tokens) AS cache_read_tokens,
       r.longest_output_tokens AS output_tokens, 0 AS cache_write_tokens, NULL AS rare_units
FROM requests r
JOIN single_model USING (class)
CROSS JOIN (VALUES (false), (true)) ends(is_largest)
WHERE r.has_single_call AND r.request_key = coalesce(only_request, r.request_key);
