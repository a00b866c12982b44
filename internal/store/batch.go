package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// batchLock covers runs and all that hangs on them, so that replicas cannot deadlock over their rows.
const batchLock = "runs"

// A batch is what some requests add to the store, merged by run and by total.
type batch struct {
	runs     map[runID]*runRow
	totals   map[totalKey]*Tally
	health   healthNews
	requests []requestRow
	size     int

	tried    bool // a write has failed, though perhaps only its answer was lost
	orphaned bool // it continues a conversation that has been deleted
}

type runID struct{ caller, id string }

func idOf(r run.Identity) runID { return runID{safeName(r.Caller), safeName(r.ID)} }

type runRow struct {
	runID
	parent, root     string
	started, updated int64
	requests         int
	usage            llm.Usage
	cost             cost.Amount
	model            string
	answeredBy       string // side requests aside
	state            route.State
	sums             sums
	entries          entries
	first            *Tally // of its first request here

	base     []byte // of its first snapshot
	messages []messageRow
	openings map[string][]byte
	latest   *snapshot

	// These are found as it is written.
	number int64
	rooted bool // it has another run for a root, and the store holds that
	grown  int  // the bytes that its requests and messages add
}

// A storedRun is a run's row before a batch adds to it.
type storedRun struct {
	found            bool
	started, updated int64
	version          int
	pointerSize      int
	tools, share     []byte
}

type requestRow struct {
	id            string
	run           *runRow
	body, pointer []byte
	step          int
	mark          int64
	trace         run.Trace
	outline       outline
}

type totalKey struct {
	hour                       int64
	caller, model, route, path string
}

func totalKeyOf(at time.Time, caller, model, route, path string) totalKey {
	return totalKey{at.Truncate(time.Hour).UnixMicro(), safeName(caller), safeName(model), safeName(route), safeName(path)}
}

// total returns the sums that a request adds to under a model.
func (b *batch) total(request *Request, model string) *Tally {
	key := totalKeyOf(request.Time, request.Run.Caller, model, request.Route, request.Path)
	if b.totals[key] == nil {
		b.totals[key] = new(Tally)
	}
	return b.totals[key]
}

func (b *batch) add(id runID, request *Request) *runRow {
	total := b.total(request, request.Model)
	total.countRequest(request)
	for _, attempt := range request.Decision.Attempts {
		b.total(request, attempt.Model).countAttempt(attempt)
	}
	b.health.add(request)

	r := b.runs[id]
	if r == nil {
		r = &runRow{runID: id, parent: safeName(request.Run.Parent), started: request.Time.UnixMicro(), first: total}
		r.root = cmp.Or(safeName(request.Run.Root), id.id)
		b.runs[id] = r
	}
	r.updated = max(r.updated, request.Time.Add(request.Duration).UnixMicro())
	r.requests++
	r.sums.count(request)
	if e := entryOf(request); e.drawn() {
		r.entries.add(e)
	}
	r.usage.Add(request.Decision.Usage())
	r.cost = r.cost.Plus(request.Decision.Cost)
	if !request.Failed() {
		r.model = cmp.Or(safeName(request.Model), r.model)
	}
	if !request.Failed() && !request.Decision.Side {
		r.answeredBy = cmp.Or(safeName(request.Model), r.answeredBy)
	}
	if state := request.Decision.State; state.Version > 0 && state.Version >= r.state.Version {
		r.state = state
	}
	return r
}

func (b *batch) addSnapshot(r *runRow, s *snapshot) {
	if r.latest == nil {
		r.base = s.base
	}
	if s.tools != nil && (r.latest == nil || r.latest.tools != s.tools) && !s.tools.cached() {
		b.size += len(s.tools.body)
	}
	r.latest, r.messages = s, append(r.messages, s.messages...)
	if s.opening != nil {
		if r.openings == nil {
			r.openings = map[string][]byte{}
		}
		r.openings[string(s.opening.hash)] = s.opening.body
	}
	b.size += s.size
	for _, m := range s.marks {
		s.seen.add(m)
	}
}

func (b *batch) write(t *tx) error {
	if b.tried && t.exists(`SELECT 1 FROM requests WHERE id = $1`, b.requests[0].id) {
		return nil
	}
	last, before := t.sum(`SELECT COALESCE(MAX(number), 0) FROM runs`), map[*runRow]storedRun{}
	started := map[*Tally]int{}
	for _, r := range b.runs {
		if before[r] = r.read(t); !before[r].found {
			last++
			r.number = last
			started[r.first]++
		}
		r.grown = b.writeMessages(t, r, before[r].found)
	}
	for _, row := range b.requests {
		row.run.grown += (len(row.body) + len(row.pointer) + rowOverhead) * int(t.exec(
			`INSERT INTO requests (id, run, body, checkpoint, step, mark, message, bare,
					trouble, owner, prompt_tokens, known_tokens, cached_tokens, price_usd, unpriced, changed_model)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) ON CONFLICT DO NOTHING`,
			row.outline.after(row.id, row.run.number, row.body, blob(row.pointer), row.step, row.mark, row.trace.Message, row.trace.Bare)...))
	}
	cohorts, toolsets := newCohortChanges(), map[*toolset]bool{}
	var replaced [][]byte // sets of tools
	for r, was := range before {
		root := runID{r.caller, r.root}
		r.rooted = root != r.runID && (b.runs[root] != nil || hasRun(t, root))
		if r.write(t, was, cohorts) && !bytes.Equal(r.tools(), was.tools) {
			toolsets[r.latest.tools], replaced = true, append(replaced, was.tools)
		}
	}
	cohorts.write(t)
	for set := range toolsets {
		if set != nil && !t.exists(`SELECT 1 FROM toolsets WHERE hash = $1`, set.hash[:]) {
			t.exec(`INSERT INTO toolsets (hash, body) VALUES ($1, $2)`, set.hash[:], set.body)
		}
	}
	for _, hash := range replaced {
		dropTools(t, hash)
	}
	for key, sum := range b.totals {
		sum.Runs = started[sum]
		writeTotal(t, key, sum)
	}
	b.health.write(t)
	return nil
}

func (r *runRow) read(t *tx) (was storedRun) {
	was.started = r.started
	was.found, t.err = t.query(t.ctx, `SELECT number, started, updated, state_version, COALESCE(length(checkpoint), 0), tools, share
		FROM runs WHERE id = $1 AND caller = $2`, r.id, r.caller).
		find(&r.number, &was.started, &was.updated, &was.version, &was.pointerSize, &was.tools, &was.share)
	return was
}

// tools returns the hash of those that its latest checkpoint declares.
func (r *runRow) tools() []byte {
	if r.latest == nil || r.latest.tools == nil {
		return nil
	}
	return r.latest.tools.hash[:]
}

// write adds the row to its run, or starts the run. It reports whether the run has a new checkpoint.
func (r *runRow) write(t *tx, was storedRun, cohorts *cohortChanges) (advanced bool) {
	var state, pointer []byte
	home, answeredBy := cmp.Or(safeName(r.state.Home), r.model), r.answeredBy
	share := decode[share](was.share)
	cohorts.leave(share)
	late := r.state.Version < was.version // replicas may write a run's requests out of order
	if late {
		home, answeredBy = "", ""
	} else if r.state.Version > 0 {
		state = encode(&r.state)
	}
	if r.latest != nil && (!late || r.updated >= was.updated) {
		pointer = r.latest.pointer
		share.Bytes += len(pointer) - was.pointerSize
	}
	if !was.found {
		share.Bytes += rowOverhead
	}
	share.Bytes += r.grown
	share.Own.add(&r.sums, 1)
	share.Entries.add(r.entries...)
	counted := r.requests
	if share.Root == "" && r.rooted {
		share.Root = r.root
	} else if share.Root == "" && r.parent != "" {
		counted = 0 // so that a recount looks for its root again
	}
	updated := max(r.updated, was.updated)
	values := []any{
		r.number, updated, r.requests, r.usage.Input, sql.NullInt64{Int64: int64(r.usage.CacheRead), Valid: r.usage.CacheKnown},
		r.usage.Output, r.cost.USD, r.state.Switches, r.state.Recoveries, home, max(r.state.Version, was.version), blob(state),
		blob(pointer), blob(r.tools()), r.cost.Unknown, cohorts.join(share, r.caller, was.started, updated), counted, answeredBy,
	}
	if !was.found {
		t.exec(`INSERT INTO runs (number, updated, requests, input_tokens, cache_read_tokens, output_tokens, cost_usd, switches,
				recoveries, model, state_version, state, checkpoint, tools, cost_unknown, share, counted, answered_by,
				id, caller, parent, started)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
			append(values, r.id, r.caller, r.parent, r.started)...)
		return pointer != nil
	}
	t.exec(`UPDATE runs SET updated = $2, requests = requests + $3, counted = counted + $17, input_tokens = input_tokens + $4,
			cache_read_tokens = COALESCE(cache_read_tokens + $5, cache_read_tokens, $5),
			output_tokens = output_tokens + $6, cost_usd = cost_usd + $7, cost_unknown = cost_unknown OR $15,
			switches = CASE WHEN switches < $8 THEN $8 ELSE switches END,
			recoveries = CASE WHEN recoveries < $9 THEN $9 ELSE recoveries END,
			model = COALESCE(NULLIF($10, ''), model), state_version = $11, state = COALESCE($12, state),
			answered_by = COALESCE(NULLIF($18, ''), answered_by),
			checkpoint = COALESCE($13, checkpoint), tools = CASE WHEN $13 IS NULL THEN tools ELSE $14 END, share = $16
		WHERE number = $1`, values...)
	return pointer != nil
}

// writeMessages returns how many bytes they add.
func (b *batch) writeMessages(t *tx, r *runRow, known bool) (grown int) {
	if r.base != nil && !t.exists(`SELECT 1 FROM messages WHERE run = $1 AND hash = $2`, r.number, r.base) && t.err == nil {
		b.orphaned = true
	}
	insert := func(m messageRow) {
		grown += (len(m.body) + rowOverhead) * int(t.exec(`INSERT INTO messages (run, hash, parent, body, packed) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (run, hash) DO NOTHING`, r.number, m.hash, blob(m.parent), m.body, m.packed))
	}
	for hash, body := range r.openings {
		if known {
			grown -= int(t.sum(`DELETE FROM messages WHERE run = $1 AND hash = $2 RETURNING length(body) + $3`,
				r.number, []byte(hash), rowOverhead))
		}
		insert(messageRow{hash: []byte(hash), body: body})
	}
	for _, m := range r.messages {
		insert(m)
	}
	return grown
}

func writeTotal(t *tx, key totalKey, sum *Tally) {
	t.exec(`INSERT INTO totals (hour, caller, model, route, path, requests, errors, runs, input_tokens,
			known_input_tokens, cache_read_tokens, output_tokens, cost_usd, switches, recoveries, first_token, duration,
			attempts, failures, cost_unknown, finished, unfinished)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
		ON CONFLICT (hour, caller, model, route, path) DO UPDATE SET
			requests = totals.requests + $6, errors = totals.errors + $7, runs = totals.runs + $8,
			input_tokens = totals.input_tokens + $9, known_input_tokens = totals.known_input_tokens + $10,
			cache_read_tokens = totals.cache_read_tokens + $11, output_tokens = totals.output_tokens + $12,
			cost_usd = totals.cost_usd + $13, switches = totals.switches + $14, recoveries = totals.recoveries + $15,
			first_token = totals.first_token + $16, duration = totals.duration + $17,
			attempts = totals.attempts + $18, failures = totals.failures + $19, cost_unknown = totals.cost_unknown OR $20,
			finished = totals.finished + $21, unfinished = totals.unfinished + $22`,
		key.hour, key.caller, key.model, key.route, key.path, sum.Requests, sum.Errors, sum.Runs, sum.Input, sum.KnownInput,
		sum.CacheRead, sum.Output, sum.Cost.USD, sum.Switches, sum.Recoveries,
		sum.firstToken.Microseconds(), sum.duration.Microseconds(), sum.Attempts, sum.Failures, sum.Cost.Unknown, sum.Finished, sum.Unfinished)
}
