package relay

import (
	"cmp"
	"iter"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// A watch keeps what a model writes, and ends a reply that has run into endless repetition.
type watch struct {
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

func newWatch(conv repair.Conversation, cuts bool) *watch {
	w := &watch{cuts: cuts}
	w.text.repetition.Conversation, w.reasoning.repetition.Conversation = conv, conv
	return w
}

// over yields the events up to any that makes the reply endless.
func (w *watch) over(events iter.Seq[llm.Event]) iter.Seq[llm.Event] {
	return func(yield func(llm.Event) bool) {
		for event := range events {
			if !w.add(event) || !yield(event) {
				return
			}
		}
	}
}

func (w *watch) add(event llm.Event) (goesOn bool) {
	t := &w.text
	if event.Kind == llm.EventReasoning {
		t = &w.reasoning
	} else if event.Kind != llm.EventText {
		return true
	}
	if t.WriteString(event.Text); w.cuts {
		if at, endless := t.repetition.Find(t.String()); endless {
			t.second, w.endless = at, t
		}
	}
	return w.endless == nil
}

func (w *watch) tokens() int { return llm.Tokens(w.text.String()) + llm.Tokens(w.reasoning.String()) }

// cutShort ends an endless reply. The repetition is kept from every later prompt, as a model would only go on with it.
func (t *try) cutShort(endless *track) *llm.Fault {
	usage := &t.draft.end.End.Usage
	usage.Input = cmp.Or(usage.Input, t.Tokens) // the count would have come at the end, and is billed all the same
	t.unheld = true
	if repeats := endless.String()[endless.second:]; strings.HasSuffix(t.written, repeats) {
		t.written = strings.TrimSuffix(t.written, repeats)
		t.omitRepeats(repeats)
	}
	return llm.Faultf(llm.Broken, "the reply repeats itself without end")
}

// omitRepeats notes how much of a repetition the client got, and sets off what comes next from it.
func (t *try) omitRepeats(repeats string) {
	const telling = 256
	sent := t.sent.text()
	if i := strings.Index(sent[len(t.before):], repeats[:min(len(repeats), telling)]); i >= 0 {
		t.repeats = append(t.repeats, sent[len(t.before)+i:])
		t.deliver(llm.Event{Kind: llm.EventText, Text: "\n\n"})
	}
}
