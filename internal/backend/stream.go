package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// drainTimeout is for the body to end after its last frame, so that its connection can be used again.
const drainTimeout = time.Second

// A Stream is a reply on its way. It belongs to one goroutine.
type Stream struct {
	Prompt     *wire.Prompt
	Learnt     []quirk.Learnt // the learnt quirks that the call was made with, those that it assumed too
	FirstToken time.Duration  // from the request until the model began to write; 0 if it has not

	call    Call
	model   *model
	slot    *Slot
	origins *wire.OriginCache
	start   time.Time

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog watchdog

	sent         []byte
	sending      atomic.Int32              // the transport's writes of it that have not ended
	waitingSince atomic.Pointer[time.Time] // when it had been sent whole; nil after a refusal

	body     io.ReadCloser
	reader   wire.Reader
	accepted bool // a frame that is no error has come
	tally    wire.Tally
	advanced bool // the reply has made progress since the last read
	blanks   int  // the frames that have added only blanks, since one added more
	size     size

	keepsSlot bool

	failed *llm.Fault // the backend said so
	ended  *llm.Fault // why no more could be read; harmless if the reply was finished by then
}

func newStream(ctx context.Context, call Call, m *model, slot *Slot, origins *wire.OriginCache, prompt *wire.Prompt) *Stream {
	s := &Stream{Prompt: prompt, call: call, model: m, slot: slot, origins: origins, start: time.Now()}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.watchdog.start(call.Backend.Timeouts.FirstToken, s.cancel)
	return s
}

// Events yields the reply up to its end, which End then gives. Only a client of the backend's wire gets what is
// particular to that wire, and none gets a key.
func (s *Stream) Events(yield func(llm.Event) bool) { s.call.Filter.events(s.read, yield) }

func (s *Stream) read(yield func(llm.Event) bool) {
	var parser rawjson.Parser
	var events []llm.Event
	next := s.Prompt.Target.Wire.Backend.Framing(bodyReader{s})
	for s.failed == nil {
		data, err := next()
		if errors.Is(err, io.EOF) {
			s.watchdog.timer.Reset(drainTimeout)
			_, _ = io.Copy(io.Discard, s.body)
			return
		} else if err != nil {
			s.ended = classify(s.ctx, err, llm.Cut)
			return
		}
		if len(data) > largestRead {
			if s.failed = s.resize(s.size.held + parsedSize(data)); s.failed != nil {
				return
			}
		}
		frame, err := parser.Parse(data)
		if err != nil && !bytes.ContainsAny(data, `{}"`) {
			continue // a keep-alive in words
		} else if err != nil {
			s.failed = llm.Faultf(llm.Cut, "an event of the reply cannot be read: %v", err)
			return
		}
		if frame.Size() > manyValues { // each may become an event or a call
			if s.failed = s.resize(s.size.held + frame.Size()*wire.PartSize/4); s.failed != nil {
				return
			}
		}
		events, err = s.reader.Read(events[:0], frame)
		if s.failed = llm.AsFault(err, llm.Down); err == nil && !s.accepted {
			s.accepted = true
			s.model.on.quirks.add(s.call.Model.ID, s.call.Quirks)
		}
		s.count(events)
		for _, event := range events {
			if s.forClient(&event) && !yield(event) {
				return
			}
		}
	}
}

// forClient takes from an event what the client's wire has no place for, and reports whether anything is left.
func (s *Stream) forClient(event *llm.Event) bool {
	if event.Kind == llm.EventSignature {
		s.origins.AddSignature(s.call.Backend.Name, *event)
	}
	if s.Prompt.SameWire() {
		return true
	}
	event.Extra = nil
	if event.Kind == llm.EventOpaque || event.Kind == llm.EventNote {
		s.Prompt.LeaveOut("a part of the reply that only its own wire knows")
		return false
	}
	return event.Kind != llm.EventStart
}

// Accepted reports whether the backend took the call on. Some say 200 first, and then that they cannot.
func (s *Stream) Accepted() bool { return s.accepted || s.failed == nil }

// ReadAll is Events and End for a caller that wants only the whole reply.
func (s *Stream) ReadAll() (text string, end llm.End, fault *llm.Fault) {
	var all []byte
	for event := range s.Events {
		if event.Kind == llm.EventText {
			all = append(all, event.Text...)
		}
	}
	last, fault := s.End()
	return string(all), *last.End, fault
}

// End returns the EventEnd, with its calls under the client's names. Beside a fault it holds the usage so far.
func (s *Stream) End() (llm.Event, *llm.Fault) {
	event, err := s.reader.End()
	if s.failed == nil && err == nil {
		size := s.kept()
		for _, call := range event.End.Calls {
			size += parsedSize(call.Arguments)
		}
		s.failed = s.resize(size)
	}
	keyInCall := s.call.Filter.end(&event, s.Prompt.LeftOut)
	switch {
	case s.failed != nil:
		return event, s.redact(s.cure(s.blame(s.failed)))
	case err != nil:
		return event, s.redact(s.blame(cmp.Or(s.ended, llm.AsFault(err, llm.Cut))))
	case keyInCall:
		return event, KeyInCall()
	}
	s.model.hear(time.Now(), true)
	if s.FirstToken == 0 {
		s.FirstToken = time.Since(s.start)
	}
	s.keepSlot(event.End.Usage)
	foreign := !s.Prompt.SameWire()
	if foreign {
		event.Extra, event.End.Native = nil, ""
	}
	for i := range event.End.Calls {
		call := &event.End.Calls[i]
		if call.Name = s.Prompt.ClientName(call.Name); foreign {
			call.Extra = nil
		}
	}
	s.origins.AssignIDs(s.call.Backend.Name, s.call.Request, event.End.Calls)
	s.recycle()
	return event, nil
}

// classify names the cause of a failed read or write: the backend's answer, a timeout, the client, or the connection.
func classify(ctx context.Context, err error, otherwise llm.FaultKind) *llm.Fault {
	cause := context.Cause(ctx)
	if fault, ok := errors.AsType[*llm.Fault](errors.Join(err, cause)); ok {
		return fault
	}
	if cause != nil {
		return llm.Faultf(llm.Canceled, "the client left")
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, syscall.ECONNREFUSED) {
		err = fmt.Errorf("nothing is listening at %v", dial.Addr)
	}
	return llm.AsFault(err, otherwise)
}

// blame finds out whether a fault is a hang, and tells the queue of what is down before the call gives up its place.
// A 500 is a server's own answer to one request, however late.
func (s *Stream) blame(fault *llm.Fault) *llm.Fault {
	switch fault.Kind {
	case llm.Down, llm.Cut:
		silence, hung := s.watchdog.hung()
		if hung = hung && !s.advanced && fault.Status != http.StatusInternalServerError; hung {
			fault.Reach = max(fault.Reach, s.model.hang(silence))
		}
		s.dismiss(fault, hung)
	case llm.KeyRejected:
		if fault.Status == http.StatusPaymentRequired {
			fault.RetryAfter = 0 // no wait brings money
		}
		s.dismiss(fault, false)
	default:
	}
	return fault
}

// cure finds the quirks with which a call may be made again, unless the backend had accepted it.
func (s *Stream) cure(fault *llm.Fault) *llm.Fault {
	if !s.accepted {
		fault.Quirks = wire.Cure(fault, s.call.Request, s.Prompt.Target, s.origins)
	}
	if fault.Quirks.Has(quirk.NoSignatures) {
		s.origins.RejectSignatures(s.call.Backend.Name, s.call.Request)
	}
	return fault
}

func (s *Stream) redact(fault *llm.Fault) *llm.Fault {
	fault.Message = fault.Message.Map(func(text string) string { return Redact(s.call.Backend, text) })
	return fault
}

// recycle gives up the prompt's bytes once a backend has answered, unless it did so before it had read them.
func (s *Stream) recycle() {
	if s.sending.Load() == 0 {
		buffer.Put(s.sent)
		s.sent = nil
	}
}

// Close ends the call, and frees its place in the queue unless the call's Slot keeps it.
func (s *Stream) Close() {
	if s.abort(); s.advanced {
		s.model.hear(time.Now(), false)
	}
	if !s.keepsSlot {
		s.slot.Release(false)
	}
}

func (s *Stream) abort() {
	s.watchdog.timer.Stop()
	if s.body != nil {
		s.body.Close()
	}
	s.cancel(nil)
}
