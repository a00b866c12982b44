// Package route decides which model takes a request, and what follows each attempt. It has three layers:
//
//  1. feasibility.go rules models out;
//  2. ranking*.go orders the rest, and escalation.go hands on the turn of a model that is stuck;
//  3. recovery*.go picks the next step from the outcomes so far.
//
// It knows no network, store or clock, so `tsugi replay` runs the very code that serves. A Router owns what lasts: each
// model's stats, the prefixes that are cached and the runs' homes. A Plan takes one request through the layers, and
// belongs to one goroutine. One lock guards all that they share.
package route

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/run"
)

// What the router remembers at most. The least recently used go first; a run then comes back from the store.
const (
	maxRuns     = 10_000
	maxPrefixes = 50_000
)

// A Router is safe for concurrent use.
type Router struct {
	mu       sync.Mutex
	config   *config.Config
	backends map[string]*backendStats
	models   map[string]*modelStats
	runs     *simplelru.LRU[string, State]
	prefixes prefixIndex
	output   float64 // tokens in a typical reply, thinking left out
}

// New returns a router that has seen no traffic.
func New(cfg *config.Config) *Router {
	r := &Router{output: typicalOutput}
	r.runs, _ = simplelru.NewLRU[string, State](maxRuns, nil) // it fails only for a size below 1
	r.prefixes.marks, _ = simplelru.NewLRU[uint64, []mark](maxPrefixes, nil)
	r.Configure(cfg)
	return r
}

// Configure takes a new config. Homes stay, and so do the stats of each model that is still the same one.
// Plans that are under way keep their own.
func (r *Router) Configure(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	backends := make(map[string]*backendStats, len(cfg.Backends))
	for name, now := range cfg.Backends {
		b := r.backends[name]
		if b == nil || r.config.Backends[name].URL != now.URL {
			b = new(backendStats)
		}
		backends[name] = b
	}
	models := make(map[string]*modelStats, len(cfg.Models))
	for name, now := range cfg.Models {
		m := r.models[name]
		if m == nil || m.backend != backends[now.Backend] || r.config.Models[name].ID != now.ID {
			m = newModelStats(backends[now.Backend])
		} else if !r.config.Models[name].Price.Equal(now.Price) {
			m.billing = billing{}
		}
		models[name] = m
	}
	r.config, r.backends, r.models = cfg, backends, models
}

// A Request is what the router needs to know of one.
type Request struct {
	Body *llm.Request // with denied tools taken out

	Caller    string
	Run       string // caller and id together
	Root      string // likewise, of the run that its subagents go back to
	Role      string
	MayBeMain bool // its role is a side request's only because it has no tools
	Turn      run.Turn
	Progress  progress.Status

	Cache  []uint64 // hashes of ever longer prefixes of the prompt
	Tokens int      // the request's own estimate, uncorrected
	Sizes  []int    // the tokens in each of those prefixes; nil to estimate them from Body

	Policies    []*config.Policy
	Budget      float64 // USD not yet spent of the tightest budget, or +Inf
	BudgetShare float64 // the share of that budget which is left

	// From the store. Each wins when it is newer than what the router holds.
	Stored, StoredRoot *State
}

func (req *Request) budgeted() bool { return !math.IsInf(req.Budget, 1) }

// Config returns the config that the next request is planned under.
func (r *Router) Config() *config.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config
}

// Knows reports whether the router holds the run's state.
func (r *Router) Knows(run string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs.Contains(run)
}

// Plan rules models out and ranks the rest. It fails only if no route matches.
func (r *Router) Plan(req Request, now time.Time) (*Plan, *llm.Fault) {
	inputs := inputKindsOf(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	route, place := r.match(&req)
	if route == nil {
		fault := llm.Faultf(llm.Invalid, "no route matches the model %q", req.Body.Model)
		fault.Status, fault.Field = http.StatusNotFound, "model"
		return nil, fault
	}
	p := &Plan{
		router: r, config: r.config, req: &req, route: route, place: place, start: now,
		candidates:  r.candidates(&req, route, place, now),
		feasibility: feasibility{req: &req, inputs: inputs},
		ranking:     ranking{req: &req, route: route, place: place, typicalOutput: r.output},
	}
	p.ranking.ranked = make([]*candidate, 0, len(p.candidates))
	// This is the one gate: no attempt of any kind reaches a model that is not ranked.
	for i := range p.candidates {
		c := &p.candidates[i]
		if c.fault = p.feasibility.ruleOut(c, now); c.fault == nil {
			p.ranking.ranked = append(p.ranking.ranked, c)
		}
	}
	if p.Feasible() {
		p.ranking.hits = r.prefixes.hits(req.Cache)
		p.ranking.rank(now)
		p.ranking.escalate(p.candidates)
	}
	return p, nil
}

// Count returns the prompt's size for the run's home, or else for the first model that policy allows.
func (r *Router) Count(req Request) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	route, place := r.match(&req)
	if route == nil {
		return req.Tokens
	}
	for _, name := range slices.Concat([]string{place.home}, route.Models) {
		if m := r.config.Models[name]; m != nil && regionFault(m, r.config.Backends[m.Backend], &req) == nil {
			return place.promptTokens(req.Tokens, name, r.models[name])
		}
	}
	return req.Tokens
}

// match returns a request's route, or nil, and where its run stands there. It may find that it is a side request.
func (r *Router) match(req *Request) (*config.Route, placement) {
	state := r.recall(req.Run, req.Stored)
	if state.Tools && run.LooksSide(req.Body) {
		req.Role = run.Side
	}
	route := r.config.Route(req.Caller, req.Role, req.Body.Model)
	if route != nil && route.Unchosen && req.Role != run.Main {
		route = r.withinChoice(route, req)
	}
	if route == nil {
		return nil, placement{}
	}
	return route, r.placeOn(route, req, state)
}

// withinChoice returns the route of a subagent or a side request, whose name for a model is the agent's or a model's
// choice and not the user's. It gets that model only in place of a paid one that costs at least as much.
func (r *Router) withinChoice(named *config.Route, req *Request) *config.Route {
	main := r.recall(req.Root, req.StoredRoot).Route
	if main == "" && req.MayBeMain {
		return named
	}
	first := func(fits func(*config.Route) bool) *config.Route {
		if i := slices.IndexFunc(r.config.Routes, fits); i >= 0 {
			return r.config.Routes[i]
		}
		return nil
	}
	chosen := cmp.Or(
		r.config.Picked(req.Caller, main),
		first(func(route *config.Route) bool { return route.Unchosen && route.Name == main }),
		first(func(route *config.Route) bool {
			return !route.Unchosen && route.Match.Match(req.Body.Model) && route.Takes(req.Caller, req.Role)
		}),
	)
	if chosen == nil {
		return nil
	}
	asked, other := r.config.Models[named.Models[0]], r.config.Models[chosen.Models[0]]
	if a, b := asked.Price.At(0), other.Price.At(0); !asked.Unpriced() && !other.Price.Free() && a.Input <= b.Input && a.Output <= b.Output {
		return named
	}
	return chosen
}

// candidates returns the route's models in its order, and any that the run has on trial.
func (r *Router) candidates(req *Request, route *config.Route, place placement, now time.Time) []candidate {
	names := route.Models
	if place.trial {
		names = route.Answering()
	}
	all := make([]candidate, len(names))
	for i, name := range names {
		model, stats := r.config.Models[name], r.models[name]
		stats.expire(now)
		all[i] = candidate{
			model: model, backend: r.config.Backends[model.Backend].For(model), stats: stats, home: name == place.home,
			tokens: place.promptTokens(req.Tokens, name, stats), window: least(model.Context, stats.window),
		}
	}
	return all
}

// recall returns the newest state of a run. The store's also tells which prefix another process left warm.
func (r *Router) recall(run string, stored *State) State {
	state, _ := r.runs.Get(run)
	if stored == nil || stored.Version <= state.Version {
		return state
	}
	state = *stored
	r.runs.Add(run, state)
	if m := r.models[state.Home]; m != nil && state.Last.Prefix != 0 {
		r.prefixes.mark(state.Last.Prefix, mark{model: m, at: state.Last.At, effort: state.Last.Effort})
	}
	return state
}
