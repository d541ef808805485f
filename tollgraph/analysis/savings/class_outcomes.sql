-- Do a class's requests pass more often when they escalate? A row for each of the $most costliest with $fewest complete
-- requests or more. Shares and `escalated` take in incomplete requests too, as the report does.
WITH request AS (
    SELECT *, if(incomplete, NULL, passed::INT) AS outcome FROM requests
)
SELECT class, count(*) FILTER (NOT incomplete) AS requests,
       count(*) FILTER (r.escalated) AS escalated, count(*) FILTER (NOT r.escalated) AS not_escalated,
       count(outcome) FILTER (r.escalated) AS judged_with, avg(outcome) FILTER (r.escalated) AS passed_with,
       count(outcome) FILTER (NOT r.escalated) AS judged_without, avg(outcome) FILTER (NOT r.escalated) AS passed_without,
       ratio(sum(payload_usd), sum(cost_usd)) AS payload_share, bool_or(payload_is_bound) AS payload_is_bound,
       ratio(sum(fan_out_usd), sum(cost_usd)) AS fan_out_share,
       list_distinct(flatten(list(DISTINCT agents))) AS agents
FROM request r
GROUP BY class HAVING count(*) FILTER (NOT incomplete) >= $fewest ORDER BY sum(cost_usd) DESC, class LIMIT $most
