-- Which handoffs broke their edge's contract? One row per handoff on an edge that has one, here or in code.
--   codes     each is a term, then perhaps a colon and a key or tier
--   unjudged  the terms that the spans say too little about
CREATE OR REPLACE TEMP TABLE contracted AS
WITH term AS (
    SELECT caller, callee, json_keys(terms) AS names, terms, unnest(from_json(terms, '{
        "required_keys": ["VARCHAR"], "max_payload_bytes": "BIGINT", "max_input_tokens": "BIGINT",
        "max_output_tokens": "BIGINT", "max_rounds": "BIGINT", "tiers": ["VARCHAR"]
    }'))
    FROM contract_term
), made AS (
    SELECT request_key, run_key, max(input_tokens) AS largest_input, max(output_tokens) AS largest_output,
           list(DISTINCT tier) FILTER (tier IS NOT NULL) AS tiers_used, bool_or(tier IS NULL) AS lacks_tier,
           bool_or(calls_without_usage > 0) AS lacks_usage,
           flatten(list(violations) FILTER (violations IS NOT NULL)) AS on_calls
    FROM calls
    WHERE violations IS NOT NULL OR agent IN (SELECT callee FROM term)
    GROUP BY ALL
), seen AS (
    SELECT h.*, m.* EXCLUDE (request_key, run_key), t.* EXCLUDE (caller, callee),
           row_number() OVER (PARTITION BY request_key, caller, callee ORDER BY start_ns, ordinal) AS round,
           -- A span keeps 64 keys at most.
           coalesce(payload_bytes IS NOT NULL OR payload_keys IS NOT NULL, false)
               AND coalesce(len(payload_keys), 0) < 64 AS knows_keys,
           list_filter(required_keys, lambda key: NOT list_contains(coalesce(payload_keys, []), key)) AS absent,
           -- At a join, a recorded code names the caller whose contract it is about.
           list_transform(list_filter(
               list_concat(violations, on_calls),
               lambda code: if(contains(code, ' from '), ends_with(code, ' from ' || caller), owns)
           ), lambda code: split_part(code, ' from ', 1)) AS recorded
    FROM handoffs h
    LEFT JOIN made m USING (request_key, run_key)
    LEFT JOIN term t USING (caller, callee)
    WHERE kind IS NOT NULL AND callee IN (
        SELECT callee FROM term
        UNION SELECT callee FROM handoffs WHERE violations IS NOT NULL
        UNION SELECT agent FROM calls WHERE violations IS NOT NULL
    )
), governed AS (
    SELECT DISTINCT caller, callee
    FROM seen
    WHERE terms IS NOT NULL OR len(recorded) > 0 OR (sources = 1 AND violations IS NOT NULL)
), checked AS (
    SELECT *, list_filter([
               if(list_has_any(names, ['sends']) AND violations IS NULL, 'sends', NULL),
               if(list_has_any(names, ['returns']) AND violations IS NULL AND NOT failed, 'returns', NULL),
               if(len(absent) > 0 AND NOT knows_keys, 'required_keys', NULL),
               if(max_payload_bytes IS NOT NULL AND payload_bytes IS NULL, 'max_payload_bytes', NULL),
               if(max_input_tokens IS NOT NULL AND lacks_usage, 'max_input_tokens', NULL),
               if(max_output_tokens IS NOT NULL AND lacks_usage, 'max_output_tokens', NULL),
               if(tiers IS NOT NULL AND lacks_tier, 'tiers', NULL)
           ], lambda name: name IS NOT NULL) AS unjudged,
           list_concat(
               list_transform(if(knows_keys, absent, []), lambda key: 'required_keys:' || key),
               list_transform(
                   list_filter(tiers_used, lambda used: NOT list_contains(tiers, used)), lambda used: 'tiers:' || used
               ),
               [
                   if(payload_bytes > max_payload_bytes, 'max_payload_bytes', NULL),
                   if(largest_input > max_input_tokens, 'max_input_tokens', NULL),
                   if(largest_output > max_output_tokens, 'max_output_tokens', NULL),
                   if(round > max_rounds, 'max_rounds', NULL)
               ]
           ) AS found
    FROM seen
    SEMI JOIN governed USING (caller, callee)
)
SELECT request_key, request_id, run_key, caller, callee, start_ns, cost_usd, calls, unpriced_calls,
       calls_without_usage, unjudged,
       -- A code that the app recorded is dropped if the config has that term now, since it was just checked afresh.
       -- It stays on a failed handoff, which enforcement may have stopped before it made a call.
       list_distinct(list_concat(found, list_filter(recorded, lambda code: failed OR NOT list_contains(
           list_filter(coalesce(names, []), lambda name: name NOT IN ('sends', 'returns') AND name NOT IN unjudged),
           split_part(code, ':', 1)
       )))) AS codes
FROM checked;
