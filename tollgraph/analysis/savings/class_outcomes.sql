-- Do a class's requests pass more often when they escalate? A row for each of the $most costliest with $fewest requests or more.
SELECT class, count(*) AS requests, bool_or(escalated) AS escalated,
       count(passed) FILTER (r.escalated) AS judged_with, avg(passed::INT) FILTER (r.escalated) AS passed_with,
       count(passed) FILTER (NOT r.escalated) AS judged_without, avg(passed::INT) FILTER (NOT r.escalated) AS passed_without,
       ratio(sum(payload_usd), sum(cost_usd)) AS payload_share, bool_or(payload_is_bound) AS payload_is_bound,
       list_distinct(flatten(list(DISTINCT agents))) AS agents
FROM requests r WHERE NOT incomplete
GROUP BY class HAVING count(*) >= $fewest ORDER BY sum(cost_usd) DESC, class LIMIT $most
