package route

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tsugi/internal/run"
)

const typicalOutput = 400 // tokens in a reply, until some have been seen

// An outlook is what is expected of a kind of run, before it has shown its own habits.
type outlook struct {
	further float64       // requests after this one
	growth  float64       // tokens that each adds to the prompt
	fresh   float64       // the share of a prompt that was not sent before
	gap     time.Duration // the scale of the gaps between them: one in n+1 is longer than n times this
	weight  float64       // as how many of the run's own requests all this counts
}

// An agent's session has about as many requests left at its hundredth as at its first, so its length tells nothing. Its
// pauses are rare, so it takes many requests to show how rare. A subagent has one task, and no user to wait for.
var (
	agentOutlook    = outlook{further: 60, growth: 1000, fresh: 0.02, gap: 20 * time.Second, weight: 40}
	subagentOutlook = outlook{further: 15, growth: 1000, fresh: 0.02, gap: 2 * time.Second, weight: 40}
)

// chatOutlook is that of a run without tools, which is likelier to go on the longer it has lasted. Most are a
// single question, and one that does come back can switch then.
func chatOutlook(requests int, output float64) outlook {
	if requests == 0 {
		return outlook{}
	}
	return outlook{further: min(20, float64(requests+1)/2), growth: output, fresh: 0.1, gap: time.Minute, weight: 2}
}

// within returns the share of gaps that are at most so long.
func (o outlook) within(d time.Duration) float64 { return d.Seconds() / (d + o.gap).Seconds() }

// gapLimits sort gaps into classes by the lifetimes that caches have. The last class has no limit.
var gapLimits = [...]time.Duration{time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour}

// Habits are what a run's requests after its first have shown of how it uses a cache.
type Habits struct {
	Gaps  [len(gapLimits) + 1]uint16 `json:"gaps"`    // how many came after a gap of each class
	Pace  int                        `json:"pace_ms"` // the usual gap: a fading geometric mean, which one pause does not upset
	Sent  int                        `json:"sent"`    // the tokens in their prompts
	Fresh int                        `json:"fresh"`   // those of them that no model had been sent
}

// habitsSpan is the count of requests at which habits are halved, so that a long run can change them.
const habitsSpan = 128

func (h *Habits) requests() (n int) {
	for _, count := range h.Gaps {
		n += int(count)
	}
	return n
}

func (h *Habits) pace() time.Duration {
	return cmp.Or(time.Duration(h.Pace)*time.Millisecond, agentOutlook.gap)
}

func (h *Habits) add(gap time.Duration, tokens, fresh int) {
	if h.requests() >= habitsSpan {
		for i := range h.Gaps {
			h.Gaps[i] /= 2
		}
		h.Sent, h.Fresh = h.Sent/2, h.Fresh/2
	}
	logPace := math.Log(float64(h.pace().Milliseconds()))
	blend(&logPace, math.Log(float64(max(gap, time.Second).Milliseconds())))
	h.Pace = int(math.Round(math.Exp(logPace)))
	class, _ := slices.BinarySearch(gapLimits[:], gap)
	h.Gaps[class]++
	h.Sent, h.Fresh = h.Sent+tokens, h.Fresh+fresh
}

// A forecast is a guess at the rest of a run: the outlook for its kind, corrected by its habits.
type forecast struct {
	outlook
	habits Habits  // with this request
	tokens float64 // in this prompt
	output float64 // tokens in each reply
}

func (r *ranking) forecast(now time.Time) forecast {
	state := &r.place.state
	f := forecast{
		habits: state.Habits, tokens: float64(r.req.Tokens),
		output: min(r.typicalOutput, float64(least(r.req.Body.MaxTokens, unstatedLimit))),
	}
	switch {
	case r.req.Role == run.Side:
		return f
	case len(r.req.Body.Tools) == 0:
		f.outlook = chatOutlook(state.Requests, f.output)
	case r.req.Role == run.Subagent:
		f.outlook = subagentOutlook
	default:
		f.outlook = agentOutlook
	}
	if state.Last.At != 0 {
		f.habits.add(now.Sub(time.UnixMilli(state.Last.At)), r.req.Tokens, r.freshTokens())
	}
	return f
}

// inTime returns the chance that a request comes before a cache with that lifetime has expired.
func (f *forecast) inTime(ttl time.Duration) float64 {
	if ttl == 0 {
		return 1
	}
	expected := f.within(ttl)
	seen, from := 0.0, 0.0
	for class, count := range f.habits.Gaps {
		to := 1.0
		if class < len(gapLimits) {
			to = f.within(gapLimits[class])
		}
		// The outlook says how the gaps are spread in a class that the lifetime cuts through.
		seen += float64(count) * min(1, max(0, (expected-from)/(to-from)))
		from = to
	}
	return (seen + f.weight*expected) / (float64(f.habits.requests()) + f.weight)
}

// repeated returns the share of a prompt that is not fresh. It is low in a run that keeps rewriting its history.
func (f *forecast) repeated() float64 {
	assumed := f.weight * f.tokens
	return 1 - (float64(f.habits.Fresh)+f.fresh*assumed)/max(1, float64(f.habits.Sent)+assumed)
}
