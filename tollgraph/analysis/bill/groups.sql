-- What does each group cost? A row for each. `request_part` has what each request spent in each group.
FROM (
    SELECT name, count(*) AS requests, spread(r.cost_usd, NOT incomplete) AS cost_per_request_usd, {figures}, {causes}
    FROM request_part r GROUP BY name
) ORDER BY if($by_name, name, NULL), cost_usd DESC NULLS LAST, calls DESC, name
