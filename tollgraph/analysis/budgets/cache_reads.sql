-- How much input did each request read from cache, in each scope?
SELECT request_key, scope, sum(input_tokens) FILTER (is_counted) AS cache_input,
       sum(cache_read_tokens) FILTER (is_counted) AS cache_read, count_if(NOT is_counted) AS uncounted_calls
FROM (SELECT *, unnest(list_distinct([class, '*', caller || ' -> ' || agent])) AS scope FROM cacheable_calls)
GROUP BY request_key, scope
