-- What lists and charts need of a request, so that they unpack no record. trouble is NULL until these are filled in from
-- the record: in every request so far, and in any that an older replica goes on to write.
-- No name is that of a column of runs, which would break that replica's joins.
ALTER TABLE requests ADD COLUMN trouble TEXT; -- '' for none
ALTER TABLE requests ADD COLUMN owner TEXT NOT NULL DEFAULT ''; -- its run's caller
ALTER TABLE requests ADD COLUMN changed_model BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE requests ADD COLUMN prompt_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN known_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN cached_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN price_usd DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN unpriced BOOLEAN NOT NULL DEFAULT FALSE;

-- A request that went well is in none of these.
CREATE INDEX requests_without_outline ON requests (number) WHERE trouble IS NULL;
CREATE INDEX requests_by_trouble ON requests (trouble, number) WHERE trouble <> '';
CREATE INDEX requests_by_owners_trouble ON requests (owner, trouble, number) WHERE trouble <> '';

-- The model that gave a run's latest reply, which is not its home after a rescue or an escalation.
ALTER TABLE runs ADD COLUMN answered_by TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_parent ON runs (caller, parent, updated) WHERE parent <> '';

-- How each model's latest calls went, on all replicas.
CREATE TABLE health (
  model TEXT PRIMARY KEY,
  body  BLOB NOT NULL -- JSON, with nothing that a caller or a backend said
);
