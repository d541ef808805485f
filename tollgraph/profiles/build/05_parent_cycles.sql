-- Spans that no topmost span leads to hang from a cycle of parents. Every cycle has a span that starts no later
-- than its parent, so cutting those links opens them all.
UPDATE link SET parent = NULL
WHERE id IN (
    SELECT s.id
    FROM span s
    JOIN span p ON p.id = s.parent
    WHERE s.id NOT IN (SELECT id FROM place) AND (s.start_ns, s.span_id) <= (p.start_ns, p.span_id)
);
