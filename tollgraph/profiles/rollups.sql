-- What a report needs of calls, handoffs and pieces, summed within the period. The cache keeps each `*_rollup` for a
-- bucket, so that a report on many buckets adds up few rows. So every column must merge: by a sum, a least or a most.
-- Each has the labels that filters ask for. `top_usd` and `top_key` are those of the group's costliest row.

CREATE TABLE call_rollup AS
WITH summed AS (
    SELECT {labels}, has_single_call, caller, agent, cause, cause_caller, cause_callee, tier, model, provider, request_model,
           response_model, operation, failed, framework, price_source, has_cache_counts, doubts, failed_changes, is_itemised,
           has_layout, output_usd IS NOT NULL AS is_rated, input_tokens > 0 AND operation = 'chat' AS is_cacheable,
           calls + unpriced_calls > 0 OR cost_usd > 0 AS is_billed, failed_attempts > 0 AS was_retried,
           reported_cost_usd > 0 AS states_cost,
           count(*) AS n, sum(COLUMNS('{counts}'))::BIGINT, sum(cost_usd) AS cost_usd, sum(usd(written_usd)) AS written_usd,
           sum(reported_cost_usd) AS reported_cost_usd, count(composition) AS measured, count(violations) AS violating,
           count(*) FILTER (code_function IS NOT NULL AND NOT failed) AS named_by_function,
           max(costliness(cost_usd, request_key)) AS top
    FROM every_call
    WHERE {in_time}
    GROUP BY ALL
)
FROM with_costliest('summed');

-- By everything that a rate depends on. Plain sums over few groups are what DuckDB does fastest.
CREATE TABLE handoff_rollup AS
WITH summed AS (
    SELECT {labels}, caller, callee, path, root_caller, kind, loop, owns, incomplete, escalated, run_again, fan_out, dropped_keys,
           calls + unpriced_calls > 0 OR cost_usd > 0 AS is_billed, first_input_tokens IS NOT NULL AS is_sized,
           count(*) AS n, count(cost_usd) AS priced, sum(COLUMNS('{money}')),
           sum(COLUMNS('{counts}|^(first_input|entry)_tokens$|^payload_bytes$'))::BIGINT,
           count(payload_bytes) AS payloads, count(*) FILTER (first_on_edge) AS edge_requests,
           count(*) FILTER (first_of_agent) AS agent_requests, bool_or(payload_is_bound) AS payload_is_bound,
           sum(tier_rank(tier) - tier_rank(caller_tier))::BIGINT AS tier_steps,
           count(tier_rank(tier) + tier_rank(caller_tier)) AS steps, count(violations) AS violating,
           count(reason_chars) FILTER (source_key IS NOT NULL) AS could_explain,
           count(*) FILTER (source_key IS NOT NULL AND reason_chars = 0) AS unexplained,
           min(request_id) FILTER (dropped_keys IS NOT NULL) AS dropping_request, max(costliness(cost_usd, request_key)) AS top
    FROM every_handoff
    WHERE {in_time}
    GROUP BY ALL
)
FROM with_costliest('summed');

CREATE MACRO with_costliest(summed) AS TABLE
SELECT s.* EXCLUDE (top), (top >> 64)::BIGINT AS top_usd, r.request_key AS top_key, r.request_id AS top_request
FROM query_table(summed) s
JOIN every_request r ON r.request_key = (top & 18446744073709551615)::UBIGINT;

-- The complete requests that reached the same agents, and looped or escalated alike. `agents` is as `first_key` met them.
CREATE TABLE agent_set_rollup AS
SELECT {labels}, hash(list_sort(r.agents)) AS agent_set, r.loops > 0 AS loops, escalated AS escalates,
       r.calls + r.unpriced_calls > 0 OR r.cost_usd > 0 AS is_billed, arg_min(r.agents, request_key)[:64] AS agents,
       min(request_key) AS first_key, count(*) AS requests, sum(COLUMNS('{counts}'))::BIGINT, sum(cost_usd) AS cost_usd
FROM every_request r
WHERE NOT incomplete AND {in_time}
GROUP BY {labels}, agent_set, r.loops > 0, escalated, is_billed;

-- How often each cost and each protocol tax occurs on an edge, for percentiles. What is cached is rounded into bins.
CREATE TABLE spread_rollup AS
SELECT {labels}, caller, callee, is_cost, if({in_bins} AND amount > 0, pow(1.02, round(ln(amount) / ln(1.02))), amount) AS value,
       count(*) AS n
FROM (
    SELECT {labels}, caller, callee, unnest([true, false]) AS is_cost,
           unnest([if(owns AND NOT incomplete, cost_usd::DOUBLE, NULL), protocol_tax_ns::DOUBLE]) AS amount
    FROM every_handoff
    WHERE {in_time}
)
WHERE amount IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

CREATE TABLE content_rollup AS
SELECT {labels}, kind, name, agent, tool_names, tool_sizes, sum(COLUMNS('^(tokens|cost_usd|added_tokens|count)$'))::DOUBLE
FROM every_content_part
WHERE {in_time}
GROUP BY ALL;

CREATE TABLE fee_rollup AS
SELECT {labels}, name, sum(quantity)::BIGINT AS quantity, sum(cost_usd) AS cost_usd FROM every_fee WHERE {in_time} GROUP BY ALL;

-- Each agent's tools: how often they were offered, and what answers, results and tool spans say of their use.
CREATE TABLE tool_rollup AS
SELECT {labels}, agent, name, count(*) AS offered_calls, count(DISTINCT request_key) AS requests,
       -- OpenAI offers `web_search_preview`, and calls it as `web_search`.
       count(*) FILTER (list_has_any(called_tools, [name, regexp_replace(name, '(_use)?_preview.*', '')])) AS answers,
       count(*) FILTER (list_contains(forced_tools, name)) AS forced, bool_and(called_tools IS NOT NULL) AS is_heard
FROM (
    SELECT {labels}, agent, request_key, called_tools, forced_tools, unnest(list_distinct(tool_names)) AS name
    FROM every_call
    WHERE NOT failed AND tool_names IS NOT NULL AND {in_time}
)
GROUP BY ALL
UNION ALL BY NAME
SELECT {labels}, agent, name, sum(count)::BIGINT AS results FROM later_result GROUP BY ALL
UNION ALL BY NAME
SELECT {labels}, agent, name, count(*) AS spans FROM every_tool_use WHERE {in_time} GROUP BY ALL;

-- The tool results that a thread gathered itself, and was not handed.
CREATE VIEW later_result AS FROM every_piece WHERE kind = 'tool_result' AND turn > 1 AND {in_time};

-- What do an edge's runs pay at the fresh price for history that their last call had already sent, and how much of such
-- history comes from the cache? No cache helps a first reading, and a cached system prompt is no history.
CREATE TABLE reread_rollup AS
WITH sent AS (
    SELECT {labels}, caller, agent, context_usd > 0 AND has_cache_counts AS counts,  -- without counts, it may all have been cached
           ratio(fresh_usd, input_tokens - cache_read_tokens) AS fresh_rate,
           least(coalesce(lag(context_tokens) OVER (PARTITION BY whole_key, caller ORDER BY ordinal), 0), context_tokens) AS again,
           least(greatest(cache_read_tokens - (input_tokens - context_tokens), 0), again) AS cached
    FROM every_call
    WHERE context_tokens > 0 AND NOT failed AND {in_time}
)
SELECT {labels}, caller, agent, sum((again - cached) * fresh_rate) AS fresh_usd, sum(cached)::BIGINT AS cached_tokens,
       sum(again)::BIGINT AS tokens
FROM sent
WHERE counts
GROUP BY ALL;

-- In how many of its runs does a caller start this callee beside several others? A run that ends before the others start
-- is a router, and one that starts after they end is a writer: neither counts.
CREATE TABLE branch_rollup AS
SELECT {labels}, caller, callee, count(DISTINCT caller_run_key) AS runs, sum(cost_usd) AS cost_usd
FROM (
    FROM every_handoff
    WHERE fan_out >= {fan_out_agents} AND NOT incomplete AND kind <> 'return' AND {in_time}
    WINDOW others AS (PARTITION BY caller_run_key ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
    QUALIFY end_ns > min(start_ns) OVER others AND start_ns < max(end_ns) OVER others
)
GROUP BY ALL;

-- What each caller's fan-outs cost, and the request of the call to which they added most.
CREATE TABLE fan_out_rollup AS
SELECT {labels}, cause_caller AS caller, sum(fan_out_usd) AS cost_usd, max({usd: fan_out_usd, request: request_id}) AS top
FROM every_call
WHERE fan_out_usd > 0 AND {in_time}
GROUP BY ALL;

-- For each path, the first inputs of each step on it, over the requests that went the whole way.
CREATE TABLE path_rollup AS
WITH step AS MATERIALIZED (
    SELECT request_key, {labels}, path, depth, callee AS agent, count(*) AS runs, sum(first_input_tokens) AS tokens,
           max(first_input_tokens) AS largest
    FROM every_handoff
    WHERE owns AND kind <> 'return' AND NOT incomplete AND first_input_tokens IS NOT NULL AND depth <= 64 AND {in_time}
    GROUP BY ALL
), way AS (
    SELECT whole_path, array_to_string(path_agents(whole_path)[:length], path_separator()) AS path
    FROM (SELECT path AS whole_path, unnest(range(1, depth + 1)) AS length FROM (SELECT DISTINCT path, depth FROM step WHERE depth > 1))
), travelled AS (
    SELECT request_key, way.* FROM step JOIN way ON way.whole_path = step.path
)
SELECT {labels}, whole_path, path, agent, count(*) AS requests, sum(runs)::BIGINT AS runs, sum(tokens)::BIGINT AS tokens,
       max(largest) AS largest
FROM travelled
JOIN step USING (request_key, path)
GROUP BY ALL;

-- What did repeats cost? One row per request, agent and tool that gave the same result, for the same arguments, again and
-- again. As in `whatif --cap-repeats`, a turn is idle if all its results are repeats: the call that asked for it is waste,
-- and so is each later reading of it. A repeat beside a new result wastes only its own readings.
CREATE TABLE repeat_rollup AS
WITH tools AS (
    SELECT thread_key, tool, max(times) AS times, min(start_token) AS start_token FROM wasted_turn GROUP BY ALL
), asking AS (
    SELECT thread_key, turn - 1 AS turn, sum(share) AS idle_share FROM wasted_turn GROUP BY ALL
), read AS (
    SELECT c.request_key, c.request_id, {labels}, c.agent, c.thread_key, t.tool, t.times, c.cost_usd::DOUBLE AS cost_usd,
           coalesce(asked.share, 0) AS share, coalesce(a.idle_share, 0) > 0 AS is_waste,
           coalesce(sum(w.tokens) OVER (PARTITION BY c.thread_key, t.tool ORDER BY c.turn), 0) AS reread,
           least(greatest(c.cache_read_tokens - t.start_token, 0), reread) AS cached,
           coalesce(ratio(c.cached_usd, c.cache_read_tokens), 0) AS cached_rate,
           coalesce(ratio(c.fresh_usd, c.input_tokens - c.cache_read_tokens), cached_rate) AS fresh_rate
    FROM every_call c
    JOIN tools t USING (thread_key)
    LEFT JOIN wasted_turn w ON (w.thread_key, w.tool, w.turn) = (c.thread_key, t.tool, c.turn)
    LEFT JOIN wasted_turn asked ON (asked.thread_key, asked.tool, asked.turn) = (c.thread_key, t.tool, c.turn + 1)
    LEFT JOIN asking a ON (a.thread_key, a.turn) = (c.thread_key, c.turn)
)
SELECT request_key, request_id, {labels}, agent, tool, max(times) AS times,
       if(count(cost_usd) < count(*), NULL,
          sum(if(is_waste, share * cost_usd, cached * cached_rate + (reread - cached) * fresh_rate))) AS cost_usd
FROM read
GROUP BY request_key, request_id, {labels}, agent, tool;

CREATE TABLE wasted_turn AS
WITH repeated AS MATERIALIZED (
    SELECT thread_key, key, count(*) AS times, min(end_token) AS first_end
    FROM later_result
    WHERE key IS NOT NULL
    GROUP BY thread_key, key
    HAVING times >= {min_repeats}
), marked AS (
    SELECT p.thread_key, p.turn, p.kind, coalesce(p.name, '(unnamed)') AS tool, p.tokens, p.end_token, r.times,
           coalesce(p.end_token > r.first_end, false) AS is_repeat
    FROM (FROM every_piece SEMI JOIN repeated USING (thread_key)) p
    LEFT JOIN repeated r ON r.thread_key = p.thread_key AND r.key = if(p.kind = 'tool_result', p.key, NULL)
), turns AS (
    SELECT thread_key, turn, bool_and(is_repeat) FILTER (kind = 'tool_result') AS is_idle,
           count_if(is_repeat) AS repeats, sum(tokens) AS tokens
    FROM marked GROUP BY ALL
)
SELECT thread_key, turn, tool, max(times) AS times, sum(if(is_idle, 1 / repeats, 0)) AS share,
       sum(if(is_idle, t.tokens / repeats, m.tokens)) AS tokens, min(end_token - m.tokens) AS start_token
FROM marked m
JOIN turns t USING (thread_key, turn)
WHERE is_repeat
GROUP BY thread_key, turn, tool;
