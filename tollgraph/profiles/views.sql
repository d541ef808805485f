-- The views that reports and `tollgraph sql` read. views.py defines the plain ones, which only filter.
-- Measured baselines are what the bill is compared with, so they stay out of it, unless they are what was asked for.
CREATE MACRO in_bill(variant) AS variant IS DISTINCT FROM 'baseline' OR {wants_baseline};

CREATE {kind_of_rows} runs AS SELECT callee AS agent, * EXCLUDE (callee, owns) FROM handoffs WHERE owns;

CREATE VIEW span_counts AS FROM stored_span_counts WHERE {in_days};

-- The calls that a cache could serve. Some tracers leave out a count of 0, so a call `is_counted` if its agent ever
-- has cache counts from that model. Without any, the share that was read from cache is not known.
CREATE VIEW cache_source AS
SELECT hash(service, agent, model) AS source, bool_or(has_cache_counts) AS is_counted FROM call_sums GROUP BY source;

CREATE VIEW cacheable_calls AS
SELECT calls.*, is_counted
FROM calls JOIN cache_source ON source = hash(service, agent, model)
WHERE input_tokens > 0 AND operation = 'chat';

CREATE VIEW cacheable_sums AS
SELECT call_sums.*, is_counted FROM call_sums JOIN cache_source ON source = hash(service, agent, model) WHERE is_cacheable;

-- Shares each list of schemas out among its tools, by their sizes.
CREATE MACRO by_tool(parts) AS TABLE
SELECT * EXCLUDE (tool_names, tool_sizes) FROM query_table(parts) WHERE tool_names IS NULL
UNION ALL BY NAME
SELECT * EXCLUDE (tool_names, tool_sizes, tool, share) REPLACE (
           tool AS name, tokens * share AS tokens, added_tokens * share AS added_tokens, count * share AS count,
           cost_usd * share AS cost_usd
       )
FROM (
    SELECT *, unnest(tool_names) AS tool, unnest(tool_sizes) / list_sum(tool_sizes) AS share
    FROM query_table(parts)
    WHERE tool_names IS NOT NULL
);

CREATE VIEW content AS
SELECT request_key, request_id, class, run_key, agent, kind, name, tokens, cost_usd
FROM by_tool('all_content_parts')
WHERE in_bill(variant);

-- Which tools is each agent offered, and does it call them? One row per agent and tool. Answers, tool results and
-- tool spans each tell of the same calls, so the fullest count is taken. With `is_known`, 0 means never.
CREATE VIEW tool_offers AS
WITH offered AS (
    SELECT agent, name, sum(COLUMNS('^(offered_calls|requests|answers|forced|results|spans)$'))::BIGINT, bool_and(is_heard) AS is_heard
    FROM tool_sums
    GROUP BY agent, name
    HAVING count(offered_calls) > 0
)
SELECT agent, name, offered_calls, greatest(answers, forced, results, spans)::BIGINT AS times_called, requests,
       -- A result that no answer asked for shows that the source leaves tool calls out of answers. And not every
       -- provider says in its answer that it ran a tool itself.
       bool_and(is_heard AND (answers > 0 OR results IS NULL)) OVER (PARTITION BY agent)
           AND (times_called > 0 OR NOT list_contains({hosted_tools}, name)) AS is_known
FROM offered;

-- Where in the app's code is each agent and tool, and what runs it? One row for each, with its commonest values.
CREATE VIEW places AS
WITH seen AS (
    SELECT 'agent' AS kind, agent AS name, code_file, code_line, sdk, framework, count(*) AS n
    FROM calls WHERE operation = 'chat' GROUP BY ALL
    UNION ALL
    SELECT 'tool', name, code_file, code_line, NULL, framework, count(*) FROM tool_uses GROUP BY ALL
), weighed AS (
    SELECT *, sum(n) OVER (PARTITION BY kind, name, code_file, code_line) AS at_place,
           sum(n) OVER (PARTITION BY kind, name, sdk) AS by_sdk, sum(n) OVER (PARTITION BY kind, name, framework) AS by_framework
    FROM seen
)
SELECT kind, name, first(code_file ORDER BY code_file IS NULL, at_place DESC, code_file, code_line) AS file,
       first(code_line ORDER BY code_file IS NULL, at_place DESC, code_file, code_line) AS line,
       first(sdk ORDER BY sdk IS NULL, by_sdk DESC, sdk) AS sdk,
       first(framework ORDER BY framework IS NULL, by_framework DESC, framework) AS framework
FROM weighed
GROUP BY kind, name;

-- The median and 95th percentile of each edge's costs and protocol taxes, and of each agent's costs, which have no caller.
CREATE TABLE percentiles AS
WITH counted AS (
    SELECT caller, callee, is_cost, value, sum(n) AS n FROM spread_sums GROUP BY ALL
    UNION ALL
    SELECT NULL, callee, is_cost, value, sum(n) FROM spread_sums WHERE is_cost GROUP BY ALL
), ranked AS (
    SELECT *, sum(n) OVER (in_order ROWS UNBOUNDED PRECEDING) AS up_to,
           sum(n) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) - 1 AS last
    FROM counted
    WINDOW in_order AS (PARTITION BY caller, callee, is_cost ORDER BY value)
)
SELECT caller, callee, is_cost, [value_at(value, up_to, last * 0.5), value_at(value, up_to, last * 0.95)] AS quantiles
FROM ranked
GROUP BY caller, callee, is_cost;

-- An aggregate: the value at a place, counted from 0, that may lie between two rows.
CREATE MACRO value_at(value, up_to, place) AS
    min(value) FILTER (up_to > floor(place)) * (1 - min(place - floor(place))::DOUBLE)
    + min(value) FILTER (up_to > ceil(place)) * min(place - floor(place))::DOUBLE;

-- An aggregate over handoff_sums: the mean over the handoffs that are included and have a value.
CREATE MACRO mean_of(value, n, included) AS
    ratio(sum(if(included, value * n, NULL)), sum(if(included AND value IS NOT NULL, n, 0)));

CREATE MACRO mean_cost(usd, priced, included) AS ratio(sum(if(included, usd, NULL)), sum(if(included, priced, 0)));

-- What does each edge cost, and why? One row per caller and callee. Rates leave incomplete requests out.
CREATE VIEW edges AS
WITH cumulative AS (
    -- A run's cost goes to every edge on its path once. A return is on no path, so it has only its own.
    SELECT edge[1] AS caller, edge[2] AS callee, sum(cost_usd) AS cumulative_cost_usd, count(*) AS billed
    FROM (
        SELECT cost_usd, unnest(list_distinct(list_append(
            list_transform(agents, lambda agent, i: [if(i = 1, root_caller, agents[i - 1]), agent]), [caller, callee]
        ))) AS edge
        FROM (SELECT *, path_agents(path) AS agents FROM handoff_sums WHERE is_billed)
    )
    GROUP BY ALL
), own AS (
    SELECT caller, callee, coalesce(sum(n) FILTER (kind IS NOT NULL), 0) AS handoffs, sum(edge_requests) AS requests,
           sum(if(kind = 'delegate', n, 0)) AS delegations, sum(if(kind = 'transfer', n, 0)) AS transfers,
           sum(if(kind = 'return', n, 0)) AS returns, {figures}, {causes},
           sum(fast_calls) AS fast_calls, sum(mid_calls) AS mid_calls, sum(frontier_calls) AS frontier_calls,
           coalesce(bool_or(payload_is_bound), false) AS payload_is_bound,
           mean_of(fan_out, n, NOT incomplete) AS fan_out,
           sum(if(loop IS NULL, 0, n)) AS loops, sum(if(loop = 'clarification', n, 0)) AS clarifications,
           mean_of((loop IS NOT NULL)::INT, n, NOT incomplete AND kind IS NOT NULL) AS loop_rate,
           ratio(handoffs, requests) AS rounds_per_request,
           mean_of(escalated::INT, n, NOT incomplete) AS escalation_rate,
           ratio(sum(tier_steps), sum(steps)) AS tier_step,
           ratio(sum(first_input_tokens) FILTER (NOT incomplete), sum(entry_tokens) FILTER (NOT incomplete AND is_sized))
               AS payload_growth,
           ratio(sum(first_input_tokens), sum(n) FILTER (is_sized)) AS first_input_tokens,
           ratio(sum(payload_bytes), sum(payloads)) AS payload_bytes,
           ratio(sum(failed_attempts), sum(calls)) AS retry_rate, mean_of(run_again::INT, n, true) AS rerun_rate,
           mean_cost(cost_usd, priced, owns AND NOT incomplete) AS mean_usd,
           arg_max(top_request, sort_key(top_usd, top_key)) AS costliest_request
    FROM handoff_sums
    GROUP BY caller, callee
)
SELECT own.* EXCLUDE (mean_usd), {mean: mean_usd, quantiles: cost.quantiles} AS cost_per_handoff_usd,
       tax.quantiles[1] / 1e6 AS protocol_tax_ms, known_usd(cumulative_cost_usd, coalesce(billed, 0)) AS cumulative_cost_usd
FROM own
LEFT JOIN (FROM percentiles WHERE is_cost) cost USING (caller, callee)
LEFT JOIN (FROM percentiles WHERE NOT is_cost) tax USING (caller, callee)
LEFT JOIN cumulative USING (caller, callee);

-- What does each agent cost? One row per agent, with the calls that it made itself.
CREATE VIEW agents AS
SELECT * EXCLUDE (mean_usd, quantiles), {mean: mean_usd, quantiles: quantiles} AS cost_per_run_usd
FROM (
    SELECT callee AS name, sum(if(kind <> 'return', n, 0)) AS runs, sum(agent_requests) AS requests, {figures}, {causes},
           sum(fast_calls) AS fast_calls, sum(mid_calls) AS mid_calls, sum(frontier_calls) AS frontier_calls,
           mean_cost(cost_usd, priced, NOT incomplete) AS mean_usd
    FROM handoff_sums
    WHERE owns
    GROUP BY callee
)
LEFT JOIN (SELECT callee AS name, quantiles FROM percentiles WHERE caller IS NULL) USING (name)
LEFT JOIN (
    SELECT agent AS name, ratio(sum(cache_read_tokens), sum(input_tokens)) AS cache_hit_rate
    FROM cacheable_sums WHERE is_counted GROUP BY agent
) USING (name);
