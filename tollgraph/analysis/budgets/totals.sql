-- What has each group spent since $start_ns? One row for each group in `request_part`, dearest first.
-- A sampled request stands for those that were left out. A group that was seen only earlier has spent 0.
WITH part AS (
    SELECT p.names[1] AS name, p.cost_usd, p.unpriced_calls, p.calls_without_usage, r.request_id, r.incomplete,
           coalesce(r.sample_weight, 1) AS weight, r.start_ns BETWEEN $start_ns AND $last_ns AS counts
    FROM request_part p
    JOIN requests r USING (request_key)
)
SELECT name, count_if(counts) AS requests,
       coalesce(sum(cost_usd * weight) FILTER (counts), if(requests = 0, 0, NULL)) AS usd,
       count_if(counts AND weight > 1) > 0 AS is_scaled, arg_max(request_id, cost_usd) FILTER (counts) AS request,
       sum(unpriced_calls) FILTER (counts) AS unpriced, sum(calls_without_usage) FILTER (counts) AS no_usage,
       count_if(counts AND incomplete) AS incomplete,
       (SELECT sum(spans_dropped) FROM span_counts WHERE day_ns >= $start_ns) AS dropped
FROM part
GROUP BY name
ORDER BY usd DESC NULLS FIRST, name
