-- Which parent links must be cut, because they form a cycle? It changes `tree_link`, and step 04 then runs again.
-- Every cycle has a span that starts no later than its parent, so cutting those links opens them all.
-- Example: A and B name each other as parent, and A starts first. A becomes a topmost span.
-- IF EXISTS (SELECT count(*) FROM tree_link HAVING count(*) > (SELECT count(*) FROM ancestry))
UPDATE tree_link SET parent = NULL
WHERE id IN (
    SELECT s.id
    FROM span s
    JOIN span p ON p.id = s.parent
    WHERE s.id NOT IN (SELECT id FROM ancestry) AND (s.start_ns, s.span_id) <= (p.start_ns, p.span_id)
);

{04_tree}
-- END IF
