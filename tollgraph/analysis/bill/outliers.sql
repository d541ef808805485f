-- Which requests are far dearer than their class? One row of `outlier` for each, but for those that repeats explain.
-- Costs spread by factors, so distances are between logarithms. The spread is the wider of two measures that a few
-- outliers cannot move, and the second also allows for a class with a cheap kind of request and a dear one.
CREATE TEMP TABLE outlier AS
WITH priced AS MATERIALIZED (
    SELECT request_key, class, variant, cost_usd::DOUBLE AS cost_usd
    FROM requests
    WHERE cost_usd > 0 AND NOT incomplete AND unpriced_calls + calls_without_usage = 0
), usual AS (
    SELECT class, variant, median(cost_usd) AS median_usd,
           greatest(1.4826 * mad(ln(cost_usd)), ln(quantile_disc(cost_usd, 0.9) / median_usd) / 1.2816) AS deviation,
           -- The dearest of n ordinary requests lies about sqrt(2 ln n) deviations out, and few requests measure
           -- the deviation less well.
           (sqrt(2 * ln(count(*))) + $margin) * (1 + 5 / count(*)) AS deviations
    FROM priced
    GROUP BY class, variant
    HAVING count(*) >= $fewest
)
SELECT p.request_key, p.class, p.cost_usd - u.median_usd AS excess_usd, p.cost_usd / u.median_usd AS times
FROM priced p
JOIN usual u ON u.class IS NOT DISTINCT FROM p.class AND u.variant IS NOT DISTINCT FROM p.variant
ANTI JOIN repeat_sums USING (request_key)
WHERE p.cost_usd >= $factor * u.median_usd AND ln(p.cost_usd / u.median_usd) > u.deviations * u.deviation;

SELECT count(*) FROM outlier;
