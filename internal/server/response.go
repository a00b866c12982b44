package server

import (
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/llm"
	"tsugi/internal/relay"
	"tsugi/internal/wire"
)

const (
	keepAlive    = 10 * time.Second
	writeTimeout = 30 * time.Second // for a client to take what is written, before it counts as gone

	// Codex fails at once on a 429 with no Retry-After, and Claude Code on one with a long wait.
	minRetryAfter, maxRetryAfter = 1, 60
)

// A response writes a reply to the client. It opens late, at the first event or when a keep-alive falls due, so that a
// request that fails before then gets a real HTTP error.
type response struct {
	w      http.ResponseWriter
	client *wire.Client
	req    *relay.Request

	mu       sync.Mutex // the keep-alive timer writes too
	timer    *time.Timer
	model    string
	head     wire.Head
	writer   wire.Writer // nil until the response has opened
	pending  []byte
	written  time.Time
	deadline time.Time
	ended    bool
	err      error
}

func newResponse(w http.ResponseWriter, client *wire.Client, req *relay.Request) *response {
	r := &response{w: w, client: client, req: req, pending: buffer.Get(0)}
	if req.Body.Stream {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.timer = time.AfterFunc(keepAlive, r.keepAlive)
	}
	return r
}

// SetModel implements relay.Sink.
func (r *response) SetModel(model string, head wire.Head) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.model, r.head = model, head
}

// Send implements relay.Sink.
func (r *response) Send(events ...llm.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open()
	r.ended = events[len(events)-1].Kind == llm.EventEnd
	if !r.req.Body.Stream {
		r.pending = r.writer.Whole(r.pending, llm.Fold(events))
		r.w.Header().Set("Content-Length", strconv.Itoa(len(r.pending)))
		return
	}
	for _, event := range events {
		r.pending = r.writer.Write(r.pending, event)
	}
}

// Flush implements relay.Sink.
func (r *response) Flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flush()
	return r.err
}

func (r *response) open() {
	if r.writer != nil {
		return
	}
	r.writer = r.client.NewWriter(r.req.Body, r.head)
	header := r.w.Header()
	header["X-Tsugi-Model"], header["Content-Type"] = []string{r.model}, []string{"application/json"}
	if r.req.Body.Stream {
		header["Content-Type"], header["Cache-Control"] = []string{"text/event-stream"}, []string{"no-cache"}
	}
}

func (r *response) flush() {
	if len(r.pending) > 0 && r.err == nil {
		control := http.NewResponseController(r.w)
		if r.written = time.Now(); r.deadline.Sub(r.written) < writeTimeout-time.Second { // not for every word
			r.deadline = r.written.Add(writeTimeout)
			_ = control.SetWriteDeadline(r.deadline)
		}
		if _, r.err = r.w.Write(r.pending); r.err == nil {
			r.err = control.Flush()
		}
	}
	r.pending = r.pending[:0]
}

func (r *response) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended || r.err != nil {
		return
	}
	if time.Since(r.written) >= keepAlive && r.model != "" {
		r.open()
		r.pending = r.writer.KeepAlive(r.pending)
		r.flush()
	}
	r.timer.Reset(max(time.Second, keepAlive-time.Since(r.written)))
}

func (r *response) fail(fault *llm.Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.writer == nil {
		writeFault(r.w, r.client, fault)
		return
	}
	r.pending = r.writer.Fail(r.pending, fault)
	r.flush()
}

// close makes sure that nothing is written once the handler has returned.
func (r *response) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.timer != nil {
		r.timer.Stop()
	}
	buffer.Put(r.pending)
}

func writeFault(w http.ResponseWriter, client *wire.Client, fault *llm.Fault) {
	status := wire.Status(fault)
	if status == http.StatusTooManyRequests || fault.RetryAfter > 0 {
		seconds := min(max(int(math.Ceil(fault.RetryAfter.Seconds())), minRetryAfter), maxRetryAfter)
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	writeWhole(w, status, client.Error(nil, fault))
}

// writeWhole writes a response of JSON, however long its request has taken.
func writeWhole(w http.ResponseWriter, status int, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has gone
}
