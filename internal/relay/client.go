package relay

import (
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/wire"
)

// A Sink is the client's end of a reply.
type Sink interface {
	// SetModel names the model that is being tried. It is the one that opens the response, if that opens now.
	SetModel(model string, head wire.Head)
	// Send takes more events, and does not keep the slice. The last of a reply is its EventEnd; if it is not streamed,
	// they all come at once.
	Send(events ...llm.Event)
	// Flush writes out what was sent, and reports whether the client could be reached.
	Flush() error
}

// A client is a sink, and what has been streamed to it over all attempts.
type client struct {
	sink Sink
	sent transcript
}

func (c *client) stream(events ...llm.Event) {
	for _, event := range events {
		c.sent.add(event)
	}
	c.sink.Send(events...)
}

// endReasoning closes reasoning that a fault cut short, so that the next model's signature covers only its own words.
func (c *client) endReasoning() {
	if c.sent.open == llm.EventReasoning {
		c.stream(llm.Event{Kind: llm.EventSignature})
	}
}

// A transcript is the events that have been sent, folded as they come.
type transcript struct {
	closed []llm.Event
	open   llm.EventKind // that of the latest event
	tail   []byte        // the text or reasoning that is still growing
}

func (t *transcript) add(event llm.Event) {
	if event.Kind != t.open {
		t.closed, t.tail, t.open = t.events(), t.tail[:0], event.Kind
	}
	if event.Kind == llm.EventText || event.Kind == llm.EventReasoning {
		t.tail = append(t.tail, event.Text...)
	} else {
		t.closed = append(t.closed, event)
	}
}

func (t *transcript) empty() bool { return len(t.closed) == 0 && len(t.tail) == 0 }

// overlong reports whether the text is more than a model writes in earnest, or than the next could read.
func (t *transcript) overlong() bool { return len(t.tail) > 4<<20 }

func (t *transcript) events() []llm.Event {
	if len(t.tail) == 0 {
		return t.closed
	}
	return append(t.closed, llm.Event{Kind: t.open, Text: string(t.tail)})
}

func (t *transcript) text() string {
	var text strings.Builder
	for _, event := range t.events() {
		if event.Kind == llm.EventText {
			text.WriteString(event.Text)
		}
	}
	return text.String()
}
