-- How does input grow along the $paths commonest paths? A row for each step of each, over the requests that went the
-- whole way. A path is left out if at least half as many requests go further. Reads `first_prompt` of origins.sql.
WITH run AS NOT MATERIALIZED (
    FROM runs WHERE kind <> 'return' AND NOT incomplete AND first_input_tokens IS NOT NULL
), counted AS MATERIALIZED (
    SELECT path, count(DISTINCT request_key) AS requests, max(first_input_tokens) AS largest
    FROM run WHERE depth BETWEEN 2 AND 64
    GROUP BY path ORDER BY requests DESC, length(path), path LIMIT 1000
), chosen AS MATERIALIZED (
    SELECT path, requests
    FROM counted c
    WHERE NOT EXISTS (FROM counted d WHERE path_extends(d.path, c.path) AND 2 * d.requests >= c.requests)
    ORDER BY requests DESC, len(path_agents(path)) DESC, largest DESC, path LIMIT $paths
), travelled AS (
    SELECT DISTINCT request_key, path AS whole_path, requests FROM run JOIN chosen USING (path)
)
SELECT whole_path, requests, agent, avg(first_input_tokens) AS input_tokens,
       avg(first_input_tokens) * ratio(
           sum(first_input_tokens * COLUMNS('^(request|upstream|own|tools|fixed|other)$')),
           sum(first_input_tokens) FILTER (other IS NOT NULL)
       ) AS '\0'
FROM run
JOIN travelled USING (request_key)
LEFT JOIN first_prompt USING (run_key)
WHERE whole_path = path OR path_extends(whole_path, path)
GROUP BY whole_path, requests, path, agent
ORDER BY requests DESC, count(*) OVER (PARTITION BY whole_path) DESC, whole_path, length(path)
