-- What a ledger knows of all its effects, so that a request reads only those that it touches.
ALTER TABLE ledgers ADD COLUMN summary BLOB; -- JSON

-- The id of the call whose result an effect waits for, or '' for none. Every request of its run reads one that has '*'.
ALTER TABLE effects ADD COLUMN awaited TEXT NOT NULL DEFAULT '*';
-- A hash of the rules under which its identity finds it.
ALTER TABLE effects ADD COLUMN rules TEXT NOT NULL DEFAULT '';

CREATE INDEX effects_by_identity ON effects (caller, root, identity);
CREATE INDEX effects_by_awaited ON effects (caller, root, awaited) WHERE NOT ended;
CREATE INDEX effects_by_rules ON effects (caller, root, rules) WHERE NOT ended;
