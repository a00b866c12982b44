package relay

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/wire"
)

// leastCached is the size below which no provider caches a prompt.
const leastCached = 1024

// A try is one model's go at the reply.
type try struct {
	*exchange
	route.Attempt

	request *llm.Request // as this model was asked
	before  string       // the text that the client already had
	seam    seam
	live    bool // what is settled goes straight to the client; otherwise it waits in the draft
	draft   draft

	prompt  *wire.Prompt
	scene   repair.Scene
	scanner *repair.Scanner // nil when text is not repaired
	parted  bool            // an unknown block has parted the text, and the scanner has only what came after it
	written strings.Builder // all the text, as the model wrote it
	spoke   bool            // some of what was passed on is an answer
	added   bool            // some of that is not a repeat of what the client had
	unsure  *repair.Result
	missed  []llm.Call // whole calls that could not be made
}

// run returns the model's reply. Beside a fault it may return one too, as a last resort.
func (t *try) run(earlier *try) (reply *draft, fault *llm.Fault) {
	t.before = t.sent.text()
	t.seam = seam{sent: t.before}
	// A reply in a set format is no use in part, and can only be checked whole.
	t.live = t.Request.Stream && t.Request.Format == nil
	t.request = t.compose(earlier)
	t.draft.model = t.Model
	t.draft.head = wire.Head{ID: t.ID, Model: cmp.Or(t.Model.ID, t.Request.Model), Created: t.Time, Tokens: t.Tokens}
	t.sink.Offer(t.Model.Name, t.draft.head)
	t.record.Model = t.Model.Name

	fault = t.paying(t.Attempt, func() route.Outcome {
		outcome := t.listen()
		if outcome.Fault == nil {
			if reply, outcome.Fault = t.judge(); outcome.Fault != nil { // its reason may quote the reply
				outcome.Fault.Message = backend.Redact(t.config.Backends[t.Model.Backend], outcome.Fault.Message)
			}
		}
		return outcome
	})
	if t.unsure != nil {
		t.settleUnsure()
	}
	if fault != nil && t.sent.open == llm.EventReasoning {
		t.deliver(llm.Event{Kind: llm.EventSignature}) // so that the next model's signature covers only its own words
	}
	return reply, fault
}

// compose returns the client's request, with whatever this model must also be told.
func (t *try) compose(earlier *try) *llm.Request {
	more := slices.Clip(t.asides)
	if t.Correct != nil && earlier != nil {
		more = append(more, correction(earlier.written.String(), earlier.missed, t.Correct)...)
	}
	if strings.TrimSpace(t.before) != "" {
		more = append(more, handOver(t.before))
	}
	req := *t.outgoing
	if len(more) > 0 {
		req = *req.With(more...)
	}
	if t.Effort != req.Effort {
		req.Effort, req.EffortChanged = t.Effort, true
	}
	if req.MaxTokens == 0 && t.Reserve > 0 && len(t.accounts) > 0 {
		req.MaxTokens = t.MaxTokens // a reservation holds only if the reply has a limit
	}
	return &req
}

func (t *try) call(attempt route.Attempt, req *llm.Request) backend.Call {
	call := backend.Call{
		Backend: t.config.Backends[t.Model.Backend], Model: t.Model, Request: req,
		Run: t.scoped(t.Run.Root), MaxTokens: attempt.MaxTokens,
	}
	// A cache write costs extra, and nothing follows a side request. Between equal wires, nothing is added in vain.
	if t.Run.Role != run.Side && (call.Backend.Wire != req.Wire || attempt.Tokens >= leastCached) {
		key := sha256.Sum256([]byte(call.Run))
		call.CacheKey = hex.EncodeToString(key[:16])
	}
	return call
}

// listen makes the call, and passes on its prose as it comes.
func (t *try) listen() route.Outcome {
	call := t.call(t.Attempt, t.request)
	call.Waiting = func() { _ = t.sink.Flush() } // a client that is gone also ends the context
	stream, fault := t.pool.Open(t.ctx, call)
	if fault != nil {
		if fault.Kind == llm.Invalid && t.accepted {
			fault.Kind = llm.Refused
		}
		return route.Outcome{Fault: fault}
	}
	defer stream.Close()
	t.accepted = true

	t.prompt = stream.Prompt
	t.scene = t.newScene()
	if t.trip.Route().Repair || t.prompt.Target.Lacks&llm.FeatureTools != 0 {
		t.scanner = repair.NewScanner(t.scene)
	}
	var opening, settled []llm.Event
	events := iter.Seq[llm.Event](stream.Events)
	if !t.live { // nobody waits for the first words, so a late </think> can still claim them
		events = slices.Values(llm.Fold(slices.Collect(events)))
	}
	for event := range events {
		switch {
		case event.Kind == llm.EventStart:
			opening = append(opening, event) // not content: it must not open the response
			continue
		case event.Kind == llm.EventOpaque && t.scanner != nil && t.written.Len() > 0:
			settled = append(t.scanner.Flush(), event) // or the block would overtake the words that are held
			t.scanner, t.parted = repair.NewScanner(t.scene), true
		case event.Kind != llm.EventText:
			settled = append(settled[:0], event)
		case t.scanner == nil:
			t.written.WriteString(event.Text)
			settled = append(settled[:0], event)
		default:
			t.written.WriteString(event.Text)
			settled = t.scanner.Feed(settled[:0], event.Text)
		}
		if len(settled) > 0 {
			t.pass(opening)
			t.pass(settled)
			opening = nil
		}
	}
	t.draft.events = append(t.draft.events, opening...)
	t.draft.end, fault = stream.End()
	if end := t.draft.end.End; end.Usage.Output == 0 { // what a backend does not count is still not free
		end.Usage.Output = llm.Tokens(t.written.String())
		for _, call := range end.Calls {
			end.Usage.Output += llm.Tokens(call.Arguments)
		}
	}

	for _, what := range t.prompt.LeftOut {
		if !slices.Contains(t.record.LeftOut, what) {
			t.record.LeftOut = append(t.record.LeftOut, what)
		}
	}
	t.record.FirstToken = stream.FirstToken
	return route.Outcome{Fault: fault, Usage: t.draft.end.End.Usage, FirstToken: stream.FirstToken}
}

// pass takes events that are settled.
func (t *try) pass(events []llm.Event) {
	for _, event := range events {
		t.spoke = t.spoke || event.Kind == llm.EventOpaque
		if event.Kind == llm.EventText {
			t.spoke = t.spoke || strings.TrimSpace(event.Text) != ""
			if event.Text = t.seam.join(event.Text); event.Text == "" {
				continue
			}
		}
		t.added = t.added || event.Kind == llm.EventText || event.Kind == llm.EventOpaque
		if t.live {
			t.deliver(event)
		} else {
			t.draft.events = append(t.draft.events, event)
		}
	}
}

func (x *exchange) deliver(event llm.Event) {
	x.sent.add(event)
	x.sink.Send(event)
}

// finish completes the draft with what was held, and its calls.
func (t *try) finish(path string, held []llm.Event, calls []llm.Call) *draft {
	t.live = false
	t.pass(held)
	if rest := t.seam.rest(); rest != "" {
		t.draft.events, t.added = append(t.draft.events, llm.Event{Kind: llm.EventText, Text: rest}), true
	}
	end := t.draft.end.End
	t.draft.path, end.Calls = path, calls
	if end.Usage.Input == 0 { // agents compact by this count, so an estimate does less harm than a zero
		end.Usage.Input = t.Tokens
	}
	return &t.draft
}
