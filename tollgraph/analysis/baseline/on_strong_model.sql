-- The compared chat calls, as if all were on the model of either side that charges most for output.
CREATE OR REPLACE TEMP TABLE strong AS
SELECT provider, request_model, response_model
FROM compared_call
WHERE operation = 'chat' AND output_usd IS NOT NULL
GROUP BY ALL
ORDER BY round(ratio(sum(output_usd), sum(output_tokens)) * 1e6, 6) DESC NULLS LAST, count(*) DESC,
         provider, request_model, response_model
LIMIT 1;

CREATE OR REPLACE TEMP VIEW strong_call AS
SELECT s.*, NULL::VARCHAR AS service_tier, NULL::VARCHAR AS speed,
       price_key(s.provider, s.request_model, s.response_model, NULL, NULL) AS price_key,
       c.is_base, c.weight, c.start_ns, c.operation, c.cost_usd, c.input_tokens, c.output_tokens, c.cache_read_tokens,
       c.cache_write_tokens, c.rare_units
FROM compared_call c, strong s;
