-- Shared by profiling and by reports.

-- Money is a decimal, so that sums are exact and do not depend on the order of the rows.
CREATE MACRO usd(amount) AS CAST(amount AS DECIMAL(18, 10));

-- A sum of no calls is 0, and a sum whose calls all lack a cost is unknown.
CREATE MACRO known_usd(amount, calls) AS coalesce(amount, if(calls = 0, usd(0), NULL));

CREATE MACRO tier_rank(tier) AS CASE tier WHEN 'fast' THEN 1 WHEN 'mid' THEN 2 WHEN 'frontier' THEN 3 END;

CREATE MACRO tier_name(rank) AS CASE rank WHEN 1 THEN 'fast' WHEN 2 THEN 'mid' WHEN 3 THEN 'frontier' END;

-- The latest that a span may really have started. JavaScript cuts starts, and not ends, to the millisecond.
CREATE MACRO begun(start_ns) AS start_ns + if(start_ns % 1_000_000 = 0, 999_999, 0);

CREATE MACRO ratio(above, below) AS above::DOUBLE / nullif(below::DOUBLE, 0);

CREATE MACRO price_key(provider, request_model, response_model, service_tier, speed) AS
    hash(provider::VARCHAR, request_model::VARCHAR, response_model::VARCHAR, service_tier::VARCHAR, speed::VARCHAR);

-- Orders rows by cost, and by request where they cost the same.
CREATE MACRO costliness(cost_usd, request_key) AS (coalesce(cost_usd, 0)::DOUBLE * 1e10)::HUGEINT * 18446744073709551616 + request_key;

-- An aggregate: the mean, median and 95th percentile of the rows that are included.
CREATE MACRO spread(value, included) AS {
    mean: ratio(sum(value) FILTER (included), count(value) FILTER (included)),
    quantiles: quantile_cont(value::DOUBLE, [0.5, 0.95]) FILTER (included)
};
