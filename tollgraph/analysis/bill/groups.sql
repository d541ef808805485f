-- What does each group cost? A row for each. `request_part` has what each request spent in each group.
-- $times says which of a group's names are days or months. Those come in order, and the rest dearest first.
FROM (
    SELECT names, count(*) AS requests, spread(r.cost_usd, NOT incomplete) AS cost_per_request_usd, {figures}, {causes}
    FROM request_part r GROUP BY names
) ORDER BY list_select(names, $times::BIGINT[]), cost_usd DESC NULLS LAST, calls DESC, names
