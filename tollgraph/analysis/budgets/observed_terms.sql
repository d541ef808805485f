-- What contract has each edge kept so far? One row per edge. A term is NULL unless every handoff shows it.
WITH made AS (
    SELECT request_key, run_key, max(input_tokens) AS input_tokens, max(output_tokens) AS output_tokens,
           list(DISTINCT tier) AS tiers, sum(calls_without_usage) > 0 AS lacks_usage,
           bool_or(tier IS NULL) AS lacks_tier
    FROM calls
    GROUP BY ALL
), seen AS MATERIALIZED (
    SELECT caller, callee, payload_bytes, payload_keys, m.* EXCLUDE (request_key, run_key),
           count(*) OVER (PARTITION BY request_key, caller, callee) AS rounds
    FROM handoffs
    LEFT JOIN made m USING (request_key, run_key)
    WHERE kind IS NOT NULL
), edge AS (
    SELECT caller, callee, count(*) AS handoffs, max(rounds) AS max_rounds,
           if(count(payload_bytes) = count(*), max(payload_bytes), NULL) AS max_payload_bytes,
           if(bool_or(lacks_usage), NULL, max(input_tokens)) AS max_input_tokens,
           if(bool_or(lacks_usage), NULL, max(output_tokens)) AS max_output_tokens,
           if(bool_or(lacks_tier), NULL, list_filter(
               [if(bool_or('fast' IN tiers), 'fast', NULL), if(bool_or('mid' IN tiers), 'mid', NULL),
                if(bool_or('frontier' IN tiers), 'frontier', NULL)], lambda tier: tier IS NOT NULL
           )) AS tiers
    FROM seen
    GROUP BY ALL
), always_sent AS (
    SELECT caller, callee, list(key ORDER BY key) AS required_keys
    FROM (
        SELECT caller, callee, key, count(*) AS handoffs
        FROM (SELECT caller, callee, unnest(list_distinct(payload_keys)) AS key FROM seen)
        GROUP BY ALL
    )
    SEMI JOIN edge USING (caller, callee, handoffs)
    GROUP BY ALL
)
SELECT caller || ' -> ' || callee AS name, handoffs, required_keys, max_payload_bytes, max_input_tokens,
       max_output_tokens, max_rounds, tiers
FROM edge
LEFT JOIN always_sent USING (caller, callee)
