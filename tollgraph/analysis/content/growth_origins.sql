-- For each step on the way to $whole_path, the shares of its measured first prompts. Reads `first_prompt` of origins.sql.
WITH run AS NOT MATERIALIZED (
    FROM runs WHERE kind <> 'return' AND NOT incomplete AND first_input_tokens IS NOT NULL
)
SELECT path, ratio(sum(first_input_tokens * COLUMNS('^(request|upstream|own|tools|fixed|other)$')), sum(first_input_tokens)) AS '\0'
FROM run
JOIN first_prompt USING (run_key)
WHERE request_key IN (SELECT request_key FROM run WHERE path = $whole_path)
  AND (path = $whole_path OR path_extends($whole_path, path))
GROUP BY path
HAVING sum(first_input_tokens) > 0
