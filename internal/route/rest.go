package route

import (
	"time"

	"tsugi/internal/llm"
)

const (
	firstRest   = 2 * time.Second // doubles with each failed probe
	longestRest = time.Minute
)

// A sharedFault is one that other callers' requests go by, so it has none of the backend's words.
type sharedFault struct {
	kind       llm.FaultKind
	status     int
	retryAfter time.Duration
}

// String returns what any caller may know of it.
func (f sharedFault) String() string { return (&llm.Fault{Kind: f.kind, Status: f.status}).Error() }

// A rest puts a model, or all the models of a backend, last for a while after a fault.
type rest struct {
	length     time.Duration // of the latest; 0 while all is well
	since      time.Time
	until      time.Time
	why        sharedFault
	probe      *activeCall // the one call that is finding out if it is back
	surelyDown bool        // more than one call has failed, or one was told to wait
}

func (r *rest) holds(now time.Time) bool {
	return r.length > 0 && (now.Before(r.until) || r.probe != nil)
}

// begin rests it. Calls that were under way when a rest began tell of the same outage, and do not lengthen it.
func (r *rest) begin(fault sharedFault, started, now time.Time) {
	r.surelyDown = r.length > 0 || fault.retryAfter > 0
	if r.length == 0 || !started.Before(r.until) {
		r.length, r.since = min(max(firstRest, 2*r.length), longestRest), now
	}
	r.until, r.why = now.Add(r.length), fault
	if fault.retryAfter > 0 {
		r.until = now.Add(fault.retryAfter)
	}
}

// end takes in a call that found it well, which counts unless the call is older than the rest.
func (r *rest) end(started time.Time) {
	if !started.Before(r.since) {
		r.length = 0
	}
}

// rests returns the two that can hold for a model.
func (m *modelStats) rests() [2]*rest { return [2]*rest{&m.backend.rest, &m.rest} }

// restAfter rests the model, or its backend where the fault is known to concern that.
func (m *modelStats) restAfter(fault *llm.Fault, started, now time.Time) {
	shared := sharedFault{fault.Kind, fault.Status, fault.RetryAfter}
	r := &m.rest
	if fault.Reach == llm.TheBackend {
		r = &m.backend.rest
	} else {
		m.backend.rest.end(started)
	}
	if fault.Unsent && r.holds(now) {
		shared = r.why // the call that hung says more than those that left the queue behind it
	}
	if r.begin(shared, started, now); fault.RetryAfter > 0 {
		m.limit, m.limitUntil = shared, now.Add(fault.RetryAfter)
	}
}
