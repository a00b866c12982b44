-- A row for each run that has been stopped. While a run that has no row yet is looked for, one without a root asks for it,
-- and one without a time is a server's answer.
CREATE TABLE stops (
  caller  TEXT NOT NULL,
  root    TEXT NOT NULL,
  run     TEXT NOT NULL,
  stopped BIGINT NOT NULL, -- later than that of any other row, whatever the clocks say
  source  TEXT NOT NULL, -- who or what stopped it, in words
  PRIMARY KEY (caller, root, run)
);

-- The run that started a subagent. Its parent in this table is the root.
ALTER TABLE ledgers ADD COLUMN starter TEXT NOT NULL DEFAULT '';

-- What tells a new message of the user's from those that a run has had.
ALTER TABLE requests ADD COLUMN message BIGINT NOT NULL DEFAULT 0; -- a hash of the turn's id or of the user's words
ALTER TABLE requests ADD COLUMN bare BOOLEAN NOT NULL DEFAULT FALSE; -- it had no tools, or was a side request
