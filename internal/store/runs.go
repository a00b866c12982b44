package store

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/cost"
	"tsugi/internal/effect"
)

// ErrAmbiguous is returned to an admin for an id that several callers have given to runs of their own.
const ErrAmbiguous = plainError("more than one caller has a run with this id")

// A Viewer sees its caller's runs, or as an admin everyone's.
type Viewer struct {
	Caller string
	Admin  bool
}

// Narrowed returns an admin's view of the one caller that a query names, if it does.
func (v Viewer) Narrowed(query url.Values) Viewer {
	if v.Admin && query.Has("caller") {
		return Viewer{Caller: query.Get("caller")}
	}
	return v
}

// sees returns a condition on the column caller, for a query whose $1 is the viewer's. An admin's is spelt apart, since
// one condition for both could use no index.
func (v Viewer) sees() string { return v.seesBy("caller") }

// seesBy is sees for another column.
func (v Viewer) seesBy(column string) string {
	if v.Admin {
		return `CAST($1 AS TEXT) IS NOT NULL`
	}
	return column + ` = $1`
}

// A Summary is a run and its totals.
type Summary struct {
	ID         string      `json:"run"`
	Caller     string      `json:"caller"`
	Parent     string      `json:"parent,omitzero"`
	Started    time.Time   `json:"started"`
	Updated    time.Time   `json:"updated"`
	Model      string      `json:"model"`                // its home
	AnsweredBy string      `json:"answered_by,omitzero"` // the model that gave its latest reply
	Count      int         `json:"request_count"`
	Input      int         `json:"input_tokens"`
	CacheRead  *int        `json:"cache_read_tokens"` // nil if no backend said
	Output     int         `json:"output_tokens"`
	Cost       cost.Amount `json:"-"`
	Switches   int         `json:"switches"`
	Recoveries int         `json:"recoveries"`
	Outcome    *Outcome    `json:"outcome"` // nil if nobody has said
	Stop       *Stop       `json:"stopped,omitzero"`

	number int64
}

// A Run is a Summary with its requests, oldest first, and the effects of it and its subagents.
type Run struct {
	Summary
	Requests []Request
	Effects  []*effect.Effect
}

type summaryMembers Summary

// MarshalJSONTo implements json.MarshalerTo.
func (s *Summary) MarshalJSONTo(e *jsontext.Encoder) error {
	return cost.Marshal(e, (*summaryMembers)(s), s.Cost)
}

// MarshalJSONTo implements json.MarshalerTo.
func (r *Run) MarshalJSONTo(e *jsontext.Encoder) error {
	return cost.Marshal(e, &struct {
		summaryMembers
		Requests []Request        `json:"requests"`
		Effects  []*effect.Effect `json:"effects"`
	}{summaryMembers(r.Summary), r.Requests, r.Effects}, r.Cost)
}

// Runs lists runs, the most recently active first. A limit of 0 is none.
func (s *Store) Runs(ctx context.Context, viewer Viewer, limit int) ([]Summary, error) {
	if limit <= 0 {
		limit = math.MaxInt32
	}
	return s.summaries(ctx, viewer, `ORDER BY updated DESC LIMIT $2`, limit)
}

func (s *Store) summaries(ctx context.Context, viewer Viewer, rest string, arguments ...any) ([]Summary, error) {
	s.CatchUp(ctx)
	runs := []Summary{}
	var r Summary
	var started, updated int64
	var outcome []byte
	err := s.db.query(ctx, `SELECT number, id, caller, parent, started, updated, model, answered_by, requests, input_tokens,
		cache_read_tokens, output_tokens, cost_usd, cost_unknown, switches, recoveries, outcome FROM runs WHERE `+viewer.sees()+" "+rest,
		append([]any{safeName(viewer.Caller)}, arguments...)...).each(func() error {
		r.Started, r.Updated = time.UnixMicro(started).UTC(), time.UnixMicro(updated).UTC()
		r.Outcome = readOutcome(outcome).said()
		runs = append(runs, r)
		return nil
	}, &r.number, &r.ID, &r.Caller, &r.Parent, &started, &updated, &r.Model, &r.AnsweredBy, &r.Count, &r.Input,
		&r.CacheRead, &r.Output, &r.Cost.USD, &r.Cost.Unknown, &r.Switches, &r.Recoveries, &outcome)
	if err == nil {
		err = s.markStopped(ctx, runs)
	}
	return runs, s.db.wrap(err)
}

func (s *Store) find(ctx context.Context, viewer Viewer, id string) (Summary, error) {
	runs, err := s.summaries(ctx, viewer, `AND id = $2 ORDER BY caller`, safeName(id))
	if err != nil {
		return Summary{}, err
	}
	return viewer.choose(runs)
}

// choose prefers the viewer's own among the runs of one id.
func (v Viewer) choose(runs []Summary) (Summary, error) {
	own := slices.IndexFunc(runs, func(r Summary) bool { return r.Caller == safeName(v.Caller) })
	switch {
	case len(runs) == 0:
		return Summary{}, ErrNotFound
	case own < 0 && len(runs) > 1:
		return Summary{}, fmt.Errorf("%w, such as %q and %q", ErrAmbiguous, runs[0].Caller, runs[1].Caller)
	default:
		return runs[max(0, own)], nil
	}
}

// Run returns one run.
func (s *Store) Run(ctx context.Context, viewer Viewer, id string) (*Run, error) {
	found, err := s.find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	return s.readRun(ctx, found, 0, math.MaxInt32)
}

func (s *Store) readRun(ctx context.Context, found Summary, skip, limit int) (*Run, error) {
	r := &Run{Summary: found, Requests: []Request{}, Effects: []*effect.Effect{}}
	err := s.eachRequest(ctx, func(request *Request) { r.Requests = append(r.Requests, *request) },
		`SELECT body FROM requests WHERE run = $1 ORDER BY number LIMIT $2 OFFSET $3`, found.number, limit, skip)
	if err != nil {
		return nil, s.db.wrap(err)
	}
	err = eachEffect(ctx, s.db, func(e *effect.Effect) { r.Effects = append(r.Effects, e) }, withContent, "", found.Caller, found.ID)
	if err != nil {
		return nil, s.db.wrap(err)
	}
	slices.SortStableFunc(r.Requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	slices.SortFunc(r.Effects, func(a, b *effect.Effect) int { return a.Time.Compare(b.Time) })
	return r, nil
}

// Request returns the record of one request.
func (s *Store) Request(ctx context.Context, viewer Viewer, id string) (*Request, error) {
	var body []byte
	err := s.await(ctx, 300*time.Millisecond, func() error {
		return s.db.query(ctx, `SELECT q.body FROM requests q JOIN runs r ON r.number = q.run
			WHERE q.id = $1 AND ($2 OR r.caller = $3)`, safeName(id), viewer.Admin, safeName(viewer.Caller)).one(&body)
	})
	if err != nil {
		return nil, err
	}
	request, err := new(unpacker).request(body)
	return request, s.db.wrap(err)
}

// Latest returns the records of the viewer's latest requests, newest first.
func (s *Store) Latest(ctx context.Context, viewer Viewer, limit int) (requests []*Request, err error) {
	s.CatchUp(ctx)
	visit := func(request *Request) { requests = append(requests, request) }
	if viewer.Admin {
		err = s.eachRequest(ctx, visit, `SELECT body FROM requests ORDER BY number DESC LIMIT $1`, limit)
	} else { // they are among those of its latest runs; the + 0 keeps a planner from searching all requests in order
		err = s.eachRequest(ctx, visit, `SELECT body FROM requests WHERE number IN (
			SELECT number FROM requests WHERE run IN (SELECT number FROM runs WHERE caller = $1 ORDER BY updated DESC LIMIT $2)
			ORDER BY number + 0 DESC LIMIT $2) ORDER BY number DESC`, safeName(viewer.Caller), limit)
	}
	return requests, s.db.wrap(err)
}

func (s *Store) eachRequest(ctx context.Context, visit func(*Request), query string, args ...any) error {
	var unpacker unpacker
	var body []byte
	return s.db.query(ctx, query, args...).each(func() error {
		request, err := unpacker.request(body)
		if err == nil {
			visit(request)
		}
		return err
	}, &body)
}
