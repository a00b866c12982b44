package store

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"

	"tsugi/internal/stats"
)

// A cohort is the runs that neither a report nor retention tells apart, and the store keeps each one's sums. Every run is
// in one with no entry, for its bytes. A task is also in one for each of its trials.
type cohort struct {
	Active  int64  `json:"active"`           // the day of their latest request, or retired
	Started int64  `json:"started,omitzero"` // the day of their first, if they have an entry with no draw
	Caller  string `json:"caller,omitzero"`
	entry
}

// retired is the day of the tasks that retention has removed. They still count toward their trial's verdict, which would
// otherwise never come for a narrow trial, and would get a new chance to be wrong with each turnover of the store.
const retired = 0

const dayMicros = int64(24 * time.Hour / time.Microsecond)

// idsPerDay keeps cohorts in the order of their last days.
const idsPerDay = 1 << 44

func (c cohort) id() int64 {
	hash := sha256.Sum256(encode(&c))
	return c.Active*idsPerDay + int64(binary.BigEndian.Uint64(hash[:])%idsPerDay)
}

type cohortSums struct {
	sums
	Bytes int       `json:"bytes,omitzero"`
	Arm   stats.Arm `json:"arm,omitzero"`
}

func (s *cohortSums) add(other *cohortSums, sign int) {
	s.sums.add(&other.sums, sign)
	s.Bytes += sign * other.Bytes
	s.Arm.Add(&other.Arm, float64(sign))
}

type cohortRow struct {
	cohort
	cohortSums
}

// cohortChanges are those of one transaction, which has batchLock.
type cohortChanges struct {
	cohorts map[cohort]*cohortChange
	roots   map[runID]*rootChange
}

type cohortChange struct {
	in, out  cohortSums
	earliest int64
}

// A rootChange is what a run's subagents have done.
type rootChange struct {
	in, out sums
	entries entries
}

func newCohortChanges() *cohortChanges {
	return &cohortChanges{map[cohort]*cohortChange{}, map[runID]*rootChange{}}
}

func (c *cohortChanges) of(key cohort) *cohortChange {
	if c.cohorts[key] == nil {
		c.cohorts[key] = &cohortChange{earliest: math.MaxInt64}
	}
	return c.cohorts[key]
}

func (c *cohortChanges) rootOf(s *share) *rootChange {
	id := runID{s.Caller, s.Root}
	if c.roots[id] == nil {
		c.roots[id] = new(rootChange)
	}
	return c.roots[id]
}

// remove takes a run out of its cohorts. What a subagent did stays a part of its task.
func (c *cohortChanges) remove(s *share) {
	for key, sums := range s.cohorts {
		c.of(key).out.add(sums, 1)
	}
}

// retire keeps a task that is being removed for its trials.
func (c *cohortChanges) retire(s *share) {
	for key, sums := range s.cohorts {
		if key.drawn() {
			key.Active = retired
			c.of(key).enter(sums, s.Started*dayMicros)
		}
	}
}

func (c *cohortChange) enter(sums *cohortSums, started int64) {
	c.in.add(sums, 1)
	c.earliest = min(c.earliest, started)
}

// leave takes out a share that is about to change and to join again.
func (c *cohortChanges) leave(s *share) {
	if c.remove(s); s.Root != "" {
		c.rootOf(s).out.add(&s.Own, 1)
	}
}

// join puts a run in the cohorts of its times, and returns its share as it is stored.
func (c *cohortChanges) join(s *share, caller string, started, updated int64) []byte {
	s.Caller, s.Started, s.Active = caller, started/dayMicros, updated/dayMicros
	for key, sums := range s.cohorts {
		c.of(key).enter(sums, started)
	}
	if s.Root != "" {
		root := c.rootOf(s)
		root.in.add(&s.Own, 1)
		root.entries.add(s.Entries...)
	}
	return encode(s)
}

// edit changes the share of a run, if the store holds it.
func (c *cohortChanges) edit(t *tx, id runID, change func(*share)) {
	var number, started, updated int64
	var body []byte
	var found bool
	found, t.err = t.query(t.ctx, `SELECT number, started, updated, share FROM runs WHERE id = $1 AND caller = $2`, id.id, id.caller).
		find(&number, &started, &updated, &body)
	if found {
		s := decode[share](body)
		c.leave(s)
		change(s)
		t.exec(`UPDATE runs SET share = $2 WHERE number = $1`, number, c.join(s, id.caller, started, updated))
	}
}

// write comes after the transaction's own runs have been written, as it reads those that are roots.
func (c *cohortChanges) write(t *tx) {
	roots := c.roots
	c.roots = map[runID]*rootChange{} // these edits leave Own as it is, so they need go no further up
	for id, change := range roots {
		c.edit(t, id, func(root *share) {
			root.Subagents.add(&change.in, 1)
			root.Subagents.add(&change.out, -1)
			root.Entries.add(change.entries...)
		})
	}
	for key, change := range c.cohorts {
		var body []byte
		id, earliest := key.id(), change.earliest
		_, t.err = t.query(t.ctx, `SELECT earliest, body FROM cohorts WHERE id = $1`, id).find(&earliest, &body)
		all := cohortRow{key, decode[cohortRow](body).cohortSums}
		all.add(&change.in, 1)
		all.add(&change.out, -1)
		if all.Runs <= 0 {
			t.exec(`DELETE FROM cohorts WHERE id = $1`, id)
			continue
		}
		t.exec(`INSERT INTO cohorts (id, caller, earliest, bytes, body) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (id) DO UPDATE SET earliest = $3, bytes = $4, body = $5`,
			id, key.Caller, min(earliest, change.earliest), all.Bytes, encode(&all))
	}
}

func hasRun(t *tx, id runID) bool {
	return t.exists(`SELECT 1 FROM runs WHERE id = $1 AND caller = $2`, id.id, id.caller)
}
