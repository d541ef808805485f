-- The views that reports and `tollgraph sql` read, over the `all_*` views that the filters have narrowed.
-- Measured baselines are what the bill is compared with, so they stay out of it, unless they are what was asked for.
CREATE OR REPLACE MACRO in_bill(variant) AS variant IS DISTINCT FROM 'baseline' OR wants_baseline();

CREATE OR REPLACE VIEW requests AS FROM all_requests WHERE in_bill(variant);
CREATE OR REPLACE VIEW handoffs AS FROM all_handoffs WHERE in_bill(variant);
CREATE OR REPLACE VIEW calls AS FROM all_calls WHERE in_bill(variant);
CREATE OR REPLACE VIEW pieces AS FROM all_pieces WHERE in_bill(variant);
CREATE OR REPLACE VIEW tool_uses AS FROM all_tool_uses WHERE in_bill(variant);
CREATE OR REPLACE VIEW deliveries AS FROM all_deliveries WHERE in_bill(variant);
CREATE OR REPLACE VIEW runs AS SELECT callee AS agent, * EXCLUDE (callee, owns) FROM handoffs WHERE owns;

-- What was billed other than tokens? One row per call and fee. A call's rows add up to its `fee_usd`.
CREATE OR REPLACE VIEW fees AS
SELECT request_key, request_id, class, run_key, span_id, agent, model, price_key, fee.key AS name,
       if(fee.key = 'requests', 1, rare_units[fee.key]) AS quantity, fee.value AS cost_usd
FROM (SELECT *, unnest(map_entries(fees)) AS fee FROM calls WHERE fee_usd > 0 AND cost_usd IS NOT NULL);

-- The calls that a cache could serve. Some tracers leave out a count of 0, so a call `is_counted` if its agent ever
-- has cache counts from that model. Without any, the share that was read from cache is not known.
CREATE OR REPLACE VIEW cacheable_calls AS
SELECT c.*, source.is_counted
FROM calls c
JOIN (SELECT hash(service, agent, model) AS key, bool_or(has_cache_counts) AS is_counted FROM calls GROUP BY key) source
  ON source.key = hash(c.service, c.agent, c.model)
WHERE input_tokens > 0 AND operation = 'chat';

-- What did each dollar pay for? The rows of any request add up to its cost. A list of schemas is still one row.
--   tokens        counts every reading, and `added_tokens` only the first
--   count         how many messages, results or answers the row stands for
CREATE OR REPLACE VIEW all_content_parts AS
SELECT request_key, request_id, class, variant, run_key, agent, kind, name, tool_names, tool_sizes,
       (tokens * reads)::DOUBLE AS tokens, tokens AS added_tokens, coalesce(count, 1) AS count, cost_usd::DOUBLE AS cost_usd
FROM all_pieces
UNION ALL BY NAME
SELECT *, tokens AS added_tokens, 1 AS count
FROM (
    SELECT request_key, request_id, class, variant, run_key, agent, unnest(['reasoning', 'output', 'unknown']) AS kind,
           unnest([reasoning_tokens, output_tokens - reasoning_tokens, 0]) AS tokens,
           unnest([paid_output_usd * reasoning_share, paid_output_usd * (1 - reasoning_share), unitemised_usd]) AS cost_usd
    FROM (
        SELECT *, coalesce(ratio(reasoning_tokens, output_tokens), 0) AS reasoning_share,
               if(cost_usd IS NULL, NULL, output_usd) AS paid_output_usd,
               cost_usd::DOUBLE - coalesce(fresh_usd + cached_usd + output_usd + fee_usd, 0) AS unitemised_usd
        FROM all_calls
    )
)
WHERE tokens > 0 OR cost_usd > 1e-9
UNION ALL BY NAME
SELECT request_key, request_id, class, variant, run_key, agent, 'fee' AS kind, fee.key AS name, 0 AS tokens, fee.value AS cost_usd
FROM (SELECT *, unnest(map_entries(fees)) AS fee FROM all_calls WHERE fee_usd > 0 AND cost_usd IS NOT NULL);

-- Shares each list of schemas out among its tools, by their sizes.
CREATE OR REPLACE MACRO by_tool(parts) AS TABLE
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

CREATE OR REPLACE VIEW content AS
SELECT request_key, request_id, class, run_key, agent, kind, name, tokens, cost_usd
FROM by_tool('all_content_parts')
WHERE in_bill(variant);

-- Which tools is each agent offered, and does it call them? One row per agent and tool. Answers, tool results and
-- tool spans each tell of the same calls, so the fullest count is taken. With `is_known`, 0 means never.
CREATE OR REPLACE VIEW tool_offers AS
WITH answer AS NOT MATERIALIZED (
    FROM calls WHERE NOT failed AND tool_names IS NOT NULL
), offered AS (
    SELECT agent, name, count(*) AS offered_calls, count(DISTINCT request_key) AS requests,
           -- OpenAI offers `web_search_preview`, and calls it as `web_search`.
           count_if(list_has_any(called_tools, [name, regexp_replace(name, '(_use)?_preview.*', '')])) AS answers,
           count_if(list_contains(forced_tools, name)) AS forced, bool_and(called_tools IS NOT NULL) AS is_heard
    FROM (SELECT agent, request_key, called_tools, forced_tools, unnest(list_distinct(tool_names)) AS name FROM answer)
    GROUP BY ALL
), results AS (
    SELECT agent, name, sum(count) AS results FROM pieces WHERE kind = 'tool_result' AND turn > 1 GROUP BY ALL
), spans AS (
    SELECT agent, name, count(*) AS spans FROM tool_uses GROUP BY ALL
)
SELECT agent, name, offered_calls, greatest(answers, forced, results, spans)::BIGINT AS times_called, requests,
       -- A result that no answer asked for shows that the source leaves tool calls out of answers. And not every
       -- provider says in its answer that it ran a tool itself.
       bool_and(is_heard AND (answers > 0 OR results IS NULL)) OVER (PARTITION BY agent)
           AND (times_called > 0 OR NOT list_contains({hosted_tools}, name)) AS is_known
FROM offered
LEFT JOIN results USING (agent, name)
LEFT JOIN spans USING (agent, name);

-- Where in the app's code is each agent and tool, and what runs it? One row for each, with its commonest values.
CREATE OR REPLACE VIEW places AS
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

-- Handoffs summed by everything that a rate depends on. Plain sums over few groups are what DuckDB does fastest.
CREATE OR REPLACE VIEW handoff_sums AS
SELECT caller, callee, path, root_caller, kind, loop, owns, incomplete, escalated, run_again, fan_out,
       calls + unpriced_calls > 0 OR cost_usd > 0 AS is_billed, first_input_tokens IS NOT NULL AS is_sized,
       count(*) AS n, sum(COLUMNS('{counts}|{money}|^(first_input|entry)_tokens$|^payload_bytes$')),
       count(payload_bytes) AS payloads, count_if(first_on_edge) AS edge_requests,
       count_if(first_of_agent) AS agent_requests, bool_or(payload_is_bound) AS payload_is_bound,
       sum(tier_rank(tier) - tier_rank(caller_tier)) AS tier_steps, count(tier_rank(tier) + tier_rank(caller_tier)) AS steps
FROM handoffs
GROUP BY ALL;

-- An aggregate over handoff_sums: the mean over the handoffs that are included and have a value.
CREATE OR REPLACE MACRO mean_of(value, n, included) AS
    ratio(sum(value * n) FILTER (included), sum(n) FILTER (included AND value IS NOT NULL));

-- What does each edge cost, and why? One row per caller and callee. Rates leave incomplete requests out.
CREATE OR REPLACE VIEW edges AS
WITH summed AS MATERIALIZED (
    FROM handoff_sums
), cumulative AS (
    -- A run's cost goes to every edge on its path once. A return is on no path, so it has only its own.
    SELECT edge[1] AS caller, edge[2] AS callee, sum(cost_usd) AS cumulative_cost_usd, count(*) AS billed
    FROM (
        SELECT cost_usd, unnest(list_distinct(list_append(
            list_transform(agents, lambda agent, i: [if(i = 1, root_caller, agents[i - 1]), agent]), [caller, callee]
        ))) AS edge
        FROM (SELECT *, path_agents(path) AS agents FROM summed WHERE is_billed)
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
           ratio(sum(failed_attempts), sum(calls)) AS retry_rate, mean_of(run_again::INT, n, true) AS rerun_rate
    FROM summed
    GROUP BY caller, callee
), spreads AS (
    SELECT caller, callee, median(protocol_tax_ns) / 1e6 AS protocol_tax_ms,
           spread(cost_usd, owns AND NOT incomplete) AS cost_per_handoff_usd,
           arg_max(request_id, costliness(cost_usd, request_key)) AS costliest_request
    FROM handoffs
    GROUP BY caller, callee
)
SELECT own.*, spreads.* EXCLUDE (caller, callee), known_usd(cumulative_cost_usd, coalesce(billed, 0)) AS cumulative_cost_usd
FROM own
JOIN spreads USING (caller, callee)
LEFT JOIN cumulative USING (caller, callee);

-- What does each agent cost? One row per agent, with the calls that it made itself.
CREATE OR REPLACE VIEW agents AS
FROM (
    SELECT callee AS name, sum(if(kind <> 'return', n, 0)) AS runs, sum(agent_requests) AS requests, {figures}, {causes},
           sum(fast_calls) AS fast_calls, sum(mid_calls) AS mid_calls, sum(frontier_calls) AS frontier_calls
    FROM handoff_sums
    WHERE owns
    GROUP BY callee
)
JOIN (SELECT agent AS name, spread(cost_usd, NOT incomplete) AS cost_per_run_usd FROM runs GROUP BY agent) USING (name)
LEFT JOIN (
    SELECT agent AS name, ratio(sum(cache_read_tokens), sum(input_tokens)) AS cache_hit_rate
    FROM cacheable_calls WHERE is_counted GROUP BY agent
) USING (name);
