-- One row per trace of `surveyed`, and one per agent name that may hold an id: enough of each stem to see that it has many.
-- Two traces with one hash would only be profiled in the same bucket.
SELECT hash(trace_id) AS trace, count(*)::INT AS spans FROM surveyed GROUP BY trace
UNION ALL BY NAME
SELECT stem, unnest(min(name, {most} + 1)) AS name
FROM (
    SELECT name, name_stem(name) AS stem
    FROM (SELECT name FROM surveyed WHERE names_an_agent(role) UNION SELECT caller FROM surveyed)
)
WHERE stem <> name
GROUP BY stem
ORDER BY trace
