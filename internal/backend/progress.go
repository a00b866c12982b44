package backend

import (
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/wire"
)

const (
	eventWeight = 2        // what is passed on is also kept for repair and for the record, so it counts double
	manyValues  = 1 << 16  // more than any usual frame has
	largestRead = 64 << 10 // so that a reply is never far past its room
)

// size is how large a reply is so far. Most of a stream is framing, which is not kept and so takes no room.
type size struct {
	read    int           // from the backend, framing and all
	pending int           // the part of that since the last frame
	events  int           // of those that have been passed on
	latest  llm.EventKind // the kind of the last of them
	held    int           // in the request's room
}

// count takes in a frame that has been read. It is progress only if it adds to what the model has written.
func (s *Stream) count(events []llm.Event) {
	tally := s.reader.Tally()
	s.advanced = s.advanced || tally.Written > s.tally.Written
	s.tally, s.size.pending = tally, 0
	for _, event := range events {
		prose := event.Kind == llm.EventText || event.Kind == llm.EventReasoning
		s.advanced = s.advanced || prose || event.Kind == llm.EventSignature || event.Kind == llm.EventOpaque
		if s.size.events += eventWeight * (len(event.Text) + len(event.Extra)); !prose || event.Kind != s.size.latest {
			s.size.events += wire.PartSize + len(event.ID) // it is not folded into the one before
		}
		s.size.latest = event.Kind
	}
	if s.advanced && s.FirstToken == 0 {
		s.FirstToken = time.Since(s.start)
	}
}

// idleTimeout returns how long the backend may be silent from here on.
func (s *Stream) idleTimeout() time.Duration {
	target := &s.Prompt.Target
	whole := target.Wire.Rules.WholeCalls || target.Quirks.Has(quirk.WholeCalls)
	if s.tally.Calling || whole && len(s.call.Request.Tools) > 0 && !target.Quirks.Has(quirk.NoTools) {
		return s.call.Backend.CallTimeout()
	}
	return s.call.Backend.Timeouts.Idle
}

func (s *Stream) resize(to int) *llm.Fault {
	from := s.size.held
	s.size.held = to
	return s.call.Room.resize(from, to, s.size.read)
}

// A bodyReader is a stream's body. Before each wait for more, it finds room for what came, and puts off the timeout if
// that was progress.
type bodyReader struct{ *Stream }

func (s bodyReader) Read(p []byte) (int, error) {
	if fault := s.resize(s.size.events + s.tally.Written + s.tally.Other + s.size.pending); fault != nil {
		return 0, fault
	}
	if s.advanced {
		s.watchdog.timer.Stop() // a slow client is not the backend's silence
	}
	if s.call.BeforeRead != nil {
		s.call.BeforeRead()
	}
	if s.advanced {
		s.model.hear(s.watchdog.allow(s.idleTimeout(), true))
		s.advanced = false
	}
	n, err := s.body.Read(p[:min(len(p), largestRead)])
	s.size.read, s.size.pending = s.size.read+n, s.size.pending+n
	return n, err
}
