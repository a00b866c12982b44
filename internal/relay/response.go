package relay

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/repair"
	"tsugi/internal/seam"
	"tsugi/internal/wire"
)

// A response is what a backend sent in one attempt, before it is judged. The zero value is none.
type response struct {
	prompt *wire.Prompt // what it answers
	conv   repair.Conversation
	before string // the text that the client already had

	prose    prose
	scanner  *repair.Scanner // has the text that may be a call; nil when text is not repaired
	parted   bool            // an unknown block has parted the text, and the scanner has only what came after it
	end      llm.Event
	written  string // all the text, as the model wrote it
	decoded  bool   // it came in the form of a correction's schema, and written is what that stands for
	streamed bool   // the client got some of what it says or thinks
	cutCall  bool   // it broke off with a call begun
	endless  bool
	repeats  string // as much of an endless repetition as the client got, which no model is shown

	usage                llm.Usage // as reported
	bill                 llm.Bill
	tokens               int // an estimate of all the output
	accepted, unfinished bool
	firstToken           time.Duration
	learnt               []quirk.Learnt
}

// reading says how to read a response.
type reading struct {
	scan          bool            // look for calls in the text
	cutRepetition bool            // end it if it repeats itself without end
	reprompt      repair.Reprompt // a correction, whose answer may need decoding
	live          *client         // gets prose as soon as it is known to be no call; if nil, that waits in the response
}

func (r *response) read(stream *backend.Stream, how reading) (fault *llm.Fault) {
	r.prose.seam = seam.After(r.before)
	if how.scan {
		r.scanner = repair.NewScanner(r.conv)
		if r.before != "" {
			r.scanner.ClosesBlock = func(answer string) bool { return seam.ClosesBlock(r.before, answer) }
		}
	}
	written := newOutput(r.conv, how.cutRepetition)
	r.scan(written.watch(stream.Events), how)
	if !r.decoded {
		r.written = written.text.String()
	}
	if r.scanner != nil {
		stream.CountAsCalls(r.scanner.Held())
	}
	r.end, fault = stream.End()

	end := r.end.End
	r.usage, r.bill, r.tokens, r.firstToken = end.Usage, end.Bill, written.tokens()+end.Bill.CallTokens, stream.FirstToken
	end.Usage.Output = cmp.Or(end.Usage.Output, r.tokens) // for the client
	if r.endless = written.endless != nil; r.endless {
		r.omitRepetition(written.endless, how.live)
		fault = llm.Faultf(llm.Broken, "the reply repeats itself without end")
	}
	if r.accepted, r.unfinished = stream.Accepted(), fault != nil; r.unfinished && !r.endless {
		r.brokeOff(how.live)
	}
	return fault
}

// brokeOff notes whether a call had begun, and gives the client the prose that only waited for the next word.
func (r *response) brokeOff(live *client) {
	r.cutCall = r.bill.CallTokens > 0 || r.scanner != nil && r.scanner.End(true).Verdict == repair.Broken
	if text := r.prose.seam.RestAfterCut(); text != "" && live != nil {
		r.stream(live, append(r.prose.events, llm.Event{Kind: llm.EventText, Text: text}))
	}
}

func (r *response) stream(to *client, events []llm.Event) {
	r.streamed = r.streamed || slices.ContainsFunc(events, func(e llm.Event) bool {
		return says(e) || e.Kind == llm.EventReasoning
	})
	to.stream(events...)
}

// says reports whether an event is part of an answer.
func says(e llm.Event) bool {
	return e.Kind == llm.EventOpaque || e.Kind == llm.EventText && strings.TrimSpace(e.Text) != ""
}

// scan takes the events through the scanner, which holds back what may be a call.
func (r *response) scan(events iter.Seq[llm.Event], how reading) {
	if how.live == nil { // nobody waits for the first words, so a late </think> can still claim them
		events = slices.Values(llm.FoldSeq(events))
	}
	var opening, ready []llm.Event
	wrote := false
	for event := range events {
		if event.Kind == llm.EventText && how.reprompt.WantsJSON() {
			event.Text, r.decoded = how.reprompt.Reply(event.Text)
			r.written = event.Text
		}
		switch {
		case event.Kind == llm.EventStart:
			opening = append(opening, event) // not content: it must not open the response
			continue
		case event.Kind == llm.EventOpaque && r.scanner != nil && wrote:
			ready = append(r.scanner.Flush(), event) // or the block would overtake the words that are held
			r.scanner, r.parted = repair.NewScanner(r.conv), true
		case event.Kind != llm.EventText || r.scanner == nil:
			ready = append(ready[:0], event)
		default:
			ready, wrote = r.scanner.Feed(ready[:0], event.Text), true
		}
		if len(ready) == 0 {
			continue
		}
		r.prose.add(opening)
		r.prose.add(ready)
		opening = nil
		if how.live != nil && len(r.prose.events) > 0 {
			r.stream(how.live, r.prose.events)
			r.prose.events = r.prose.events[:0]
		}
	}
	r.prose.events = append(r.prose.events, opening...)
}

// prose gathers the events of a response that are no part of a call, less any repeat of what the client has.
type prose struct {
	seam   seam.Seam
	events []llm.Event // those not yet streamed
	spoke  bool        // some of it is an answer
	added  bool        // some of that is not a repeat
}

func (p *prose) add(events []llm.Event) {
	for _, event := range events {
		p.spoke = p.spoke || says(event)
		switch event.Kind {
		case llm.EventText:
			event.Text = p.seam.Join(event.Text)
		case llm.EventOpaque: // which must not overtake the words that are held
			p.endSeam()
		default:
		}
		p.keep(event)
	}
}

func (p *prose) keep(event llm.Event) {
	if event.Kind != llm.EventText || event.Text != "" {
		p.events, p.added = append(p.events, event), p.added || says(event)
	}
}

func (p *prose) endSeam() {
	p.keep(llm.Event{Kind: llm.EventText, Text: p.seam.Rest()})
	p.seam = seam.Seam{}
}

// ending returns the prose as it would be with these last events. An unsure response is ended in two ways.
func (p prose) ending(last []llm.Event) prose {
	p.events, p.seam = slices.Clip(p.events), p.seam.Clone()
	p.add(last)
	p.endSeam()
	return p
}
