-- Shared by profiling and by reports.

-- Money is a decimal, so that sums are exact and do not depend on the order of the rows.
CREATE MACRO usd(amount) AS CAST(amount AS DECIMAL(18, 10));

-- No call costs a million dollars: the span is wrong, and the cost unknown.
CREATE MACRO plausible_usd(amount) AS usd(if(amount < 1e6, amount, NULL));

-- What a call cost: the biller's figure where that counts, else what the rates give, else what its span says.
CREATE MACRO call_usd(is_billers_figure, billed_usd, rated_usd, reported_usd) AS
    plausible_usd(if(is_billers_figure, billed_usd, coalesce(rated_usd, reported_usd)));

-- Calls with their cost split into one column for each cause, and with what each adds to the counts.
-- A cache covers the start of a prompt, so context and then payload take the fresh tokens first.
CREATE MACRO charged(judged) AS TABLE
SELECT * EXCLUDE (
           fresh_tokens, to_split, context_and_payload_usd, rest_usd, inherited_share, entry_share, writes, first_tokens,
           first_tokens_in_tool, first_message_chars, first_head_chars, entry_tokens, entry_message_chars, entry_head_chars
       ),
       usd(rest_usd - core_usd) AS fan_out_usd,
       usd(context_and_payload_usd - context_usd) AS payload_usd, {whole_call_causes},
       (NOT failed)::TINYINT AS calls, (coalesce(retries, 0) + failed::INT)::INT AS failed_attempts,
       (cost_usd IS NULL AND input_tokens IS NOT NULL)::TINYINT AS unpriced_calls,
       (doubts IS NOT NULL AND cost_usd IS NOT NULL)::TINYINT AS uncertain_calls,
       (input_tokens IS NULL AND NOT failed)::TINYINT AS calls_without_usage,
       output_is_unknown::TINYINT AS calls_without_output
FROM (
    SELECT *, to_split - context_and_payload_usd AS rest_usd, usd(rest_usd::DOUBLE * share) AS core_usd
    FROM (
        SELECT *,
               if(to_split > 0, usd(least(context_tokens, fresh_tokens) * fresh_rate
                   + greatest(context_tokens - fresh_tokens, 0) * cached_rate), to_split) AS context_usd,
               if(to_split > 0, least(to_split, usd(least(context_tokens + payload_tokens, fresh_tokens) * fresh_rate
                   + greatest(context_tokens + payload_tokens - fresh_tokens, 0) * cached_rate)), to_split)
                   AS context_and_payload_usd
        FROM (
            SELECT *, input_tokens - cache_read_tokens AS fresh_tokens,
                   coalesce(ratio(fresh_usd, fresh_tokens), 0) AS fresh_rate,
                   coalesce(ratio(cached_usd, cache_read_tokens), 0) AS cached_rate,
                   if(cause IS NULL OR cost_usd IS NULL, cost_usd, usd(0)) AS to_split,
                   if(writes, greatest(input_tokens - greatest(first_tokens, first_tokens_in_tool), 0), 0) AS context_tokens,
                   inherited_share IS NULL OR entry_share IS NULL AS payload_is_bound,
                   if(writes AND first_tokens IS NOT NULL AND input_tokens IS NOT NULL, greatest(
                       least(input_tokens, first_tokens) * if(payload_is_bound, 1, inherited_share)
                       - entry_tokens * if(payload_is_bound, 1, entry_share), 0
                   ), 0) AS payload_tokens
            FROM (
                -- The part of a prompt that is messages, and not system prompt or tools.
                SELECT *, ratio(entry_message_chars, entry_head_chars + entry_message_chars) AS entry_share,
                       if(input_tokens < first_tokens, ratio(messages_chars, system_chars + tools_chars + messages_chars),
                          ratio(first_message_chars, first_head_chars + first_message_chars)) AS inherited_share
                FROM query_table(judged)
            )
        )
    )
);

-- The cache stores an amount only as far as it differs from one of these guesses, which are nearly always right.
-- A poor guess makes the cache larger, and changes no figure.
CREATE MACRO guessed_usd(micro_usd, billed_ratio) AS micro_usd / 1e6 * billed_ratio;
CREATE MACRO guessed_piece_usd(reads, start_token, end_token, cached_tokens, fresh_rate, cached_rate) AS
    usd(least(reads * ((end_token - start_token) * fresh_rate
        - greatest(least(end_token, cached_tokens) - start_token, 0) * (fresh_rate - cached_rate)), 1e7));

-- A sum of no calls is 0, and a sum whose calls all lack a cost is unknown.
CREATE MACRO known_usd(amount, calls) AS coalesce(amount, if(calls = 0, usd(0), NULL));

CREATE MACRO tier_rank(tier) AS CASE tier WHEN 'fast' THEN 1 WHEN 'mid' THEN 2 WHEN 'frontier' THEN 3 END;

CREATE MACRO tier_name(rank) AS CASE rank WHEN 1 THEN 'fast' WHEN 2 THEN 'mid' WHEN 3 THEN 'frontier' END;

-- The latest that a span may really have started. JavaScript cuts starts, and not ends, to the millisecond.
CREATE MACRO begun(start_ns) AS start_ns + if(start_ns % 1_000_000 = 0, 999_999, 0);

-- One number that orders rows by `first`, and by the unsigned 64-bit `second` where that is equal.
CREATE MACRO sort_key(first, second) AS first::HUGEINT * 18446744073709551616 + second;

-- Numbers the waves of rows that overlap in time, among those with the same `among`. Rows that only touch are apart,
-- unless `touching` is set. Example: 0–5, 3–8 and 8–9 are in the waves 1, 1 and 2.
CREATE MACRO in_waves(spans, touching := false) AS TABLE
SELECT * EXCLUDE (is_first), sum(is_first::INT) OVER (PARTITION BY among ORDER BY start_ns, span_id)::INT AS wave
FROM (
    SELECT *, (if(touching, start_ns - 1, begun(start_ns)) < max(end_ns) OVER earlier) IS NOT TRUE AS is_first
    FROM query_table(spans)
    WINDOW earlier AS (PARTITION BY among ORDER BY start_ns, span_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
);

CREATE MACRO ratio(above, below) AS above::DOUBLE / if(below <> 0, below::DOUBLE, NULL);

-- The parts themselves, joined: a hash of them could give two models one price.
CREATE MACRO price_key(provider, request_model, response_model, service_tier, speed, region := NULL) AS
    concat(provider, chr(31), request_model, chr(31), response_model, chr(31), service_tier, chr(31), speed, chr(31), region);

-- Whether a row of rates is for a call at that time and of that size.
CREATE MACRO rate_applies(start_ns, tokens, from_ns, until_ns, above_tokens, up_to_tokens) AS
    (start_ns BETWEEN from_ns AND until_ns - 1 AND coalesce(tokens, 0) BETWEEN above_tokens + 1 AND up_to_tokens) IS TRUE;

-- Orders rows by cost, and by request where they cost the same.
CREATE MACRO costliness(cost_usd, request_key) AS sort_key(coalesce(cost_usd, 0)::DOUBLE * 1e10, request_key);

-- An aggregate: the mean, median and 95th percentile of the rows that are included.
CREATE MACRO spread(value, included) AS {
    mean: ratio(sum(value) FILTER (included), count(value) FILTER (included)),
    quantiles: quantile_cont(value::DOUBLE, [0.5, 0.95]) FILTER (included)
};

-- A path is its agents' names, joined by a character that no name has.
CREATE MACRO path_separator() AS chr(31);
CREATE MACRO path_agents(path) AS string_split(path, path_separator());
CREATE MACRO path_extends(path, start) AS starts_with(path, start || path_separator());
