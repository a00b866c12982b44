-- Whether a run's task was done, if anyone has said.
ALTER TABLE runs ADD COLUMN outcome BLOB; -- JSON: that, and the total that counts it
ALTER TABLE totals ADD COLUMN finished BIGINT NOT NULL DEFAULT 0; -- runs
ALTER TABLE totals ADD COLUMN unfinished BIGINT NOT NULL DEFAULT 0;

-- A trial counts a run together with its subagents, and needs more sums, so every run is counted again from its records.
DELETE FROM cohorts;
UPDATE runs SET share = NULL, counted = 0 WHERE share IS NOT NULL;
