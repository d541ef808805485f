-- The calls that are still made, as they would be billed. `new_counts` has those that the simulator altered.
CREATE OR REPLACE TEMP TABLE forecast AS
WITH counts AS (
    SELECT request_key::UBIGINT AS request_key, ordinal::UBIGINT AS ordinal, is_made::BOOLEAN AS is_made, long_ttl,
           COLUMNS('_tokens$')::BIGINT
    FROM new_counts
), changed AS (
    SELECT c.agent, c.weight, c.start_ns, c.new_model IS NOT NULL AS is_moved, c.lacks_rates, c.cost_usd AS old_usd,
           c.input_tokens + c.output_tokens AS old_tokens,
           if(is_moved, NULL, c.provider) AS provider, coalesce(c.new_model, c.request_model) AS request_model,
           if(is_moved, NULL, c.response_model) AS response_model,
           coalesce(tier.model, c.service_tier) AS service_tier, if(is_moved, NULL, c.speed) AS speed,
           if(is_moved, NULL, c.region) AS region, if(is_moved, NULL, c.billed_ratio) AS markup,
           coalesce(n.input_tokens, c.input_tokens) AS input_tokens,
           (c.output_tokens - c.reasoning_tokens * (1 - coalesce(r.factor::DOUBLE, 1))) * coalesce(c.volume, 1) AS output_tokens,
           coalesce(n.read_tokens, c.cache_read_tokens) AS cache_read_tokens,
           coalesce(n.write_tokens, c.cache_write_tokens) AS cache_write_tokens,
           if(n.is_made, map_from_entries(list_concat(
               [u FOR u IN map_entries(c.rare_units::MAP(VARCHAR, BIGINT)) IF NOT starts_with(u.key, 'cache_write_')],
               if(n.long_tokens > 0, [{'key': 'cache_write_' || n.long_ttl, 'value': n.long_tokens}], [])
           )), c.rare_units) AS rare_units
    FROM fate c
    LEFT JOIN counts n USING (request_key, ordinal)
    LEFT JOIN (FROM change WHERE kind = 'service_tier') tier ON tier.agent = if(c.operation = 'chat', c.agent, NULL)
    LEFT JOIN reasoning_factor r ON r.agent = c.agent AND r.effort IS NOT DISTINCT FROM c.effort
    WHERE c.weight > 0 AND n.is_made IS NOT FALSE
)
SELECT *, price_key(provider, request_model, response_model, service_tier, speed, region := region) AS price_key
FROM changed;
