package backend

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"tsugi/internal/cloud"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
	"tsugi/internal/quirk"
	"tsugi/internal/secret"
	"tsugi/internal/wire"
)

// A Call is one request to one model.
type Call struct {
	Backend *config.Backend
	Model   *config.Model
	Request *llm.Request

	Run       string // the scope in which call ids are unique
	MaxTokens int    // the highest output limit to ask for; 0 for the model's own
	CacheKey  string // set to ask for caching on behalf of a client that did not

	// Quirks are assumed on top of those that are stated and learnt. If the backend accepts the call, they are learnt.
	Quirks quirk.Set

	// Slot, if set, keeps the call's place in the queue for the call that follows, and the caller releases it in the end.
	// It does so after a whole reply, or a second ask would find its cache gone, and after a refusal that names a quirk,
	// or every call ahead of the next would be refused too.
	Slot  *Slot
	Owner Owner

	// Last says that the request has no other model to go to, so one hang of this one does not end its wait in the queue.
	Last bool

	// Confined says that a policy binds where the prompt goes, so no field may let the backend send it on.
	Confined bool

	// Filter, if set, is shared by the calls for one reply, so that a key is also found across a cut.
	Filter *Filter

	// Room, if set, bounds the reply together with those of other requests.
	Room *Room

	// BeforeRead, if set, is called just before each wait for more of the reply: the moment to flush what came so far.
	BeforeRead func()

	// OnProgress, if set, is told what the call is doing, and about how many tokens the model has written.
	OnProgress func(phase Phase, tokens int)
}

// Open waits its turn and makes one call of the model, with the backend's next key if one is rejected. A fault has
// Quirks only if a call that assumed them would differ from this one. The caller closes the stream.
func (p *Pool) Open(ctx context.Context, call Call) (*Stream, *llm.Fault) {
	call.Backend = call.Backend.For(call.Model)
	model, keys := p.model(call)
	slot := call.Slot
	if slot == nil {
		slot = new(Slot)
	}
	call.report(Queued, 0)
	if fault := slot.acquire(ctx, model, &call); fault != nil {
		return nil, fault
	}
	if call.Room == nil {
		call.Room = &Room{all: new(rooms), limit: 2 * maxReply}
	}
	if call.Filter == nil {
		call.Filter = new(Filter)
	}
	now := time.Now()
	learnt, origins := model.on.quirks.get(call.Model.ID, now), p.origins.ForRun(call.Run)
	target := call.target(quirk.Current(learnt, now))
	s := newStream(ctx, call, model, slot, origins, wire.Fit(call.Request, target, origins))
	fault := wire.HostedToolFault(call.Request, target.Wire, target.Quirks) // with what is learnt, which routing does not know
	if fault == nil {
		s.reportSent()
		fault = s.send(keys)
	}
	if keys.signer != nil { // its tokens are this call's keys
		signed := *call.Backend
		signed.Keys = keys.signer.Secrets()
		s.call.Backend, keys.secrets = &signed, secret.Of(signed.Credentials()...)
	}
	if fault != nil {
		s.abort()
		fault = s.cure(s.blame(fault))
		if call.Slot == nil || !fault.NamesQuirk() {
			slot.Release(false)
		}
		return nil, s.redact(fault)
	}
	call.Filter.begin(keys.secrets)
	s.Learnt = renewed(learnt, call.Quirks)
	return s, nil
}

// OpenWithRetry is Open for a caller with no attempt loop of its own: it calls again for as long as a refusal names
// a new quirk.
func (p *Pool) OpenWithRetry(ctx context.Context, call Call) (*Stream, *llm.Fault) {
	for {
		stream, fault := p.Open(ctx, call)
		if !fault.NamesQuirk() {
			return stream, fault
		}
		call.Quirks = call.Quirks.With(fault.Quirks)
	}
}

// send returns once the backend has accepted the call, or has failed to.
func (s *Stream) send(keys keyRotator) *llm.Fault {
	url, header, body, err := s.call.encode(s.Prompt)
	if s.sent = body; err != nil {
		return llm.AsFault(err, llm.Refused)
	}
	var connected, reused atomic.Bool
	ctx := httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		GetConn: func(string) { // each key has the whole timeout
			s.start = s.watchdog.allow(s.call.Backend.Timeouts.FirstToken, false)
			connected.Store(false)
		},
		GotConn: func(info httptrace.GotConnInfo) {
			s.sending.Add(1)
			connected.Store(true)
			reused.Store(info.Reused)
		},
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if s.sending.Add(-1); info.Err == nil {
				s.waitingSince.Store(new(time.Now()))
			}
		},
	})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(s.sent))
	if err != nil {
		return llm.AsFault(err, llm.Down)
	}
	// An empty value is not sent. It lets the transport resend on an idle connection that the server had just closed.
	header["Idempotency-Key"] = nil
	req.Header = header
	getBody := req.GetBody
	req.GetBody = func() (io.ReadCloser, error) {
		if s.unanswered() {
			return nil, errors.New("the connection closed before any answer") // a second call would be billed unseen
		}
		return getBody()
	}
	refused := func() { s.waitingSince.Store(nil) }
	resp, err := keys.send(req, s.model, refused) //nolint:bodyclose // the stream closes it
	// The transport does not resend once it has written a part, and llama.cpp closes a connection just after each stream.
	for brokeInWriting(err) && reused.Swap(false) {
		if req, err = rewound(req); err == nil {
			resp, err = keys.send(req, s.model, refused) //nolint:bodyclose // likewise
		}
	}
	if err != nil {
		fault := classify(s.ctx, err, llm.Down)
		if fault.Unanswered = s.unanswered(); fault.Kind == llm.Down && !connected.Load() {
			fault.Reach = llm.TheBackend
		}
		return fault
	}
	s.body, s.reader = resp.Body, s.Prompt.Target.Wire.Backend.NewReader(s.Prompt)
	if s.call.Backend.Endpoint.Form == preset.Invoke && !s.Prompt.Whole {
		s.body = cloud.Events(resp)
	}
	s.recycle()
	return nil
}

func brokeInWriting(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "write"
}

// refusalTime is how long a provider may take to refuse a request. Some send no status until the model writes.
const refusalTime = 2 * time.Second

func (s *Stream) unanswered() bool {
	since := s.waitingSince.Load()
	return since != nil && time.Since(*since) >= refusalTime
}
