-- What did each side do in all? One row per class and side. With $only_request, just that request and the
-- baselines that it is paired with.
SELECT class, is_base, min(model) AS model, count(DISTINCT task) AS tasks, count(*) AS requests,
       fsum(COLUMNS(* EXCLUDE (request_key, is_base, class, task, pair, model)))
FROM compared_figures
LEFT JOIN baseline_model USING (class)
WHERE $only_request::UBIGINT IS NULL OR if(
    is_base, pair IN (SELECT pair FROM compared WHERE request_key = $only_request AND NOT is_base),
    request_key = $only_request
)
GROUP BY class, is_base
ORDER BY class
