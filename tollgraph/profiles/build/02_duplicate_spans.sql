-- Run only if a span has several copies. The latest and fullest stays.
CREATE TEMP TABLE best_copy AS
FROM copy
SEMI JOIN repeated USING (id)
QUALIFY row_number() OVER (
    PARTITION BY id
    ORDER BY end_ns DESC, input_tokens DESC NULLS LAST, role NULLS LAST,
             length(kept) DESC NULLS LAST, length(composition) DESC NULLS LAST, messages_chars DESC NULLS LAST
) = 1;

CREATE OR REPLACE TEMP VIEW span AS FROM copy ANTI JOIN repeated USING (id) UNION ALL FROM best_copy;
