-- Why was each call's input paid for fresh? The recorded counts say how much was; the rules only say why.
-- Example: 3,000 of 3,500 tokens were sent ten minutes ago, and none was read. 3,000 expired, and 500 are a first use.

CREATE TEMP TABLE judged AS
WITH writing AS (
    -- Some sources give reads and no writes.
    SELECT model, max(written_tokens) > 0 OR max(read_tokens) = 0 AS shows_writes FROM sent GROUP BY model
)
SELECT c.*, (c.start_ns - e.start_ns) / 1e9 AS idle_s, earlier_rule.lifetime_s, r.min_tokens, r.needs_marks,
       e.model AS earlier_model, c.reusable // r.step * r.step AS readable,
       -- A few tokens always follow the last mark or step, and a size that is shared out by characters is rough.
       -- The sum is exact, so a part that is nearly the whole prompt can be out only by a share of the rest.
       greatest($least_miss, if(c.is_exact, 0, least(c.reusable, 3 * (c.prompt_tokens - c.reusable)) * $size_error)) AS noise,
       -- How far the two calls asked for the cache.
       if(r.needs_marks AND w.shows_writes,
          least(c.read_tokens + c.written_tokens, e.read_tokens + e.written_tokens, readable), readable) AS asked_for,
       CASE
           WHEN idle_s > earlier_rule.lifetime_s THEN 'expired'
           WHEN c.model <> e.model THEN 'model_changed'
           WHEN c.tools <> e.tools THEN 'tools_changed'
           WHEN c.system <> e.system THEN 'system_changed'
           WHEN c.way = 'rewritten' THEN 'history_changed'
           -- An entry is written only at a mark, so one at the end of a prompt keeps nothing that ends sooner.
           WHEN r.needs_marks AND e.shows_marks AND NOT c.is_exact AND NOT e.marks_earlier
                AND (NOT e.marks_system OR c.read_tokens > 0) THEN 'not_requested'
           WHEN e.answering_ns > c.start_ns THEN 'concurrent'
           ELSE 'unexplained'
       END AS our_reason,
       CASE
           WHEN c.cache_miss_reason = 'input_changed' AND our_reason = 'system_changed' THEN our_reason
           WHEN c.cache_miss_reason IN ('model_changed', 'system_changed', 'tools_changed') THEN c.cache_miss_reason
           WHEN c.cache_miss_reason IN ('messages_changed', 'input_changed', 'context_compacted') THEN 'history_changed'
           WHEN c.cache_miss_reason LIKE '%changed' THEN 'unexplained'
       END AS their_reason,
       coalesce(if(their_reason = 'unexplained', c.cache_miss_reason, NULL),
                if(c.cache_key IS DISTINCT FROM e.cache_key, 'prompt_cache_key_changed', NULL)) AS setting
FROM resent c
JOIN miss_rule r ON r.price_key = c.price_key AND (r.ttl, r.mode) IS NOT DISTINCT FROM (c.ttl, c.mode)
JOIN writing w ON w.model IS NOT DISTINCT FROM c.model
LEFT JOIN sent e ON e.id = c.earlier_id
LEFT JOIN miss_rule earlier_rule ON earlier_rule.price_key = e.price_key
 AND (earlier_rule.ttl, earlier_rule.mode) IS NOT DISTINCT FROM (e.ttl, e.mode);

-- A prompt is what was read, what missed, what nobody asked to cache, and what is new, in that order.
CREATE TEMP TABLE miss AS
WITH cut AS (
    SELECT *, reusable < min_tokens AND their_reason IS NULL AS is_short,
           if(is_short, reusable, if(their_reason IS NULL, asked_for, readable)) AS missed_to,
           if(missed_to - read_tokens > if(read_tokens = 0, 0, noise), missed_to, read_tokens) AS first_cut,
           if(NOT is_short AND readable - greatest(missed_to, first_cut) > noise, readable, first_cut) AS second_cut
    FROM judged
), stretch AS (
    SELECT *, unnest([if(is_short, 'too_short', coalesce(their_reason, our_reason)), 'not_requested', 'first_use']) AS reason,
           unnest([read_tokens, first_cut, second_cut]) AS from_token, unnest([first_cut, second_cut, prompt_tokens]) AS to_token
    FROM cut
)
SELECT s.*, to_token - from_token AS tokens,
       -- Writes follow the reads, and bear all that the fresh input cost above the plain rate.
       tokens * (p.input - p.cache_read) * billed_ratio / 1e6 + coalesce(
           (s.fresh_usd - (s.input_tokens - read_tokens) * p.input * billed_ratio / 1e6)
           * ratio(greatest(least(to_token, read_tokens + written_tokens) - from_token, 0), written_tokens), 0) AS cost_usd
FROM stretch s
LEFT JOIN sent_rates p ON p.price_key = s.price_key
 AND rate_applies(s.start_ns, s.input_tokens, from_ns, until_ns, above_tokens, up_to_tokens)
WHERE to_token > from_token;

CREATE TEMP TABLE tool_change (id BIGINT, reason VARCHAR, change STRUCT(kind VARCHAR, tool VARCHAR));

-- IF EXISTS (FROM miss WHERE reason = 'tools_changed')
INSERT INTO tool_change
WITH tools_of AS (
    SELECT id, tool_set, coalesce(tool_names, []) AS names, list_zip(tool_names, tool_sizes) AS sized
    FROM (FROM sent WHERE id IN (SELECT unnest([id, earlier_id]) FROM miss WHERE reason = 'tools_changed'))
    JOIN calls USING (request_key, ordinal)
), compared AS (
    SELECT m.id, m.reason,
           list_min(list_concat([n FOR n IN c.names IF n NOT IN e.names], [n FOR n IN e.names IF n NOT IN c.names])) AS passing,
           {kind: CASE WHEN c.tool_set = e.tool_set THEN 'order' WHEN passing IS NOT NULL THEN 'presence' ELSE 'definition' END,
            tool: coalesce(passing, [t[1] FOR t IN c.sized IF NOT list_contains(e.sized, t)][1])} AS change
    FROM miss m JOIN tools_of c USING (id) JOIN tools_of e ON e.id = m.earlier_id
    WHERE m.reason = 'tools_changed' AND m.our_reason = 'tools_changed'
)
SELECT id, reason, change FROM compared;
-- END IF

SELECT agent, reason, count(DISTINCT id) AS calls, sum(tokens) AS tokens, sum(cost_usd) AS cost_usd,
       count(DISTINCT id) FILTER (cost_usd IS NULL) AS unpriced_calls,
       -- No lifetime on offer would have kept the rest.
       coalesce(sum(tokens) FILTER (coalesce(idle_s, 0) <= greatest(lifetime_s, $longest_wait_s)), 0) AS tokens_in_reach,
       count(*) FILTER (their_reason = reason) > 0 AS from_provider,
       bool_or(read_tokens + written_tokens > 0) AS uses_cache,
       if(10 * sum(tokens) FILTER (way = 'start') > sum(tokens), median(reusable) FILTER (way = 'start'), NULL)::BIGINT
           AS start_tokens,
       median(idle_s) AS idle_s, max(lifetime_s) AS lifetime_s, max(min_tokens) AS min_tokens,
       mode(setting ORDER BY setting) AS setting, mode(change ORDER BY change) AS tool_change,
       mode(if(model <> earlier_model, [earlier_model, model], NULL) ORDER BY earlier_model, model) AS models,
       mode({position: position, kind: kind} ORDER BY position, kind) FILTER (our_reason = 'system_changed' AND kind IS NOT NULL)
           AS system_change,
       (median(ending) FILTER (our_reason = 'system_changed'))::BIGINT AS common_ending,
       median(system_chars)::BIGINT AS system_chars
FROM miss
LEFT JOIN tool_change USING (id, reason)
GROUP BY agent, reason
ORDER BY round(sum(cost_usd), 10) DESC NULLS LAST, sum(tokens) DESC, agent, reason;
