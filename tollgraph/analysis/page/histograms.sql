-- How do an edge's handoffs vary? A row for each of `drawn_edges` and each quantity, with its counts in $bins bins.
WITH seen AS (
    UNPIVOT (
        SELECT edge, cost_usd::DOUBLE AS cost_usd, first_input_tokens::DOUBLE AS first_input_tokens,
               handoff_ns / 1e9 AS duration_s
        FROM handoffs JOIN drawn_edges USING (caller, callee) WHERE owns AND NOT incomplete
    ) ON cost_usd, first_input_tokens, duration_s INTO NAME quantity VALUE value
), summary AS (
    SELECT edge, quantity, quantile_cont(value, [0.5, 0.95]) AS quantiles, max(value) AS largest
    FROM seen GROUP BY ALL
)
SELECT edge, quantity, quantiles[1] AS p50, quantiles[2] AS p95, largest,
       histogram(least(floor(value / largest * $bins), $bins - 1)::INT) AS bins
FROM seen JOIN summary USING (edge, quantity)
WHERE largest > 0
GROUP BY edge, quantity, quantiles, largest
ORDER BY quantity = 'duration_s', quantity
