package relay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// A Request is what a client asked, with all that is known of where it comes from.
type Request struct {
	ID             string
	Time           time.Time
	Body           *llm.Request
	Policies       []*config.Policy
	IdempotencyKey string
	CountOnly      bool // its tokens are to be counted, so it takes its run no further

	// Prepare sets the rest.
	Run     run.Identity
	prefix  run.Prefix
	history run.History // of an unnamed run
	denied  []string    // the tools that policy took out
	rootErr error       // why Run.Root may be wrong; no budget or ledger of a run can then be used
}

// Prepare completes a request: it restores the conversation that it continues, applies the policies to its tools,
// and finds its run.
func (r *Relay) Prepare(ctx context.Context, req *Request, caller string, header func(string) string) *llm.Fault {
	body := *req.Body
	req.Body = &body
	var previous *store.Conversation
	if body.Previous != "" {
		earlier, err := r.store.Conversation(ctx, caller, body.Previous)
		if errors.Is(err, store.ErrNotFound) {
			return &llm.Fault{Kind: llm.Invalid, Field: "previous_response_id",
				Message: private.Plain("previous_response_id: no stored response has this id")}
		} else if err != nil {
			return llm.AsFault(err, llm.Down)
		}
		previous, body.Messages = earlier, append(earlier.Messages, body.Messages...)
	}

	for _, tool := range body.Tools {
		if req.denies(tool.Name) {
			req.denied = append(req.denied, tool.Name)
		}
	}
	needsHosted := body.NeedsHostedTool() && req.denied != nil
	if req.denied != nil {
		body.Tools = slices.DeleteFunc(slices.Clone(body.Tools), func(tool llm.Tool) bool { return req.denies(tool.Name) })
	}
	req.prefix = run.Prefixes(caller, &body)
	req.Run = run.Identify(caller, header, &body, req.prefix)
	req.rootErr = r.place(ctx, req, previous)

	if only := body.Choice.Only; len(only) == 1 && body.Choice.Mode == llm.ChoiceRequired && req.denies(only[0]) {
		return llm.Faultf(llm.NotAllowed, "tool_choice asks for %s, which a policy denies", only[0])
	}
	if needsHosted && len(body.Tools) == 0 { // with no tool, a model would make up the results
		return llm.Faultf(llm.NotAllowed, "this request is for the tool %s, which a policy denies", req.denied[0])
	}
	return nil
}

// place completes a request's run with what only the store knows: a subagent's root, or which of the unnamed
// conversations this is.
func (r *Relay) place(ctx context.Context, req *Request, previous *store.Conversation) error {
	if req.Run.Named {
		root, err := r.store.Root(ctx, req.Run)
		req.Run.Root = cmp.Or(root, req.Run.Root)
		return err
	}
	if req.CountOnly {
		return nil
	}
	req.history = run.HistoryOf(req.Run.Caller, req.Body, req.prefix)
	at, err := r.store.Follow(ctx, req.forLedger(r.router.Config()), req.history, previous)
	req.Run = req.Run.At(at)
	return err
}

func (req *Request) denies(tool string) bool {
	return slices.ContainsFunc(req.Policies, func(policy *config.Policy) bool { return policy.DenyTools.Match(tool) })
}

// confined reports whether a policy says where the prompt may be processed.
func (req *Request) confined() bool {
	return slices.ContainsFunc(req.Policies, func(policy *config.Policy) bool { return policy.Regions != nil })
}

// private reports whether what is said must stay out of the store.
func (req *Request) private() bool {
	return slices.ContainsFunc(req.Policies, func(policy *config.Policy) bool { return !policy.StoreContent })
}

// budgetedPolicies names the policies that have a budget, but for the default one.
func (req *Request) budgetedPolicies() (names []string) {
	for _, policy := range req.Policies {
		if policy.Name != config.DefaultPolicy && policy.Budget != (config.Budget{}) {
			names = append(names, policy.Name)
		}
	}
	return names
}

// scoped makes one of the caller's ids unique among callers.
func (req *Request) scoped(id string) string { return req.Run.Caller + "\n" + id }

// head returns what the reply says of itself, if it comes from that attempt.
func (req *Request) head(a route.Attempt) wire.Head {
	head := wire.Head{ID: req.ID, Model: req.Body.Model, Created: req.Time, Tokens: a.Tokens}
	if a.Model != nil {
		head.Model = cmp.Or(a.Model.ID, head.Model)
	}
	return head
}

// forLedger returns the request as the ledger sees it.
func (req *Request) forLedger(cfg *config.Config) effect.Request {
	return effect.Request{Rules: cfg.Effects, Run: req.Run, Body: req.Body, Private: req.private()}
}

// forRouter returns the request as the router sees it, with no budget.
func (req *Request) forRouter() route.Request {
	return route.Request{
		Body: req.Body, Caller: req.Run.Caller, Run: req.scoped(req.Run.ID), Root: req.scoped(req.Run.Root),
		Role: req.Run.Role, MayBeMain: req.Run.MayBeMain, Turn: run.TurnOf(req.Run, req.Body),
		Cache: req.prefix.Cache, Tokens: req.Body.EstimateTokens(), Policies: req.Policies, Budget: math.Inf(1), BudgetShare: 1,
	}
}
