package status

import (
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// failingFor is how long after its last failure a model is still called failing, if nothing has asked it since.
const failingFor = time.Hour

// Trouble is the latest reason for which a model gave no reply. With no kind, that is not known.
type Trouble struct {
	Model    string        `json:"model"`
	Kind     llm.FaultKind `json:"kind,omitzero"`
	Message  string        `json:"message,omitzero"`
	RuledOut bool          `json:"ruled_out,omitzero"` // it was not called
	Request  string        `json:"request,omitzero"`
	Time     time.Time     `json:"time,omitzero"`
	Failures int           `json:"failures_in_a_row,omitzero"`
}

// note takes in a later record.
func (t *Trouble) note(r *store.Request) {
	for _, out := range r.Decision.RuledOut {
		if out.Model == t.Model {
			*t = Trouble{t.Model, out.Kind, out.Reason.Reveal(), true, r.ID, r.Time, t.Failures}
		}
	}
	t.noteCalls(r)
}

func (t *Trouble) noteCalls(r *store.Request) {
	for _, attempt := range r.Decision.Attempts {
		switch {
		case attempt.Model != t.Model:
		case attempt.Fault == nil:
			*t = Trouble{Model: t.Model}
		case failed(attempt):
			*t = Trouble{t.Model, attempt.Fault.Kind, attempt.Fault.Message.Reveal(), false, r.ID, r.Time, t.Failures + 1}
		}
	}
}

// failing returns the models whose latest call failed, of some records that are newest first.
func failing(latest []*store.Request, now time.Time) []Trouble {
	all := []Trouble{}
	for _, record := range slices.Backward(latest) {
		for _, attempt := range record.Decision.Attempts {
			if !slices.ContainsFunc(all, func(t Trouble) bool { return t.Model == attempt.Model }) {
				all = append(all, Trouble{Model: attempt.Model})
			}
		}
		for i := range all {
			all[i].noteCalls(record)
		}
	}
	return slices.DeleteFunc(all, func(t Trouble) bool { return t.Failures == 0 || now.Sub(t.Time) > failingFor })
}

// failed reports whether a model was called in vain. That includes a window which is too small: it is no fault of the
// model's health, but the user must hear of it.
func failed(a route.AttemptRecord) bool {
	return a.Failed() && a.Fault.Kind != llm.Canceled && a.Fault.Kind != llm.OverBudget
}

func isSide(r *store.Request) bool { return r.Run.Role == run.Side || r.Decision.Side }

// answered reports whether the reply was a model's, and neither an error nor tsugi's own.
func answered(r *store.Request) bool {
	return !r.Failed() && !canceled(r) && len(r.Decision.Attempts) > 0
}

func escalated(r *store.Request) bool { return r.Decision.State.Escalations.Model != "" }

// paid also goes by the record, as the config may no longer have the model, or may have it only by discovery.
func paid(cfg *config.Config, r *store.Request, model string) bool {
	if m := cfg.Models[model]; m != nil && !m.Price.Free() {
		return true
	}
	return slices.ContainsFunc(r.Decision.Attempts, func(a route.AttemptRecord) bool {
		return a.Model == model && (a.Cost.USD > 0 || a.Cost.Unknown)
	})
}

// firstChoice returns the model that would have answered, had all been well. On a route in order that is the first, even
// once the run has moved away from it. Other routes choose, as they do among the servers of one model.
func firstChoice(cfg *config.Config, r *store.Request) string {
	d := &r.Decision
	called := ""
	if len(d.Attempts) > 0 {
		called = d.Attempts[0].Model
	}
	if d.Trial && d.State.Trial != "" {
		return d.State.Trial
	}
	taken := cfg.RouteFor(r.Run.Caller, r.Requested)
	if taken == nil || taken.Name != d.Route || taken.Rank != config.RankOrder || len(taken.Models) == 0 {
		return called
	}
	first, other := cfg.Models[taken.Models[0]], cfg.Models[called]
	considered := slices.ContainsFunc(d.Ranked, func(s route.Score) bool { return s.Model == first.Name }) ||
		slices.ContainsFunc(d.RuledOut, func(out route.RuledOut) bool { return out.Model == first.Name })
	if !considered || other != nil && other.ID == first.ID {
		return called
	}
	return first.Name
}
