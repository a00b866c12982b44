package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/cost"
	"tsugi/internal/route"
)

// A cohort is the runs that no report tells apart. The store keeps each one's sums, and every run its share in them, so
// that it can be taken out again when it moves to another cohort or is removed.
type cohort struct {
	Active  int64  `json:"active"` // a day, as is Started
	Started int64  `json:"started"`
	Caller  string `json:"caller,omitzero"`
	Route   string `json:"route,omitzero"`
	Trial   string `json:"trial,omitzero"`
	Home    string `json:"home,omitzero"`
}

const dayMicros = int64(24 * time.Hour / time.Microsecond)

// idsPerDay keeps cohorts in the order of their last days, so that a period is a range of ids.
const idsPerDay = 1 << 44

func (c cohort) id() int64 {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %q", c.Started, c.Caller, c.Route, c.Trial, c.Home))
	return c.Active*idsPerDay + int64(binary.BigEndian.Uint64(hash[:])%idsPerDay)
}

func (c *cohort) place(state route.State) {
	c.Route, c.Trial, c.Home = safeName(state.Route), safeName(state.Trial), safeName(state.Home)
}

// sums are those of whole runs. They are stored, and only ever gain members, each of which can be subtracted.
type sums struct {
	Runs       int            `json:"runs,omitzero"`
	Bytes      int            `json:"bytes,omitzero"` // of their rows in runs, requests and messages
	Paths      map[string]int `json:"paths,omitempty"`
	Attempts   int            `json:"attempts,omitzero"`
	Failures   int            `json:"failures,omitzero"`
	Input      int            `json:"input,omitzero"`
	KnownInput int            `json:"known,omitzero"`
	CacheRead  int            `json:"cached,omitzero"`
	Output     int            `json:"output,omitzero"`
	USD        float64        `json:"usd,omitzero"`
	Unpriced   int            `json:"unpriced,omitzero"` // requests
	Switches   int            `json:"switches,omitzero"`
	Recoveries int            `json:"recoveries,omitzero"`
	Errors     int            `json:"errors,omitzero"` // of unrecovered requests
	Micros     int64          `json:"micros,omitzero"`
}

// add takes other in, or with a sign of -1 out.
func (s *sums) add(other *sums, sign int) {
	for path, n := range other.Paths {
		if s.Paths == nil {
			s.Paths = map[string]int{}
		}
		if s.Paths[path] += sign * n; s.Paths[path] == 0 {
			delete(s.Paths, path)
		}
	}
	s.Runs += sign * other.Runs
	s.Bytes += sign * other.Bytes
	s.Attempts += sign * other.Attempts
	s.Failures += sign * other.Failures
	s.Input += sign * other.Input
	s.KnownInput += sign * other.KnownInput
	s.CacheRead += sign * other.CacheRead
	s.Output += sign * other.Output
	s.Unpriced += sign * other.Unpriced
	s.Switches += sign * other.Switches
	s.Recoveries += sign * other.Recoveries
	s.Errors += sign * other.Errors
	s.Micros += int64(sign) * other.Micros
	const places = 1e12 // rounding lets a cost be taken out without a trace
	s.USD = max(0, math.Round((s.USD+float64(sign)*other.USD)*places)/places)
}

// count adds a request, with all its attempts.
func (s *sums) count(request *Request) {
	var t Tally
	t.countRequest(request)
	for _, attempt := range request.Decision.Attempts {
		t.countAttempt(attempt)
	}
	s.add(&sums{
		Paths: map[string]int{request.Path: 1}, Attempts: t.Attempts, Failures: t.Failures, Input: t.Input, KnownInput: t.KnownInput,
		CacheRead: t.CacheRead, Output: t.Output, USD: t.Cost.USD, Switches: t.Switches, Recoveries: t.Recoveries,
		Micros: t.duration.Microseconds(),
	}, 1)
	if t.Cost.Unknown {
		s.Unpriced++
	}
	if request.unrecovered() {
		s.Errors++
	}
}

func (s *sums) tally(name string) Tally {
	t := Tally{
		Name: name, Runs: s.Runs, Paths: s.Paths, Attempts: s.Attempts, Failures: s.Failures, Input: s.Input, KnownInput: s.KnownInput,
		CacheRead: s.CacheRead, Output: s.Output, Cost: cost.Amount{USD: s.USD, Unknown: s.Unpriced > 0}, Switches: s.Switches,
		Recoveries: s.Recoveries, Errors: s.Errors, duration: time.Duration(s.Micros) * time.Microsecond,
	}
	for _, n := range s.Paths {
		t.Requests += n
	}
	t.workOut()
	return t
}

// A share is the sums of one run in its cohort, or of all.
type share struct {
	cohort
	sums
}

// readShare takes a damaged one for none, since it must not keep requests from being written.
func readShare(body []byte) *share {
	s := new(share)
	if body != nil && json.Unmarshal(body, s) != nil {
		return new(share)
	}
	return s
}

// cohortChanges are those of one transaction, which has batchLock.
type cohortChanges map[cohort]*cohortChange

type cohortChange struct {
	in, out  sums
	earliest int64
}

func (c cohortChanges) of(key cohort) *cohortChange {
	if c[key] == nil {
		c[key] = &cohortChange{earliest: math.MaxInt64}
	}
	return c[key]
}

func (c cohortChanges) leave(s *share) {
	if s.Runs > 0 {
		c.of(s.cohort).out.add(&s.sums, 1)
	}
}

// join puts a run in the cohort of its times, and returns its share as it is stored.
func (c cohortChanges) join(s *share, started, updated int64) []byte {
	s.Runs, s.Started, s.Active = 1, started/dayMicros, updated/dayMicros
	change := c.of(s.cohort)
	change.in.add(&s.sums, 1)
	change.earliest = min(change.earliest, started)
	return encode(s)
}

func (c cohortChanges) write(t *tx) {
	for key, change := range c {
		var body []byte
		id, earliest := key.id(), change.earliest
		_, t.err = t.query(t.ctx, `SELECT earliest, body FROM cohorts WHERE id = $1`, id).find(&earliest, &body)
		all := share{key, readShare(body).sums}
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

// An uncountedRun has requests that an earlier release wrote, and so did not add to its share.
type uncountedRun struct {
	number, started, updated, requests int64
	share                              share
}

// recount gives such runs their shares. It reads their records without a lock, so that a large store is served meanwhile.
func (s *Store) recount(ctx context.Context) error {
	for after := int64(0); ; {
		runs, err := s.uncounted(ctx, after)
		if err != nil || runs == nil {
			return s.db.wrap(err)
		}
		err = s.db.update(ctx, removal, func(t *tx) error {
			changes := cohortChanges{}
			for _, r := range runs {
				var body []byte
				var same bool // or else it has gone on since, and is counted the next time
				same, t.err = t.query(ctx, `SELECT share FROM runs WHERE number = $1 AND updated = $2 AND requests = $3`,
					r.number, r.updated, r.requests).find(&body)
				if same {
					changes.leave(readShare(body))
					t.exec(`UPDATE runs SET share = $2, counted = requests WHERE number = $1`,
						r.number, changes.join(&r.share, r.started, r.updated))
				}
			}
			changes.write(t)
			return nil
		})
		if err != nil {
			return err
		}
		after = runs[len(runs)-1].number
	}
}

// uncounted returns the next few such runs, with their shares as they should be.
func (s *Store) uncounted(ctx context.Context, after int64) (runs []uncountedRun, err error) {
	var r uncountedRun
	var body []byte
	err = s.db.query(ctx, `SELECT number, started, updated, requests, caller, state, $2 + COALESCE(length(checkpoint), 0) +
			(SELECT COALESCE(SUM(length(body) + $2), 0) FROM messages WHERE run = r.number) +
			(SELECT COALESCE(SUM(length(body) + COALESCE(length(checkpoint), 0) + $2), 0) FROM requests WHERE run = r.number)
		FROM runs r WHERE counted <> requests AND number > $1 ORDER BY number LIMIT 200`, after, rowOverhead).each(func() error {
		var state route.State
		_ = json.Unmarshal(body, &state) // a run that has none is on no route
		r.share.place(state)
		runs = append(runs, r)
		return nil
	}, &r.number, &r.started, &r.updated, &r.requests, &r.share.Caller, &body, &r.share.Bytes)
	var unpacker unpacker
	for i := 0; i < len(runs) && err == nil; i++ {
		err = s.db.query(ctx, `SELECT body FROM requests WHERE run = $1`, runs[i].number).each(func() error {
			if request, err := unpacker.request(body); err == nil { // a damaged one is reported to whoever asks for it
				runs[i].share.count(request)
			}
			return nil
		}, &body)
	}
	return runs, err
}
