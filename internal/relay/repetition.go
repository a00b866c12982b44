package relay

import (
	"iter"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// An output keeps what a model writes, and can end a reply that has run into endless repetition.
type output struct {
	text, reasoning track
	cuts            bool
	endless         *track // the one that did
}

// A track is the text or the reasoning of a reply.
type track struct {
	strings.Builder
	repetition repair.Repetition
	second     int // where the second round of an endless repetition starts
}

func newOutput(conv repair.Conversation, cuts bool) *output {
	o := &output{cuts: cuts}
	o.text.repetition.Conversation, o.reasoning.repetition.Conversation = conv, conv
	return o
}

// watch yields the events up to any that makes the reply endless.
func (o *output) watch(events iter.Seq[llm.Event]) iter.Seq[llm.Event] {
	return func(yield func(llm.Event) bool) {
		for event := range events {
			if !o.add(event) || !yield(event) {
				return
			}
		}
	}
}

func (o *output) add(event llm.Event) (goesOn bool) {
	t := &o.text
	if event.Kind == llm.EventReasoning {
		t = &o.reasoning
	} else if event.Kind != llm.EventText {
		return true
	}
	if t.WriteString(event.Text); o.cuts {
		if at, endless := t.repetition.Find(t.String()); endless {
			t.second, o.endless = at, t
		}
	}
	return o.endless == nil
}

func (o *output) tokens() int { return llm.Tokens(o.text.String()) + llm.Tokens(o.reasoning.String()) }

// omitRepetition keeps an endless repetition from every later prompt, as a model would only go on with it. If the
// client got some of it, what comes next is set off from it.
func (r *response) omitRepetition(endless *track, live *client) {
	const telling = 256 // bytes, enough to find where it starts
	repeats := endless.String()[endless.second:]
	written, inText := strings.CutSuffix(r.written, repeats)
	if r.written = written; !inText || live == nil {
		return
	}
	sent := live.sent.text()[len(r.before):]
	if i := strings.Index(sent, repeats[:min(len(repeats), telling)]); i >= 0 {
		r.repeats = sent[i:]
		live.stream(llm.Event{Kind: llm.EventText, Text: "\n\n"})
	}
}
