-- What did escalations add to the compared requests' output, and how much cheap work came before them?
--   misrouted_tokens  cheap output in a run that escalated, or before an escalation that was declared
WITH ours AS MATERIALIZED (
    SELECT request_key, class, whole_key, start_ns, weight, is_other, output_tokens, written_usd,
           escalated OR cause IS NOT DISTINCT FROM 'escalation' AS redone,
           cause IS NOT DISTINCT FROM 'escalation' AND NOT escalated AS declared
    FROM compared_call
    WHERE NOT is_base
), marked AS (
    SELECT *, bool_or(redone) OVER (PARTITION BY class, request_key, whole_key)
              OR start_ns < max(if(declared, start_ns, NULL)) OVER (PARTITION BY class, request_key) AS misrouted
    FROM ours
)
SELECT coalesce(sum(weight * output_tokens) FILTER (redone), 0) AS escalated_tokens,
       coalesce(sum(weight * written_usd) FILTER (redone), 0) AS escalated_usd,
       coalesce(sum(weight * output_tokens) FILTER (is_other AND NOT redone), 0) AS cheap_tokens,
       coalesce(sum(weight * written_usd) FILTER (is_other AND NOT redone), 0) AS cheap_usd,
       coalesce(sum(weight * output_tokens) FILTER (is_other AND NOT redone AND misrouted), 0) AS misrouted_tokens
FROM marked
