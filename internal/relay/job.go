package relay

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// A Job is a request with all that is known of where it comes from.
type Job struct {
	ID       string
	Time     time.Time
	Request  *llm.Request
	Policies []*config.Policy
	Key      string // the client's Idempotency-Key

	// Admit sets the rest.
	Run    run.Identity
	prefix run.Prefix
	denied []string // the tools that policy took out
}

// Admit completes a job: it restores the conversation that the request continues, applies the policies to its tools,
// and finds its run.
func (r *Relay) Admit(ctx context.Context, job *Job, caller string, header func(string) string) *llm.Fault {
	req := *job.Request
	job.Request = &req
	var continued string // the run of the previous response
	if req.Previous != "" {
		earlier, err := r.store.Conversation(ctx, caller, req.Previous)
		if errors.Is(err, store.ErrNotFound) {
			return &llm.Fault{Kind: llm.Invalid, Field: "previous_response_id",
				Message: "previous_response_id: no stored response has this id"}
		} else if err != nil {
			return llm.AsFault(err, llm.Down)
		}
		continued, req.Messages = earlier.Run, append(earlier.Messages, req.Messages...)
	}

	for _, tool := range req.Tools {
		if job.denies(tool.Name) {
			job.denied = append(job.denied, tool.Name)
		}
	}
	if job.denied != nil {
		req.Tools = slices.DeleteFunc(slices.Clone(req.Tools), func(tool llm.Tool) bool { return job.denies(tool.Name) })
	}
	job.prefix = run.Prefixes(caller, &req)
	job.Run = run.Identify(caller, header, &req, job.prefix)
	if continued != "" && !job.Run.Named { // instructions may change from one response to the next
		job.Run.ID, job.Run.Root = continued, continued
	}

	if only := req.Choice.Only; len(only) == 1 && req.Choice.Mode == llm.ChoiceRequired && job.denies(only[0]) {
		return llm.Faultf(llm.NotAllowed, "tool_choice asks for %s, which a policy denies", only[0])
	}
	return nil
}

func (j *Job) denies(tool string) bool {
	return slices.ContainsFunc(j.Policies, func(policy *config.Policy) bool { return policy.DenyTools.Match(tool) })
}

// private reports whether what is said must stay out of the store.
func (j *Job) private() bool {
	return slices.ContainsFunc(j.Policies, func(policy *config.Policy) bool { return !policy.StoreContent })
}

// scoped makes one of the caller's ids unique among callers.
func (j *Job) scoped(id string) string { return j.Run.Caller + "\n" + id }

func (j *Job) ask() route.Ask {
	return route.Ask{
		Request: j.Request, Run: j.scoped(j.Run.ID), Role: j.Run.Role, Turn: j.Run.Turn,
		StartsTurn: run.TurnOf(j.Run, j.Request).AfterAnswer, Cache: j.prefix.Cache, Tokens: j.Request.EstimateTokens(),
		Policies: j.Policies, Budget: math.Inf(1), BudgetShare: 1,
	}
}
