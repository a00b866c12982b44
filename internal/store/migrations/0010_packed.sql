-- A packed row holds all the messages after its parent's, as a JSON array in Snappy's block format.
ALTER TABLE messages ADD COLUMN packed BOOLEAN NOT NULL DEFAULT FALSE;
