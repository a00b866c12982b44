package relay

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/wire"
)

// leastCached is the size below which no provider caches a prompt.
const leastCached = 1024

// A try is one call of a model, and its outcome.
type try struct {
	*exchange
	route.Attempt
	addition

	before string // the text that the client already had
	seam   seam
	live   bool // what is settled goes straight to the client; otherwise it waits in the draft
	draft  draft

	prompt  *wire.Prompt
	conv    repair.Conversation
	scanner *repair.Scanner // nil when text is not repaired
	parted  bool            // an unknown block has parted the text, and the scanner has only what came after it
	written string          // all the text, as the model wrote it
	held    bool            // it came in the form of ask.Schema, and written is what that stands for
	spoke   bool            // some of what was passed on is an answer
	added   bool            // some of that is not a repeat of what the client had

	reply  *draft // beside a fault, a last resort or nil
	fault  *llm.Fault
	unsure *repair.Result
	faulty []repair.BrokenCall // the calls that could not be made
	missed []llm.Call          // those calls, if they are structured and whole
	unheld bool                // a schema cannot cure the fault, or has failed to
}

// An addition is what one attempt adds to the client's request.
type addition struct {
	kind     attemptKind
	messages []llm.Message
	ask      repair.Reprompt // the last of the messages, if that is about the model's own reply
}

type attemptKind uint8

const (
	forReply attemptKind = iota // a first attempt, a fallback, a correction or a follow-up
	question
	reminder
)

// try calls a model and judges its reply. Every attempt goes through it.
func (x *exchange) try(attempt route.Attempt, add addition) *try {
	t := &try{exchange: x, Attempt: attempt, addition: add}
	if add.kind == forReply {
		t.before = x.sent.text()
		t.seam = seam{sent: t.before}
		// A reply in a set format is no use in part, and can only be checked whole.
		t.live = x.Request.Stream && x.Request.Format == nil && !add.ask.WantsJSON()
	}
	t.draft.model = t.Model
	t.draft.head = wire.Head{ID: t.ID, Model: cmp.Or(t.Model.ID, t.Request.Model), Created: t.Time, Tokens: t.Tokens}
	t.sink.Offer(t.Model.Name, t.draft.head)
	t.record.Model = t.Model.Name

	t.fault = t.paying(t.Attempt, func() route.Outcome {
		outcome := t.listen()
		if outcome.Fault == nil && add.kind != question {
			if t.reply, outcome.Fault = t.judge(); outcome.Fault != nil { // its reason may quote the reply
				outcome.Fault.Message = backend.Redact(t.config.Backends[t.Model.Backend], outcome.Fault.Message)
			}
		}
		return outcome
	})
	if t.fault != nil && t.sent.open == llm.EventReasoning {
		t.deliver(llm.Event{Kind: llm.EventSignature}) // so that the next model's signature covers only its own words
	}
	return t
}

// request returns the client's request, with whatever this model must also be told.
func (t *try) request() *llm.Request {
	req := *t.outgoing
	if len(t.asides)+len(t.messages) > 0 {
		req = *req.With(slices.Concat(t.asides, t.messages)...)
	}
	if format := t.ask.Format(); format != nil {
		if req.Format = format; req.Choice.Mode == llm.ChoiceRequired {
			req.Choice = llm.Choice{} // a server cannot hold a reply to two forms
		}
	}
	if t.Effort != req.Effort {
		req.Effort, req.EffortChanged = t.Effort, true
	}
	if req.MaxTokens == 0 && t.Reserve > 0 && len(t.accounts) > 0 {
		req.MaxTokens = t.MaxTokens // a reservation holds only if the reply has a limit
	}
	return &req
}

func (t *try) call() backend.Call {
	call := backend.Call{
		Backend: t.config.Backends[t.Model.Backend], Model: t.Model, Request: t.request(),
		Run: t.scoped(t.Run.Root), MaxTokens: t.MaxTokens,
	}
	// A cache write costs extra, and nothing follows a side request. Between equal wires, nothing is added in vain.
	if t.Run.Role != run.Side && (call.Backend.Wire != t.Request.Wire || t.Tokens >= leastCached) {
		key := sha256.Sum256([]byte(call.Run))
		call.CacheKey = hex.EncodeToString(key[:16])
	}
	return call
}
