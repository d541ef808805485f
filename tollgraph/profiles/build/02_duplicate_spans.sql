-- Which copy of a span counts, if it was sent or imported twice? One row of `best_copy` is one such span.
-- Example: an export has a span while it ran, and again once it has ended with usage. The second stays.
-- IF EXISTS (FROM duplicated)
ALTER {table_if_small} span RENAME TO stored_span;

CREATE TEMP TABLE best_copy AS
FROM stored_span
SEMI JOIN duplicated USING (id)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY {best_copy_first}) = 1;

CREATE TEMP {table_if_small} span AS FROM stored_span ANTI JOIN duplicated USING (id) UNION ALL FROM best_copy;
-- END IF
