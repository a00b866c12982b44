package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/wire"
)

const (
	maxErrorBody    = 64 << 10
	maxErrorMessage = 800
	errorTime       = 2 * time.Second // for an error's body to follow its status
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

	// Waiting, if set, is called just before each wait for more of the reply: the moment to flush what came so far.
	Waiting func()
}

// Open waits its turn and makes one call of the model, with the backend's next key if one is rejected. A fault has
// Quirks only if a call that assumed them would differ from this one. The caller closes the stream.
func (p *Pool) Open(ctx context.Context, call Call) (*Stream, *llm.Fault) {
	server := p.server(call.Backend)
	if !server.enter(ctx) {
		return nil, left()
	}
	learnt := server.quirks.get(call.Model.ID)
	memory, target := p.memory.Of(call.Run), call.target(learnt)
	for keys := len(call.Backend.Keys); ; keys-- {
		stream := newStream(ctx, call, server, memory, wire.Fit(call.Request, target, memory))
		turn, key := server.key.Load(), ""
		if all := call.Backend.Keys; len(all) > 0 {
			key = all[int(turn)%len(all)]
		}
		fault := p.send(stream, key)
		if fault == nil {
			stream.Learnt = renewed(learnt, call.Quirks)
			server.quirks.learn(call.Model.ID, call.Quirks)
			return stream, nil
		}
		stream.abort()
		if fault.Kind == llm.KeyRejected && keys > 1 {
			server.key.CompareAndSwap(turn, turn+1)
			continue
		}
		server.leave()
		if fault.Quirks = target.Quirks.Missing(fault.Quirks); fault.Quirks.Has(quirk.NoSignatures) {
			memory.Disown(call.Backend.Name, call.Request)
		}
		return nil, stream.redact(fault)
	}
}

// OpenWithRetry is Open for a caller with no attempt loop of its own: it calls again for as long as a refusal names
// a new quirk.
func (p *Pool) OpenWithRetry(ctx context.Context, call Call) (*Stream, *llm.Fault) {
	for {
		stream, fault := p.Open(ctx, call)
		if fault == nil || fault.Quirks.IsZero() {
			return stream, fault
		}
		call.Quirks = call.Quirks.With(fault.Quirks)
	}
}

func (c Call) target(learnt []quirk.Learnt) wire.Target {
	quirks := c.Model.Quirks(c.Backend).With(c.Quirks)
	for _, l := range learnt {
		quirks = quirks.With(quirk.Set{l.Name})
	}
	return wire.Target{
		Wire: c.Backend.Wire, Backend: c.Backend.Name, Quirks: quirks,
		Model: cmp.Or(c.Model.ID, c.Request.Model), Context: c.Model.Context, CacheKey: c.CacheKey,
		MaxTokens: cmp.Or(c.MaxTokens, c.Model.MaxOutput), Reasons: c.Model.Reasoning != nil && *c.Model.Reasoning,
	}
}

func (p *Pool) send(s *Stream, key string) *llm.Fault {
	codec, size := codecs[s.call.Backend.Wire], len(s.call.Request.Source.Raw())
	s.sent = codec.Encode(buffer.Get(size+size/16), s.Prompt)
	path, header := codec.Endpoint(s.Prompt, key)
	ctx := httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { s.sending.Add(1) },
		WroteRequest: func(httptrace.WroteRequestInfo) { s.sending.Add(-1) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.call.Backend.URL+path, bytes.NewReader(s.sent))
	if err != nil {
		return llm.AsFault(err, llm.Down)
	}
	request.Header["Content-Type"], request.Header["User-Agent"] = []string{"application/json"}, []string{"tsugi"}
	// An empty value is not sent. It lets the transport resend on an idle connection that the server had just closed.
	request.Header["Idempotency-Key"] = nil
	for name, value := range header {
		request.Header.Set(name, value)
	}

	response, err := p.transport.RoundTrip(request) //nolint:bodyclose // the stream closes it
	if err != nil {
		return s.explain(err, llm.Down)
	}
	s.body = response.Body
	if response.StatusCode == http.StatusOK {
		s.reader = codec.NewReader(s.Prompt)
		s.recycle()
		return nil
	}
	if location, err := response.Location(); err == nil {
		return llm.Faultf(llm.Down,
			"it redirects to %s://%s%s, and tsugi follows no redirect: correct the backend's url",
			location.Scheme, location.Host, location.Path)
	}
	s.silence.Reset(errorTime)
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status is enough if this fails
	fault := wire.ReadError(response.StatusCode, body)
	fault.RetryAfter = retryAfter(response.Header.Get("Retry-After"))
	return fault
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// explain names the cause of a failed read or write: a timeout, the client, or else the connection.
func (s *Stream) explain(err error, otherwise llm.FaultKind) *llm.Fault {
	cause := context.Cause(s.ctx)
	if timeout, ok := errors.AsType[*llm.Fault](cause); ok {
		return timeout
	}
	if cause != nil {
		return left()
	}
	return llm.AsFault(err, otherwise)
}

func left() *llm.Fault { return llm.Faultf(llm.Canceled, "the client left") }

func (s *Stream) redact(fault *llm.Fault) *llm.Fault {
	fault.Message = Redact(s.call.Backend, fault.Message)
	return fault
}

// Redact keeps a backend's words short, and takes out any key that it echoed.
func Redact(b *config.Backend, text string) string {
	text = text[:min(len(text), 4*maxErrorMessage)]
	for _, key := range b.Keys {
		text = withoutKey(text, key)
	}
	if len(text) > maxErrorMessage {
		text = strings.ToValidUTF8(text[:maxErrorMessage], "") + "…"
	}
	return text
}

// withoutKey also takes out long parts of the key, since a backend may shorten or escape what it echoes.
func withoutKey(text, key string) string {
	const longPart = 12
	var out strings.Builder
	for text != "" {
		n := 0
		for n < len(text) && strings.Contains(key, text[:n+1]) {
			n++
		}
		if n > 0 && n >= min(len(key), longPart) {
			out.WriteString("[key]")
		} else {
			n = 1
			out.WriteByte(text[0])
		}
		text = text[n:]
	}
	return out.String()
}
