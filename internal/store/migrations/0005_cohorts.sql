-- The sums of the runs that the store holds, so that neither a trial nor retention has to read them all.
CREATE TABLE cohorts (
  id       INTEGER PRIMARY KEY, -- the day of their latest request, counted from 1970, above 44 bits of a hash of the cohort
  caller   TEXT NOT NULL,
  earliest BIGINT NOT NULL, -- the first start of any run that it has had
  bytes    BIGINT NOT NULL, -- as in body
  body     BLOB NOT NULL -- JSON: the cohort and its sums
);

-- A run whose share lacks some of its requests is counted again from its records. That is every run so far, and any that
-- an older replica goes on to write.
ALTER TABLE runs ADD COLUMN share BLOB; -- JSON: its cohort, and what it adds to that
ALTER TABLE runs ADD COLUMN counted BIGINT NOT NULL DEFAULT 0; -- the requests in its share
CREATE INDEX runs_uncounted ON runs (number) WHERE counted <> requests;

CREATE INDEX runs_by_caller ON runs (caller, updated);
CREATE INDEX runs_by_tools ON runs (tools) WHERE tools IS NOT NULL;
CREATE INDEX accounts_by_age ON accounts (updated);
CREATE INDEX reservations_by_account ON reservations (account);
CREATE INDEX ledgers_by_age ON ledgers (updated);
CREATE INDEX paths_by_age ON paths (sent);

-- A reply with neither a lease nor a body has been given up for room, and its key stays taken.
CREATE INDEX replies_by_age ON replies ((request IS NOT NULL AND body IS NOT NULL), expires);

-- From now on a set goes with the last run that declares it.
DELETE FROM toolsets WHERE NOT EXISTS (SELECT 1 FROM runs WHERE tools = toolsets.hash);
