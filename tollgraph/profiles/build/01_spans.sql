-- Which spans are there? One row of `span` is one span of the bucket.
--   trace   a number that stands for the trace
--   id      a number that is unique across traces; `parent` is its parent's
--   own     whether tollgraph's own tracer made it
-- Example: the spans 1 and 2 of two traces get four different ids.
--
-- The tables of every step hold only the columns that their rules read, and are dropped once used: writing wide
-- tables is what costs time and memory. The other columns are read from the files at the end.

-- Not DuckDB's `hash`, which gives ids that follow a pattern, such as user0001-req0002, the same number.
CREATE TEMP TABLE trace_number AS SELECT trace_id, md5_number_lower(trace_id) AS trace FROM (SELECT DISTINCT trace_id FROM bucket);

CREATE TEMP {table_if_small} span AS
SELECT xor(trace, span_id) AS id, xor(trace, parent_id) AS parent,
       dialect IS NOT DISTINCT FROM 'tollgraph' AS own,
       * EXCLUDE (parent_id) REPLACE (greatest(start_ns, end_ns) AS end_ns)
FROM bucket
JOIN trace_number USING (trace_id);

CREATE TEMP TABLE duplicated AS SELECT id, count(*) - 1 AS extra FROM span GROUP BY id HAVING extra > 0;
