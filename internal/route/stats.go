package route

import (
	"math"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
)

const (
	// stale is how long averages last without a new call. A model that did badly gets no traffic, so only forgetting
	// gives it another chance.
	stale = 15 * time.Minute

	recentCalls = 10 // those that Health counts

	loadHalfLife = 5 * time.Minute

	// Until a model has shown its own speed, it is taken to read this many prompt tokens in a second.
	typicalPrefill = 2000

	typicalPrompt  = 8000 // uncached tokens
	usualMinCached = 1024
)

// backendStats is what the router has seen of one server.
type backendStats struct {
	inFlight int
	rest     rest // after a fault that is known to concern all its models
}

// modelStats is what the router has seen of one model on one backend.
type modelStats struct {
	backend *backendStats
	rest    rest
	averages
	billing billing
	cache   occupancy

	window   int // as its last overflow error gave it
	windowAt time.Time

	lacks, reads     inputKinds // as its refusals and its replies have shown
	lacksAt, readsAt time.Time

	// A Retry-After rules out the model that got it, where a rest only puts it last.
	limit      sharedFault
	limitUntil time.Time

	calls    int    // the latest, up to recentCalls
	failures uint16 // a bit for each of them, set if it failed

	load   float64 // a fading count of its calls
	loadAt time.Time
}

// averages are the part that goes stale.
type averages struct {
	at    time.Time
	good  float64 // the share of good replies
	trust float64 // the share of expected cache hits that came true

	times timings // of whole replies
	paces timings // the same, counting only as much of a prompt and an answer as typical ones have

	estimated, reported float64 // fading sums of prompt sizes
	waited, read        float64 // fading sums: seconds to the first token, and the uncached tokens read in them
}

func newModelStats(b *backendStats) *modelStats {
	return &modelStats{backend: b, averages: averages{good: 1, trust: 1}}
}

func (m *modelStats) expire(now time.Time) {
	if !m.at.IsZero() && now.Sub(m.at) > stale {
		m.averages = averages{good: 1, trust: 1}
	}
	if m.window > 0 && now.Sub(m.windowAt) > stale {
		m.window = 0
	}
	if m.lacks != 0 && now.Sub(m.lacksAt) > quirk.Lifetime {
		m.lacks = 0
	}
	if m.reads != 0 && now.Sub(m.readsAt) > quirk.Lifetime {
		m.reads = 0
	}
}

// rateLimit returns the fault that the backend would give again, with the time that is left to wait.
func (m *modelStats) rateLimit(now time.Time) *llm.Fault {
	if !now.Before(m.limitUntil) {
		return nil
	}
	fault := ruledOut(m.limit.kind, "resting as it asked, after %s", m.limit)
	fault.Status, fault.RetryAfter = m.limit.status, m.limitUntil.Sub(now)
	return fault
}

func (m *modelStats) loadBy(now time.Time) float64 {
	if m.load == 0 {
		return 0
	}
	return m.load * math.Exp2(-max(0, now.Sub(m.loadAt).Seconds())/loadHalfLife.Seconds())
}

// tokenRatio corrects an estimate. Its sums start from a prompt that was estimated exactly, so that short prompts,
// which are mostly chat template, say little about long ones.
func (m *modelStats) tokenRatio() float64 {
	const prior = 500
	return min(4, max(0.5, (m.reported+prior)/(m.estimated+prior)))
}

// credible is false for a count so far below the estimate that the backend cut the prompt, or did not count it.
func credible(estimated, reported int) bool { return reported > 0 && reported >= estimated/4 }

func (m *modelStats) learnSize(estimated, reported int) {
	if credible(estimated, reported) {
		m.estimated, m.reported = 0.8*m.estimated+float64(estimated), 0.8*m.reported+float64(reported)
	}
}

// prefill returns the seconds that the model takes to read uncached tokens.
func (m *modelStats) prefill(tokens int) float64 {
	const prior = 0.5 // seconds
	return float64(tokens) * (m.waited + prior) / (m.read + prior*typicalPrefill)
}

// timings are those of the latest good replies.
type timings struct {
	latest [64]time.Duration
	count  int
	p95    time.Duration
}

func (t *timings) add(d time.Duration) {
	t.latest[t.count%len(t.latest)] = d
	t.count++
	held := t.latest[:min(t.count, len(t.latest))]
	var slowest [len(t.latest)/20 + 1]time.Duration // in falling order
	for _, d := range held {
		for i := len(slowest) - 1; i >= 0 && d > slowest[i]; i-- {
			copy(slowest[i+1:], slowest[i:i+1])
			slowest[i] = d
		}
	}
	t.p95 = slowest[len(held)/20]
}

// learnSpeed keeps the size of a request out of the pace. Or a model that happened to get a few large ones would look
// slow, and get no more to show otherwise.
func (m *modelStats) learnSpeed(outcome Outcome, uncached int) {
	pace, usage := outcome.Elapsed, outcome.Usage
	if first := outcome.FirstToken; first > 0 {
		m.waited, m.read = 0.9*m.waited+first.Seconds(), 0.9*m.read+float64(uncached)
		pace -= partOf(first, uncached-typicalPrompt, uncached) +
			partOf(outcome.Elapsed-first, usage.Output-usage.Reasoning-typicalOutput, usage.Output)
	}
	m.times.add(outcome.Elapsed)
	m.paces.add(pace)
}

// partOf returns the time that some of the tokens took.
func partOf(d time.Duration, some, all int) time.Duration {
	return time.Duration(float64(d) * float64(max(0, some)) / float64(max(1, all)))
}

// blend moves a running mean a tenth of the way to a sample.
func blend(mean *float64, sample float64) { *mean += (sample - *mean) / 10 }

// count notes how a call went.
func (m *modelStats) count(kind llm.FaultKind) {
	if !tellsOfModel(kind) {
		return
	}
	m.calls, m.failures = min(m.calls+1, recentCalls), m.failures<<1%(1<<recentCalls)
	if kind != "" {
		m.failures++
	}
}

// learn takes in the outcome of a call that began at a time, and reports whether it shows that the backend is up.
func (m *modelStats) learn(fault *llm.Fault, started, now time.Time) (up bool) {
	m.expire(now)
	if fault == nil || !fault.Unsent {
		m.count(kindOf(fault))
	}
	switch kindOf(fault) {
	case llm.Canceled, llm.OverBudget, llm.NotAllowed:
		return false // these say nothing of the backend
	case llm.Down, llm.KeyRejected:
		m.restAfter(fault, started, now)
		return false
	case llm.TooLong:
		m.at, m.window, m.windowAt = now, fault.Window, now
	case llm.Cut, llm.Empty, llm.Broken, llm.SchemaMismatch:
		m.at = now
		blend(&m.good, 0)
	case llm.Refused:
	default:
		m.at = now
		blend(&m.good, 1)
	}
	if fault != nil && fault.Reach != llm.ThisCall {
		m.restAfter(fault, started, now)
	} else {
		m.rest.end(started)
		m.backend.rest.end(started)
	}
	return true
}

// tellsOfCache reports whether a miss would mean something. Providers cache no short prompt, whatever the config says.
func tellsOfCache(expected, tokens int, usage llm.Usage) bool {
	return usage.CacheKnown && usage.Input > 0 && expected >= usualMinCached && 2*expected >= tokens
}

// learnCache compares the cached tokens that were expected of a prompt with those reported, and returns the uncached.
func (m *modelStats) learnCache(expected, tokens int, usage llm.Usage) (uncached int) {
	if !usage.CacheKnown {
		return max(0, usage.Input-expected)
	}
	if tellsOfCache(expected, tokens, usage) { // shares are compared, so the estimate's error drops out
		blend(&m.trust, min(1, float64(usage.CacheRead*tokens)/float64(expected*usage.Input)))
	}
	return max(0, usage.Input-usage.CacheRead)
}
