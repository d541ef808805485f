-- The rows to resample: one per task where a class is paired, else one per request. A large class is folded
-- into random groups, so that memory does not grow with traffic. `{sums}` are the figures of both sides.
--   stratum  0 for tasks, 1 for the variant's requests, 2 for the baseline's
WITH unit AS (
    SELECT class, if(task IS NOT NULL, 0, 1 + is_base::INT) AS stratum, coalesce(task, request_key::VARCHAR) AS name,
           {sums}
    FROM compared_figures
    GROUP BY ALL
), grouped AS (
    SELECT * EXCLUDE (name), row_number() OVER (PARTITION BY class, stratum ORDER BY md5_number(name), name)
           % least(greatest(4000 // (SELECT count(DISTINCT class) FROM compared_figures), 50), 1000) AS group_number
    FROM unit
)
SELECT class, stratum, count(*) AS size, sum(COLUMNS('^(ours|theirs)_'))
FROM grouped
GROUP BY class, stratum, group_number
ORDER BY class, stratum, group_number
