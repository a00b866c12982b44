package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tsugi/internal/llm"
)

// recentCalls is how many calls of each model are remembered.
const recentCalls = 20

// Health is how a model's latest calls went, whoever made them on whichever replica.
type Health struct {
	Target string       `json:"target,omitzero"` // that the model's name stood for; empty if unknown
	Calls  []ModelCall  `json:"calls"`           // oldest first
	Fault  *LatestFault `json:"fault,omitzero"`  // however long ago
}

// A ModelCall is one attempt that says something of its model.
type ModelCall struct {
	Ended    int64 `json:"at"` // in Unix microseconds
	Bad      bool  `json:"bad,omitzero"`
	Repaired bool  `json:"repaired,omitzero"`
}

// A LatestFault has what any caller may know of a fault. Its words stay in the request's record.
type LatestFault struct {
	Ended   int64         `json:"at"`
	Kind    llm.FaultKind `json:"kind"`
	Status  int           `json:"status,omitzero"`
	Request string        `json:"request"`
}

// IsOf reports whether it speaks for a target. A config may give a model's name to another.
func (h *Health) IsOf(target string) bool { return h.Target == "" || h.Target == target }

// merge goes by time, since replicas and outlines bring calls in any order.
func (h *Health) merge(other *Health) {
	if other.Target != "" && !h.IsOf(other.Target) {
		*h = Health{}
	}
	h.Target = cmp.Or(other.Target, h.Target)
	h.Calls = append(h.Calls, other.Calls...)
	slices.SortStableFunc(h.Calls, func(a, b ModelCall) int { return cmp.Compare(a.Ended, b.Ended) })
	h.Calls = h.Calls[max(0, len(h.Calls)-recentCalls):]
	if other.Fault != nil && (h.Fault == nil || h.Fault.Ended <= other.Fault.Ended) {
		h.Fault = other.Fault
	}
}

// healthNews is what some requests add to the health of their models.
type healthNews map[string]*Health

func (news healthNews) add(r *Request) {
	ended := r.Time
	for i, attempt := range r.Decision.Attempts {
		ended = ended.Add(time.Duration(attempt.ElapsedMS)*time.Millisecond + time.Microsecond)
		if attempt.Fault != nil && !attempt.Blamed() {
			continue
		}
		repaired := r.Path == string(Repaired) && i == len(r.Decision.Attempts)-1
		one := Health{Target: attempt.Target, Calls: []ModelCall{{ended.UnixMicro(), attempt.Blamed(), repaired}}}
		if attempt.Blamed() {
			one.Fault = &LatestFault{ended.UnixMicro(), attempt.Fault.Kind, attempt.Fault.Status, r.ID}
		}
		if news[attempt.Model] == nil {
			news[attempt.Model] = new(Health)
		}
		news[attempt.Model].merge(&one)
	}
}

// write needs batchLock.
func (news healthNews) write(t *tx) {
	for model, more := range news {
		var body []byte
		_, t.err = t.query(t.ctx, `SELECT body FROM health WHERE model = $1`, safeName(model)).find(&body)
		h := decode[Health](body)
		h.merge(more)
		t.exec(`INSERT INTO health (model, body) VALUES ($1, $2) ON CONFLICT (model) DO UPDATE SET body = $2`, safeName(model), encode(h))
	}
}

// Health returns that of each model which has been called.
func (s *Store) Health(ctx context.Context) (map[string]Health, error) {
	s.CatchUp(ctx)
	all := map[string]Health{}
	var model string
	var body []byte
	err := s.db.query(ctx, `SELECT model, body FROM health`).each(func() error { all[model] = *decode[Health](body); return nil }, &model, &body)
	return all, s.db.wrap(err)
}

// RequestOf returns the record that has a fault's words, or nil if that is gone or is not the viewer's to see.
func (s *Store) RequestOf(ctx context.Context, viewer Viewer, fault *LatestFault) (request *Request, err error) {
	err = s.eachRequest(ctx, func(r *Request) { request = r },
		`SELECT body FROM requests WHERE `+viewer.seesBy("owner")+` AND id = $2`, safeName(viewer.Caller), safeName(fault.Request))
	return request, s.db.wrap(err)
}
