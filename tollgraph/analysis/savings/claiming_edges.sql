-- At which edges does the cause $cause claim a call? One row is one edge.
SELECT DISTINCT coalesce(r.caller, '(unattributed)'), coalesce(r.agent, '(unattributed)')
FROM (SELECT unnest(claims, recursive := true) FROM calls) claim
LEFT JOIN runs r USING (run_key)
WHERE claim.cause = $cause
ORDER BY ALL
