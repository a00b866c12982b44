-- The requests in flight, so that one process can show those of another. A process that has none has no row.
CREATE TABLE activity (
  process TEXT PRIMARY KEY,
  expires BIGINT NOT NULL, -- unless its process writes it again
  body    BLOB NOT NULL -- JSON
);
