-- One row for each effort at which $agent reasons now. `factor` is its reasoning at $level over its reasoning at that
-- effort, on the same models and classes in any variant. `measured_calls` counts the calls at $level behind it.
WITH seen AS (
    SELECT model, class, effort, count(*) AS calls, avg(reasoning_tokens) AS mean
    FROM calls
    WHERE agent = $agent AND NOT failed AND output_tokens IS NOT NULL
    GROUP BY ALL
)
SELECT now.effort, sum(new.calls) AS measured_calls,
       ratio(sum(now.calls * new.mean), sum(now.calls * now.mean) FILTER (new.calls > 0)) AS factor
FROM seen now
LEFT JOIN seen new ON new.effort = $level AND (new.model, new.class) IS NOT DISTINCT FROM (now.model, now.class)
WHERE now.effort IS DISTINCT FROM $level
GROUP BY now.effort
HAVING sum(now.mean) > 0
