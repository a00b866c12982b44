// Package route decides which model takes a request, and what happens after a fault. It knows no network, store or
// clock, so a replay runs the very code that serves.
//
// A Router owns what lasts: each model's live figures, the prefixes that are warm and the runs' homes. A Trip is one
// request's way through the models, and belongs to one goroutine. One lock guards all that they share.
package route

import (
	"cmp"
	"maps"
	"math/bits"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// What the router remembers at most. The least recently used go first; a run then comes back from the store.
const (
	maxRuns     = 10_000
	maxPrefixes = 50_000
)

const roleSide = "side"

// A Router is safe for concurrent use.
type Router struct {
	mu       sync.Mutex
	config   *config.Config
	backends map[string]*backend
	models   map[string]*model
	runs     *simplelru.LRU[string, State]
	warm     warmth
	output   float64 // tokens in a typical reply, thinking left out
}

// New returns a router that has seen no traffic.
func New(cfg *config.Config) *Router {
	r := &Router{output: typicalOutput}
	r.runs, _ = simplelru.NewLRU[string, State](maxRuns, nil) // it fails only for a size below 1
	r.warm.marks, _ = simplelru.NewLRU[uint64, []mark](maxPrefixes, nil)
	r.Configure(cfg)
	return r
}

// Configure takes a new config. Homes stay, and so do the figures of each model that is still the same one.
// Trips that are under way keep the config that they were planned with.
func (r *Router) Configure(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	backends := make(map[string]*backend, len(cfg.Backends))
	for name, now := range cfg.Backends {
		b := r.backends[name]
		if b == nil || r.config.Backends[name].URL != now.URL {
			b = new(backend)
		}
		backends[name] = b
	}
	models := make(map[string]*model, len(cfg.Models))
	for name, now := range cfg.Models {
		m := r.models[name]
		if m == nil || m.backend != backends[now.Backend] || r.config.Models[name].ID != now.ID {
			m = newModel(backends[now.Backend])
		}
		models[name] = m
	}
	r.config, r.backends, r.models = cfg, backends, models
}

// An Ask is a request as the router sees it.
type Ask struct {
	Request *llm.Request // with denied tools taken out

	Run        string // caller and id together
	Role       string
	Turn       string // the client's id for the turn; it overrides StartsTurn
	StartsTurn bool

	Cache  []uint64 // hashes of ever longer prefixes of the prompt
	Tokens int      // the request's own estimate, uncorrected
	Sizes  []int    // the tokens in each of those prefixes; nil to estimate them from Request

	Policies    []*config.Policy
	Budget      float64 // USD not yet spent of the tightest budget, or +Inf
	BudgetShare float64 // the share of that budget which is left

	Resume *State // from the store; it wins when it is newer than what the router holds
}

// Knows reports whether the router holds the run's state.
func (r *Router) Knows(run string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs.Contains(run)
}

// Plan rules models out and ranks the rest. If a route fits but no model does, it returns a Trip beside the fault,
// so that Finish can tell why.
func (r *Router) Plan(ask Ask, now time.Time) (*Trip, *llm.Fault) {
	needs := needsOf(ask.Request)
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.newTrip(ask, now)
	if t == nil {
		fault := llm.Faultf(llm.Invalid, "no route matches the model %q", ask.Request.Model)
		fault.Status, fault.Field = http.StatusNotFound, "model"
		return nil, fault
	}
	t.needs = needs
	t.filter(now)
	if len(t.ranked) == 0 {
		return t, t.Fault()
	}
	t.rank(now)
	return t, nil
}

// Count returns the prompt's size for the run's home, or else for the first model that policy allows.
func (r *Router) Count(ask Ask) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.newTrip(ask, time.Time{})
	if t == nil {
		return ask.Tokens
	}
	for _, name := range slices.Concat([]string{t.home}, t.route.Models) {
		if m := r.config.Models[name]; m != nil && regionFault(m, r.config.Backends[m.Backend], ask.Policies) == nil {
			return t.tokensFor(name, r.models[name])
		}
	}
	return ask.Tokens
}

// newTrip returns nil if no route matches.
func (r *Router) newTrip(ask Ask, now time.Time) *Trip {
	state := r.recall(ask)
	if state.Tools && isAside(ask.Request) {
		ask.Role = roleSide
	}
	i := slices.IndexFunc(r.config.Routes, func(route *config.Route) bool {
		return route.Match.Match(ask.Request.Model) && (len(route.Roles) == 0 || slices.Contains(route.Roles, ask.Role))
	})
	if i < 0 {
		return nil
	}
	t := &Trip{router: r, ask: ask, route: r.config.Routes[i], limits: r.config.Limits, start: now, state: state}
	if ask.Role != roleSide && t.state.Route == t.route.Name {
		t.home = t.state.Home
	}
	t.trial = t.inTrial()
	if !slices.Contains(t.route.Models, t.home) && (!t.trial || t.home != t.route.Trial.Model) {
		t.home = "" // a reload took it away
	}
	return t
}

// isAside reports whether a request has neither tools nor a history. In an agent's run that is a side request, though
// the client did not mark it.
func isAside(req *llm.Request) bool {
	isAnswer := func(m llm.Message) bool { return m.Role == llm.Assistant }
	return len(req.Tools) == 0 && !slices.ContainsFunc(req.Messages, isAnswer)
}

// recall returns the newest state of a run. The store's also tells which prefix another process left warm.
func (r *Router) recall(ask Ask) State {
	state, _ := r.runs.Get(ask.Run)
	if ask.Resume == nil || ask.Resume.Version <= state.Version {
		return state
	}
	state = *ask.Resume
	r.runs.Add(ask.Run, state)
	if m := r.models[state.Home]; m != nil && state.Last.Prefix != 0 {
		r.warm.mark(state.Last.Prefix, mark{model: m, at: state.Last.At, effort: state.Last.Effort})
	}
	return state
}

// Health is what the router knows of one model and its backend.
type Health struct {
	Backend    string        `json:"backend"`
	Model      string        `json:"model"`
	Resting    bool          `json:"resting"`
	Until      time.Time     `json:"until,omitzero"`
	LastFault  string        `json:"last_fault,omitempty"` // what rested it
	InFlight   int           `json:"in_flight"`            // on the whole backend, the queue included
	Queued     int           `json:"queued"`
	P95        time.Duration `json:"-"`
	P95MS      int64         `json:"p95_ms"`
	Calls      int           `json:"recent_calls"`
	GoodCalls  int           `json:"recent_good_calls"`
	CacheTrust float64       `json:"cache_trust"` // the share of expected cache hits that came true
	TokenRatio float64       `json:"token_ratio"` // reported tokens for each estimated one
}

// Health returns a row for each model, by backend and name.
func (r *Router) Health(now time.Time) []Health {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := make([]Health, 0, len(r.models))
	for _, name := range slices.Sorted(maps.Keys(r.models)) {
		m, backendName := r.models[name], r.config.Models[name].Backend
		m.age(now)
		row := Health{
			Backend: backendName, Model: name, Resting: m.backend.resting(now) || m.barred(now) != nil,
			InFlight: m.backend.inFlight, P95: m.times.p95, P95MS: m.times.p95.Milliseconds(),
			Calls: m.calls, GoodCalls: m.calls - bits.OnesCount16(m.failures),
			CacheTrust: m.trust, TokenRatio: m.tokenRatio(),
		}
		if limit := r.config.Backends[backendName].Concurrency; limit > 0 {
			row.Queued = max(0, row.InFlight-limit)
		}
		if m.barred(now) != nil {
			row.Until, row.LastFault = m.barUntil, m.bar.Message
		} else if row.Resting {
			row.Until, row.LastFault = m.backend.until, m.backend.why
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b Health) int { return cmp.Compare(a.Backend, b.Backend) })
	return rows
}
