package relay

import (
	"sync"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// An activity is what others may know of a request while it is in flight.
type activity struct {
	mu      sync.Mutex
	now     store.Activity
	failure string // the first model whose attempt has failed
}

func (a *activity) begin(req *Request) {
	id := req.Run
	a.now = store.Activity{Request: req.ID, Run: id.ID, Root: id.Root, Caller: id.Caller, Role: id.Role, Started: req.Time, Since: req.Time}
}

func (a *activity) describe() store.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now
}

func (a *activity) attempt(next route.Attempt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := &a.now
	now.Model, now.Paid, now.Prompt, now.Phase, now.Output, now.Failed = next.Model.Name, next.Model.Paid(), next.Tokens, "", 0, ""
	if a.failure != now.Model {
		now.Failed = a.failure
	}
}

// failed is for the goroutine that makes the attempts, which alone changes the model.
func (a *activity) failed(fault *llm.Fault) {
	if a.failure == "" && !fault.NamesQuirk() && fault.Kind != llm.OverBudget {
		a.failure = a.now.Model
	}
}

func (a *activity) progress(phase backend.Phase, tokens int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.now.Output = tokens; a.now.Phase != string(phase) {
		a.now.Phase, a.now.Since = string(phase), time.Now()
	}
}
