-- The sums of the runs that the store holds, so that neither a trial nor retention has to read them all.
CREATE TABLE cohorts (
  active   BIGINT NOT NULL, -- the day of their latest request, counted from 1970
  started  BIGINT NOT NULL, -- and of their first
  caller   TEXT NOT NULL,
  route    TEXT NOT NULL,
  trial    TEXT NOT NULL,
  home     TEXT NOT NULL,
  earliest BIGINT NOT NULL, -- the first start of any run that it has had
  bytes    BIGINT NOT NULL, -- as in sums
  sums     BLOB NOT NULL, -- JSON
  PRIMARY KEY (active, started, caller, route, trial, home)
);
CREATE INDEX cohorts_by_caller ON cohorts (caller, active);

-- A run whose share lacks some of its requests is counted again from its records. That is every run so far, and any that
-- an older replica goes on to write.
ALTER TABLE runs ADD COLUMN share BLOB; -- JSON: its cohort, and what it adds to that
ALTER TABLE runs ADD COLUMN counted BIGINT NOT NULL DEFAULT 0; -- the requests in its share
CREATE INDEX runs_uncounted ON runs (number) WHERE counted <> requests;

CREATE INDEX runs_by_caller ON runs (caller, updated);
CREATE INDEX runs_by_parent ON runs (parent, caller) WHERE parent <> '';
CREATE INDEX runs_by_tools ON runs (tools) WHERE tools IS NOT NULL;
CREATE INDEX totals_by_caller ON totals (caller, hour);
CREATE INDEX accounts_by_age ON accounts (updated);
CREATE INDEX reservations_by_account ON reservations (account);
CREATE INDEX reservations_by_age ON reservations (expires);
CREATE INDEX ledgers_by_age ON ledgers (updated);
CREATE INDEX paths_by_age ON paths (sent);

-- A reply with neither a lease nor a body has been given up for room, and its key stays taken.
CREATE INDEX replies_by_age ON replies (expires);
CREATE INDEX replies_kept ON replies (expires) WHERE request IS NOT NULL AND body IS NOT NULL;

-- requests.mark of a run's last request, once that has been removed and its effects have not.
ALTER TABLE paths ADD COLUMN mark BIGINT NOT NULL DEFAULT 0;
CREATE INDEX paths_by_mark ON paths (mark) WHERE mark <> 0;

-- From now on a set goes with the last run that declares it.
DELETE FROM toolsets WHERE NOT EXISTS (SELECT 1 FROM runs WHERE tools = toolsets.hash);
