-- How does input grow along the $paths commonest paths? A row for each step of each, over the requests that went the
-- whole way. A path is left out if at least half as many requests go further.
WITH counted AS MATERIALIZED (
    SELECT path, sum(requests) AS requests, max(largest) AS largest
    FROM path_sums WHERE path = whole_path
    GROUP BY path ORDER BY 2 DESC, length(path), path LIMIT 1000
), chosen AS (
    SELECT path AS whole_path, requests
    FROM counted c
    WHERE NOT EXISTS (FROM counted d WHERE path_extends(d.path, c.path) AND 2 * d.requests >= c.requests)
    ORDER BY requests DESC, len(path_agents(path)) DESC, largest DESC, path LIMIT $paths
)
SELECT whole_path, chosen.requests, path, agent, sum(tokens) / sum(runs) AS input_tokens
FROM path_sums
JOIN chosen USING (whole_path)
GROUP BY whole_path, chosen.requests, path, agent
ORDER BY chosen.requests DESC, count(*) OVER (PARTITION BY whole_path) DESC, whole_path, length(path)
