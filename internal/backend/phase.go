package backend

import "tsugi/internal/llm"

// A Phase is what a call is doing now, as far as tsugi can see.
type Phase string

// The phases, in their usual order.
const (
	Queued   Phase = "queued"  // for one of the backend's slots
	Reading  Phase = "reading" // the prompt; a server may also keep it in a queue of its own
	Silent   Phase = "silent"  // likewise, or it is writing a call, on a backend that sends a call only when it is whole
	Thinking Phase = "thinking"
	Writing  Phase = "writing"
	Calling  Phase = "calling" // writing a tool call
)

func (c *Call) report(phase Phase, tokens int) {
	if c.OnProgress != nil {
		c.OnProgress(phase, tokens)
	}
}

// reportSent tells that the backend is about to get the prompt.
func (s *Stream) reportSent() {
	if s.holdsCalls() {
		s.call.report(Silent, 0)
	} else {
		s.call.report(Reading, 0)
	}
}

// reportProgress tells of what the frames so far have brought.
func (s *Stream) reportProgress() {
	const bytesPerToken = 4
	phase := Writing
	switch {
	case s.tally.Calling:
		phase = Calling
	case s.tally.Thinking, s.size.latest == llm.EventReasoning:
		phase = Thinking
	}
	s.call.report(phase, (s.size.prose+s.tally.Written)/bytesPerToken)
}
