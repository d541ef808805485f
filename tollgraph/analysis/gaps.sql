-- How often does each gap in the bill occur? One row, whose columns are kinds in model/gaps.py.
SELECT sum(unpriced_calls) AS unpriced, sum(uncertain_calls) AS uncertain, sum(calls_without_usage) AS no_usage,
       sum(calls_without_output) AS no_output, sum(calls_from_sums) AS from_sums,
       count_if(incomplete) AS incomplete,
       $lone_calls::BIGINT AS one_call, $strays::BIGINT AS stray_time,
       (SELECT sum(calls) FROM handoff_sums WHERE kind IS NULL) AS unattributed, count_if(sample_weight > 1) AS sampled,
       -- The id of a trial's run starts with a stamp. A store of nothing else is what the user meant to read.
       nullif(count_if(regexp_full_match(request_id, '[0-9a-f]{8}-[0-9a-f]{16}') OR class = $judge_class), count(*)) AS trials,
       (SELECT sum(named_by_function) FROM call_sums) AS inferred_names,
       count_if(has_clock_skew) AS clock_skew,
       (SELECT count(*) FROM deliveries WHERE state = 'stalled') AS stalled,
       (SELECT sum(spans_dropped) FROM span_counts) AS dropped
FROM requests
