-- For finding the agents' names that hold ids, and for folding them.

CREATE TEMP MACRO names_an_agent(role) AS role IN ('agent', 'step', 'transfer', 'send');

-- A name with `*` for what may be an id: later words that have a digit or are hexadecimal, or else its digits.
-- Example: worker-17, worker-3fa2 and worker-<a UUID> all give worker-*, and worker17 gives worker*.
CREATE TEMP MACRO name_stem(name) AS regexp_replace(coalesce(
    nullif(regexp_replace(name, '([^\pL\pN])([A-Za-z]*[0-9][A-Za-z0-9]*|[a-f]{4,}\b)|^[0-9a-f]{8,}\b', '\1*', 'g'), name),
    regexp_replace(name, '[0-9]+', '*', 'g')
), '\*([-_]?\*)+', '*', 'g');
