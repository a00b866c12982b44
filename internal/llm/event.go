package llm

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"tsugi/internal/rawjson"
)

// EventKind says which fields of an Event are set.
type EventKind uint8

// A reply is any number of the other kinds, then one EventEnd. Calls come only with that, since an agent starts a
// tool as soon as it sees the call.
const (
	EventText      EventKind = iota // Text: more of the answer
	EventReasoning                  // Text: more reasoning; ID where the wire has one
	EventSignature                  // Text: the signature that ends a block of reasoning; ID where the wire has one
	EventOpaque                     // Extra: a whole block that tsugi does not know, as a JSON object; Text: its events
	EventNote                       // Extra: an unknown addition to the text so far, such as a citation
	EventStart                      // Extra: unknown members of the reply's opening; End may have its Usage. It is not content
	EventEnd                        // End
	EventOther                      // Extra: a whole event that tsugi does not know, as a JSON object
)

// An Event is one step of a reply. It owns its bytes.
type Event struct {
	Kind EventKind
	Text string
	ID   string
	End  *End

	// Extra is JSON in the backend's own wire, on one line: members that tsugi does not know, unless the kind says
	// otherwise. Only a client of that same wire is given it.
	Extra []byte
}

// End closes a reply.
type End struct {
	Held       []Event // particular to the wire, and to be written just before the calls; see wire.DeferNotes
	Calls      []Call
	Stop       Stop
	Sequence   string // the stop sequence that was met
	Native     string // the stop reason in the backend's own word, where Stop has none; treated as Extra is
	WindowFull bool   `json:"-"` // the length that it reached is the window's
	Usage      Usage
	Bill       Bill `json:"-"` // not in a saved reply, which is sent again for nothing
}

// Stop is why the model stopped.
type Stop uint8

// The reasons.
const (
	StopEnd Stop = iota
	StopCalls
	StopLength
	StopSequence
	StopRefusal // the provider's filter, or the model's refusal
)

// AppendText appends an event of text or of reasoning, unless there is none.
func AppendText(dst []Event, kind EventKind, text string) []Event {
	if text == "" {
		return dst
	}
	return append(dst, Event{Kind: kind, Text: text})
}

// Fold joins each run of text or of reasoning into one event. A whole reply is a folded stream.
func Fold(events []Event) []Event { return FoldSeq(slices.Values(events)) }

// FoldSeq is Fold for events as they come. Collected first, each piece would take many times its size.
func FoldSeq(events iter.Seq[Event]) []Event {
	folded := make([]Event, 0, 4)
	var run strings.Builder // the last one's text, once that has several pieces
	for event := range events {
		n := len(folded) - 1
		if n < 0 || event.Kind != folded[n].Kind || event.Kind != EventText && event.Kind != EventReasoning {
			folded = append(folded, event)
			run.Reset()
			continue
		}
		if run.Len() == 0 {
			run.WriteString(folded[n].Text)
		}
		run.WriteString(event.Text)
		folded[n].Text = run.String()
	}
	return folded
}

// WithHeld returns a whole reply with the events that its end holds in their place.
func WithHeld(events []Event) []Event {
	last := len(events) - 1
	return slices.Concat(events[:last], events[last].End.Held, events[last:])
}

// ReplyMessage returns a reply as the message that it becomes in the history, less its opaque blocks.
func ReplyMessage(events []Event) Message {
	message := Message{Role: Assistant}
	add := func(block Block) { message.Blocks = append(message.Blocks, block) }
	for _, event := range Fold(events) {
		switch event.Kind {
		case EventText:
			add(TextBlock(event.Text))
		case EventReasoning:
			add(Block{Kind: BlockReasoning, Text: rawjson.Escape(event.Text)})
		case EventSignature:
			if n := len(message.Blocks); n == 0 || message.Blocks[n-1].Kind != BlockReasoning ||
				message.Blocks[n-1].Signature != nil {
				add(Block{Kind: BlockReasoning})
			}
			last := &message.Blocks[len(message.Blocks)-1]
			last.Signature, last.ID = rawjson.Escape(event.Text), event.ID
		case EventEnd:
			for _, call := range event.End.Calls {
				add(Block{Kind: BlockCall, ID: call.ID, Name: call.Name, Arguments: bytes.Clone(call.Arguments)})
			}
		default:
		}
	}
	return message
}
