-- One row: what the loops from $caller to $callee look like.
--   usual_share  of the requests that take the edge, those with its commonest number of loops
--   asking_size  the length of the asker's earlier answers, over that of its last one. A question is the shorter.
WITH edge AS MATERIALIZED (
    SELECT request_key, count(loop) AS loops, count_if(purpose = 'clarification') AS declared,
           -- An agent asks by handing back, or by answering with a question and being handed to again.
           if(bool_or(loop = 'clarification'), $caller, $callee) AS asker
    FROM handoffs
    SEMI JOIN recent_request USING (request_key)
    WHERE (caller = $caller AND callee = $callee) OR (caller = $callee AND callee = $caller AND loop IS NULL AND kind <> 'return')
    GROUP BY request_key
), answer AS (
    SELECT arg_max(c.output_tokens - c.reasoning_tokens, c.start_ns) AS tokens,
           max(c.start_ns) = max(max(c.start_ns)) OVER (PARTITION BY c.request_key) AS is_last
    FROM base_call c
    JOIN edge ON edge.request_key = c.request_key AND edge.asker = c.agent
    WHERE edge.loops > 0 AND NOT c.failed
    GROUP BY c.request_key, c.run_key
)
SELECT coalesce(ratio(sum(declared), sum(loops)), 0) AS declared_share,
       (SELECT max(requests) / sum(requests) FROM (SELECT count(*) AS requests FROM edge GROUP BY loops)) AS usual_share,
       (SELECT ratio(avg(tokens) FILTER (NOT is_last), avg(tokens) FILTER (is_last)) FROM answer) AS asking_size
FROM edge
