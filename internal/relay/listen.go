package relay

import (
	"iter"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/repair"
	"tsugi/internal/route"
)

// listen makes the call, and passes on its prose as it comes.
func (t *try) listen() route.Outcome {
	call := t.call()
	call.Waiting = func() { _ = t.sink.Flush() } // a client that is gone also ends the context
	stream, fault := t.pool.OpenWithRetry(t.ctx, call)
	if fault != nil {
		if fault.Kind == llm.Invalid && t.accepted {
			fault.Kind = llm.Refused
		}
		if fault.Kind == llm.Refused && t.ask.Schema != nil {
			fault.Status = 0 // or the client would be told that its own request is wrong
		}
		return route.Outcome{Fault: fault}
	}
	defer stream.Close()
	t.accepted = true

	t.prompt = stream.Prompt
	t.conv = t.newConversation()
	if t.trip.Route().Repair || t.prompt.Target.Quirks.Has(quirk.NoTools) {
		t.scanner = repair.NewScanner(t.conv)
	}
	watch := newWatch(t.conv, t.trip.Route().Repair && t.Request.Format == nil)
	t.read(watch.over(stream.Events))

	t.draft.end, fault = stream.End()
	end := t.draft.end.End
	if end.Usage.Output == 0 { // what a backend does not count is still not free
		end.Usage.Output = watch.tokens()
		for _, call := range end.Calls {
			end.Usage.Output += llm.Tokens(call.Arguments)
		}
	}
	if !t.held {
		t.written = watch.text.String()
	}
	if watch.endless != nil {
		fault = t.cutShort(watch.endless)
	}

	for _, what := range t.prompt.LeftOut {
		if !slices.Contains(t.record.LeftOut, what) {
			t.record.LeftOut = append(t.record.LeftOut, what)
		}
	}
	t.record.FirstToken = stream.FirstToken
	return route.Outcome{Fault: fault, Usage: end.Usage, FirstToken: stream.FirstToken}
}

// read takes a reply's events through the scanner.
func (t *try) read(events iter.Seq[llm.Event]) {
	if !t.live { // nobody waits for the first words, so a late </think> can still claim them
		events = slices.Values(llm.Fold(slices.Collect(events)))
	}
	var opening, settled []llm.Event
	wrote := false
	for event := range events {
		if event.Kind == llm.EventText && t.ask.WantsJSON() && t.kind == forReply {
			event.Text, t.held = t.ask.Reply(event.Text)
			t.written = event.Text
		}
		switch {
		case event.Kind == llm.EventStart:
			opening = append(opening, event) // not content: it must not open the response
			continue
		case event.Kind == llm.EventOpaque && t.scanner != nil && wrote:
			settled = append(t.scanner.Flush(), event) // or the block would overtake the words that are held
			t.scanner, t.parted = repair.NewScanner(t.conv), true
		case event.Kind != llm.EventText || t.scanner == nil:
			settled = append(settled[:0], event)
		default:
			settled, wrote = t.scanner.Feed(settled[:0], event.Text), true
		}
		if len(settled) > 0 {
			t.pass(opening)
			t.pass(settled)
			opening = nil
		}
	}
	t.draft.events = append(t.draft.events, opening...)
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
