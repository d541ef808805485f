-- Each span of the bucket once. `id` is unique across traces, and `t` stands for the trace.
--
-- Tables here and in the files that follow hold only the columns that their rules read, and are dropped once
-- used: writing wide tables is what costs time and memory. Other columns are read from the files at the end.
CREATE TEMP VIEW copy AS
SELECT hash(trace_id) AS t, xor(t, span_id) AS id, xor(t, parent_id) AS parent,
       dialect IS NOT DISTINCT FROM 'tollgraph' AS own,
       * EXCLUDE (parent_id) REPLACE (greatest(start_ns, end_ns) AS end_ns)
FROM bucket;

CREATE TEMP TABLE repeated AS SELECT id, count(*) - 1 AS extra FROM copy GROUP BY id HAVING extra > 0;

CREATE TEMP VIEW span AS FROM copy;
