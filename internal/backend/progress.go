package backend

import (
	"strings"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/wire"
)

const (
	textWeight  = 2        // what is passed on is also kept for repair and for the record
	callWeight  = 3        // a call is also checked, escaped and stored, all at once
	valueSize   = 12       // for each value of JSON, once it is parsed
	manyValues  = 1 << 16  // more than any usual frame has
	mostBlanks  = 64       // frames, which is more than indentation or blank lines take
	largestRead = 64 << 10 // so that a reply is never far past its room
)

// size is how large a reply is so far. Most of a stream is framing, which is not kept and so takes no room.
type size struct {
	read    int           // from the backend, framing and all
	pending int           // the part of that since the last frame
	events  int           // of those that have been passed on
	latest  llm.EventKind // the kind of the last of them
	prose   int           // the bytes of their text and reasoning
	held    int           // in the request's room
}

// count takes in a frame that has been read. It is progress only if it adds to what the model has written, and if that is
// blank, only so many times in a row.
func (s *Stream) count(events []llm.Event) {
	tally := s.reader.Tally()
	adds := tally.Written > s.tally.Written
	says := adds && tally.Blanks == s.tally.Blanks
	s.tally, s.size.pending = tally, 0
	for _, event := range events {
		prose := event.Kind == llm.EventText || event.Kind == llm.EventReasoning
		if prose || event.Kind == llm.EventSignature || event.Kind == llm.EventOpaque {
			adds, says = true, says || event.Kind == llm.EventOpaque || strings.TrimSpace(event.Text) != ""
		}
		if prose {
			s.size.prose += len(event.Text)
		}
		if s.size.events += textWeight*(len(event.Text)+len(event.Extra)) + parsedSize(event.Text); !prose || event.Kind != s.size.latest {
			s.size.events += wire.PartSize + len(event.ID) // it is not folded into the one before
		}
		s.size.latest = event.Kind
	}
	if says {
		s.blanks = 0
	} else if adds {
		s.blanks++
	}
	s.advanced = s.advanced || adds && s.blanks <= mostBlanks
	if s.advanced && s.FirstToken == 0 {
		s.FirstToken = time.Since(s.start)
	}
}

// idleTimeout returns how long the backend may be silent from here on.
func (s *Stream) idleTimeout() time.Duration {
	if s.tally.Calling || s.tally.Thinking || s.holdsCalls() {
		return s.call.Backend.CallTimeout()
	}
	return s.call.Backend.Timeouts.Idle
}

// holdsCalls reports whether the backend may be writing a call while it sends nothing.
func (s *Stream) holdsCalls() bool {
	target := &s.Prompt.Target
	whole := target.Wire.Rules.WholeCalls || target.Quirks.Has(quirk.WholeCalls)
	return whole && len(s.call.Request.Tools) > 0 && !target.Quirks.Has(quirk.NoTools)
}

// kept returns the size of all that the frames so far have brought.
func (s *Stream) kept() int { return s.size.events + callWeight*s.tally.Written + s.tally.Other }

// CountAsCalls says before End how much of the text may be made into calls. The record has those as written and as made.
func (s *Stream) CountAsCalls(text int) { s.size.events += 2 * callWeight * text }

// parsedSize is the most that parsing some JSON takes. Strings count too, since they may hold JSON, as text may a call.
func parsedSize[T string | []byte](json T) (size int) {
	for i := range len(json) {
		if c := json[i]; c == ',' || c == '[' || c == '{' {
			size += valueSize
		}
	}
	return size
}

// resize leaves the size as it was if there is no room, or a reply that has failed would crowd out others.
func (s *Stream) resize(to int) *llm.Fault {
	fault := s.call.Room.resize(s.size.held, to, s.size.read)
	if fault != nil {
		s.call.Room.add(s.size.held - to)
	} else {
		s.size.held = to
	}
	return fault
}

// A bodyReader is a stream's body. Before each wait for more, it finds room for what came, and puts off the timeout if
// that was progress.
type bodyReader struct{ *Stream }

func (s bodyReader) Read(p []byte) (int, error) {
	if fault := s.resize(s.kept() + 2*s.size.pending); fault != nil { // as a line, and as a frame
		return 0, fault
	}
	if s.advanced {
		s.watchdog.timer.Stop() // a slow client is not the backend's silence
		s.reportProgress()
	}
	if s.call.BeforeRead != nil {
		s.call.BeforeRead()
	}
	if s.advanced {
		s.model.hear(s.watchdog.allow(s.idleTimeout(), true), false)
		s.advanced = false
	}
	n, err := s.body.Read(p[:min(len(p), largestRead)])
	s.size.read, s.size.pending = s.size.read+n, s.size.pending+n
	return n, err
}
