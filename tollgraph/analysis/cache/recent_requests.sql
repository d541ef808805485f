-- The most recent requests, with about $most calls in all. They follow each other, so that warm caches stay warm.
CREATE OR REPLACE TEMP TABLE recent_request AS
SELECT request_key
FROM (SELECT request_key, start_ns, calls + failed_attempts AS attempts FROM requests)
QUALIFY sum(attempts) OVER (ORDER BY start_ns DESC, request_key) - attempts < $most;
