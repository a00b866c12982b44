-- Written for SQLite. On PostgreSQL, BLOB is BYTEA and INTEGER PRIMARY KEY is an identity column.
-- Times are microseconds since 1970, and money is USD. A released migration is never edited.

CREATE TABLE runs (
  number            INTEGER PRIMARY KEY,
  id                TEXT NOT NULL,
  caller            TEXT NOT NULL,
  parent            TEXT NOT NULL,
  started           BIGINT NOT NULL,
  updated           BIGINT NOT NULL,
  model             TEXT NOT NULL, -- its home
  requests          BIGINT NOT NULL,
  input_tokens      BIGINT NOT NULL,
  cache_read_tokens BIGINT, -- NULL if no backend said
  output_tokens     BIGINT NOT NULL,
  cost_usd          DOUBLE PRECISION NOT NULL,
  switches          BIGINT NOT NULL,
  recoveries        BIGINT NOT NULL,
  state_version     BIGINT NOT NULL,
  tools             BLOB, -- toolsets.hash
  state             BLOB, -- JSON: the router's
  checkpoint        BLOB, -- JSON: where in messages the latest conversation ends, and its reply
  UNIQUE (id, caller)
);
CREATE INDEX runs_by_age ON runs (updated);

CREATE TABLE requests (
  number     INTEGER PRIMARY KEY,
  id         TEXT NOT NULL UNIQUE,
  run        BIGINT NOT NULL,
  body       BLOB NOT NULL, -- JSON, in zlib with the dictionary of pack.go
  checkpoint BLOB -- as in runs, if a later request may continue from this one
);
CREATE INDEX requests_by_run ON requests (run);

-- A tree for each run: a message is known by the hash of the conversation up to it.
CREATE TABLE messages (
  run    BIGINT NOT NULL,
  hash   BLOB NOT NULL,
  parent BLOB, -- NULL for the first message, and for the system text
  body   BLOB NOT NULL, -- JSON
  PRIMARY KEY (run, hash)
);

CREATE TABLE toolsets (
  hash BLOB PRIMARY KEY,
  body BLOB NOT NULL -- JSON
);

-- Totals outlive the runs that they count.
CREATE TABLE totals (
  hour               BIGINT NOT NULL, -- its start
  caller             TEXT NOT NULL,
  model              TEXT NOT NULL,
  route              TEXT NOT NULL,
  path               TEXT NOT NULL,
  requests           BIGINT NOT NULL,
  errors             BIGINT NOT NULL,
  runs               BIGINT NOT NULL, -- that started with one of these requests
  input_tokens       BIGINT NOT NULL,
  known_input_tokens BIGINT NOT NULL, -- of the requests whose cached count was reported
  cache_read_tokens  BIGINT NOT NULL,
  output_tokens      BIGINT NOT NULL,
  cost_usd           DOUBLE PRECISION NOT NULL,
  switches           BIGINT NOT NULL,
  recoveries         BIGINT NOT NULL,
  first_token        BIGINT NOT NULL, -- a sum, in microseconds
  duration           BIGINT NOT NULL, -- likewise
  PRIMARY KEY (hour, caller, model, route, path)
);

-- One row for a root run that effect rules applied to, and one for each subagent that leads to it.
CREATE TABLE ledgers (
  caller  TEXT NOT NULL,
  run     TEXT NOT NULL,
  parent  TEXT NOT NULL,
  updated BIGINT NOT NULL,
  turn    BLOB, -- JSON
  PRIMARY KEY (caller, run)
);

CREATE TABLE effects (
  caller   TEXT NOT NULL,
  root     TEXT NOT NULL,
  id       TEXT NOT NULL,
  identity TEXT NOT NULL,
  ended    BOOLEAN NOT NULL,
  body     BLOB NOT NULL, -- JSON
  content  BLOB, -- JSON: its arguments and result
  PRIMARY KEY (caller, root, id)
);

CREATE TABLE accounts (
  name    TEXT PRIMARY KEY,
  spent   DOUBLE PRECISION NOT NULL,
  updated BIGINT NOT NULL
);

CREATE TABLE reservations (
  lease   TEXT NOT NULL,
  account TEXT NOT NULL,
  usd     DOUBLE PRECISION NOT NULL,
  expires BIGINT NOT NULL,
  PRIMARY KEY (lease, account)
);

CREATE TABLE replies (
  id      TEXT PRIMARY KEY, -- a hash of the caller and the key
  request BLOB, -- a hash of the request's body
  lease   TEXT, -- set while the reply is being made
  expires BIGINT NOT NULL,
  body    BLOB
);
