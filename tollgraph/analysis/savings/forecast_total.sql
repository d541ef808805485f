-- One row per agent: what its calls cost in the forecast, and whether any had no rates, so that its old cost was scaled instead.
SELECT agent, coalesce(sum(weight * coalesce(
           rated_usd, old_usd::DOUBLE * coalesce(ratio(input_tokens + output_tokens, old_tokens), 1)
       )), 0),
       bool_or(lacks_rates AND old_usd > 0 AND NOT is_moved) IS TRUE
FROM forecast_priced
WHERE old_usd IS NOT NULL
GROUP BY agent
