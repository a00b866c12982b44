package store

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/progress"
	"tsugi/internal/route"
)

// A Trouble is what went wrong in a request, by which requests are listed. Each has only the first that fits.
type Trouble string

// The troubles.
const (
	Failed   Trouble = "failed"   // the client got an error
	Stuck    Trouble = "stuck"    // a step was taken about a run that only repeats
	Rescued  Trouble = "rescued"  // it was answered after a fault
	Flawed   Trouble = "flawed"   // a model had a fault that no attempt made good, and the client got a reply all the same
	Withheld Trouble = "withheld" // a call would have repeated an effect
	Repaired Trouble = "repaired"
)

// NoteWithheld is the note of a call that would have repeated an effect.
const NoteWithheld NoteKind = "effect withheld"

// Trouble returns "" for a request that went well.
func (r *Request) Trouble() Trouble {
	switch {
	case r.Failed():
		return Failed
	case r.Decision.Progress != "":
		return Stuck
	case r.Path == string(Rescued):
		return Rescued
	case slices.ContainsFunc(r.Decision.Attempts, route.AttemptRecord.Blamed):
		return Flawed
	case slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Kind == NoteWithheld }):
		return Withheld
	case r.Path == string(Repaired):
		return Repaired
	}
	return ""
}

// A Use is the tokens and the cost of one request, or of several.
type Use struct {
	Input      int
	KnownInput int // whose cached count was reported
	CacheRead  int
	Cost       cost.Amount
}

// Plus returns the sum of two.
func (u Use) Plus(v Use) Use {
	return Use{u.Input + v.Input, u.KnownInput + v.KnownInput, u.CacheRead + v.CacheRead, u.Cost.Plus(v.Cost)}
}

// Use returns that of the requests which the tally sums up.
func (t *Tally) Use() Use { return Use{t.Input, t.KnownInput, t.CacheRead, t.Cost} }

// Use returns that of all the request's attempts.
func (r *Request) Use() Use { return tallyOf(r).Use() }

// An outline is what a request's row has beside its record.
type outline struct {
	trouble      Trouble
	caller       string
	changedModel bool
	Use
}

func outlineOf(r *Request) outline {
	d := &r.Decision
	changed := d.Result == route.Switched || d.Result == route.Moved || d.Progress == progress.Escalation || d.Progress == progress.Stop
	return outline{r.Trouble(), safeName(r.Run.Caller), changed, r.Use()}
}

// after returns the arguments of a statement: some, and then the outline's in the order of their columns.
func (o outline) after(some ...any) []any {
	return append(some, string(o.trouble), o.caller, o.Input, o.KnownInput, o.CacheRead, o.Cost.USD, o.Cost.Unknown, o.changedModel)
}

// Outline lets lists, charts and health cover what an earlier release wrote, newest first. It gives up after about so
// long, and reports whether it has covered all.
func (s *Store) Outline(ctx context.Context, within time.Duration) (done bool, err error) {
	s.CatchUp(ctx)
	for start := time.Now(); ; {
		if done, err = s.outlineSome(ctx); done || err != nil || time.Since(start) > within || !sleep(ctx, slice/10) {
			return done, err
		}
	}
}

// outlineSome reads its records without a lock, so that a large store is served meanwhile.
func (s *Store) outlineSome(ctx context.Context) (done bool, err error) {
	const most = 500
	var unpacker unpacker
	var id string
	var body []byte
	requests := map[string]*Request{}
	err = s.db.query(ctx, `SELECT id, body FROM requests WHERE trouble IS NULL ORDER BY number DESC LIMIT $1`, most).each(func() error {
		requests[id] = new(Request)
		if request, err := unpacker.request(body); err == nil { // a damaged one is reported to whoever asks for it
			requests[id] = request
		}
		return nil
	}, &id, &body)
	if err != nil || len(requests) == 0 {
		return err == nil, s.db.wrap(err)
	}
	err = s.db.update(ctx, txOptions{lock: batchLock, timeout: writeTimeout}, func(t *tx) error {
		news := healthNews{}
		for id, request := range requests {
			if t.exec(`UPDATE requests SET trouble = $2, owner = $3, prompt_tokens = $4, known_tokens = $5, cached_tokens = $6,
				price_usd = $7, unpriced = $8, changed_model = $9 WHERE id = $1 AND trouble IS NULL`, outlineOf(request).after(id)...) > 0 {
				news.add(request)
			}
		}
		news.write(t)
		return nil
	})
	return err == nil && len(requests) < most, err
}
