-- Which gap in the data explains most of the content that is unknown?
SELECT CASE
           WHEN sum(cost_usd) FILTER (NOT is_itemised) > $cost_usd / 2 OR $tokens = 0 THEN 'no_price'
           WHEN sum(input_tokens) FILTER (NOT has_layout) > $tokens / 2 THEN 'no_text'
           WHEN sum(input_tokens) FILTER (framework IN {coding_agents}) > sum(input_tokens) / 2 THEN 'not_in_transcript'
           ELSE 'not_in_text'
       END
FROM ({calls})
