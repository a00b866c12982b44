package backend

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

func keyOf(req script.Request) string {
	return strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
}

func keysSent(model *script.Backend) string {
	var keys []string
	for _, req := range model.Requests() {
		keys = append(keys, keyOf(req))
	}
	return strings.Join(keys, " ")
}

// byKey gives the replies that it has for some keys, and a good one for any other.
func byKey(replies map[string]script.Reply) *script.Backend {
	return script.Func(func(req script.Request) script.Reply {
		if reply, ok := replies[keyOf(req)]; ok {
			return reply
		}
		return script.Say("Hello.")
	})
}

func TestHeaders(t *testing.T) {
	for _, tc := range []struct{ settings, client, want string }{
		{"wire: chat, key: k", "chat", "/v1/chat/completions Authorization=Bearer k OpenAI-Beta=b"},
		{"wire: chat", "anthropic", "/v1/chat/completions"},
		{"wire: responses, key: k", "responses", "/v1/responses Authorization=Bearer k OpenAI-Beta=b"},
		{"wire: ollama, key: k", "chat", "/api/chat Authorization=Bearer k"},
		{"wire: anthropic, key: k", "anthropic", "/v1/messages X-Api-Key=k Anthropic-Version=2023-06-01 Anthropic-Beta=b"},
		{"wire: anthropic", "chat", "/v1/messages Anthropic-Version=2023-06-01"},
	} {
		model := script.New(script.Say("Hello."))
		f := serve(t, model, tc.settings)
		f.call.Request.Wire, f.call.Request.Betas = tc.client, "b"
		if r := f.complete(); r.text != "Hello." || r.fault != nil {
			t.Fatalf("%s: got %+v", tc.settings, r)
		}
		req := model.Requests()[0]
		got := req.Path
		for _, name := range []string{"Authorization", "X-Api-Key", "Anthropic-Version", "Anthropic-Beta", "OpenAI-Beta", "Idempotency-Key"} {
			for _, value := range req.Header.Values(name) {
				got += " " + name + "=" + value
			}
		}
		if got != tc.want || req.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s:\n got %s\nwant %s", tc.settings, got, tc.want)
		}
	}
}

func TestKeyRotation(t *testing.T) {
	type replies = map[string]script.Reply
	limited := script.Fail(http.StatusTooManyRequests, "")
	for name, tc := range map[string]struct {
		replies replies
		sent    string // in two calls
		kind    llm.FaultKind
	}{
		"a good key is kept":       {nil, "a a", ""},
		"rejected by status":       {replies{"a": script.Fail(http.StatusUnauthorized, "")}, "a b b", ""},
		"rejected in words":        {replies{"a": script.Fail(http.StatusBadRequest, "Your credit balance is too low")}, "a b b", ""},
		"two are rejected":         {replies{"a": limited, "b": limited}, "a b c c", ""},
		"all are tried once":       {replies{"a": limited, "b": limited, "c": limited}, "a b c c a b", llm.KeyRejected},
		"a 403 about the prompt":   {replies{"a": script.Fail(http.StatusForbidden, "Your input was flagged")}, "a a", llm.Refused},
		"the server itself failed": {replies{"a": script.Fail(http.StatusBadGateway, "")}, "a a", llm.Down},
	} {
		model := byKey(tc.replies)
		f := serve(t, model, "keys: [a, b, c]")
		first, second := f.complete(), f.complete()
		if got := keysSent(model); got != tc.sent || first.kind() != tc.kind || second.kind() != tc.kind {
			t.Errorf("%s: sent %q, and got %v, then %v", name, got, first.fault, second.fault)
		}
		for _, req := range model.Requests() {
			if !bytes.Equal(req.Body, model.Requests()[0].Body) {
				t.Errorf("%s: key %s was sent %s", name, keyOf(req), req.Body)
			}
		}
	}
}

func TestCallsThatFailTogetherMoveOnByOneKey(t *testing.T) {
	var arrived, calls sync.WaitGroup
	arrived.Add(2)
	model := script.Func(func(req script.Request) script.Reply {
		if keyOf(req) != "a" {
			return script.Say("Hello.")
		}
		arrived.Done()
		arrived.Wait()
		return script.Fail(http.StatusTooManyRequests, "")
	})
	f := serve(t, model, "keys: [a, b, c]")
	calls.Go(func() { f.complete() })
	calls.Go(func() { f.complete() })
	if calls.Wait(); keysSent(model) != "a a b b" {
		t.Errorf("sent %q", keysSent(model))
	}
}

func TestAReloadChangesTheKeysAndKeepsTheTurn(t *testing.T) {
	model := byKey(map[string]script.Reply{"a": script.Fail(http.StatusUnauthorized, "")})
	f := serve(t, model, "keys: [a, b]")
	f.complete()
	for _, settings := range []string{"keys: [a, b]", "key: new", ""} {
		f.load(f.call.Backend.URL, settings)
		f.complete()
	}
	if got := keysSent(model); got != "a b b new " {
		t.Errorf("sent %q", got)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := script.New(script.Say("Hello."))
	other := httptest.NewServer(elsewhere)
	defer other.Close()
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
		r := serve(t, http.RedirectHandler(other.URL+"/v1/chat/completions?token=secret", status), "key: sk-test").complete()
		if r.kind() != llm.Down || !strings.Contains(r.fault.Message.Reveal(), other.URL) || strings.Contains(r.fault.Message.Reveal(), "secret") {
			t.Errorf("%d: got %v", status, r.fault)
		}
	}
	if n := len(elsewhere.Requests()) + len(elsewhere.Probes()); n > 0 {
		t.Errorf("%d requests were redirected", n)
	}
}

func TestKeysAreRedacted(t *testing.T) {
	const key, spare = "sk-0123456789abcdefghij", "sk-spare"
	inStream := script.Reply{Text: "Hel", Error: "bad " + key}.Then(script.ErrorEvent, script.AfterText)
	for name, tc := range map[string]struct {
		reply script.Reply
		want  string
	}{
		"whole":       {script.Fail(500, "bad "+key+"."), "HTTP 500: bad [key]."},
		"shortened":   {script.Fail(500, "bad "+key[:15]+"..."), "HTTP 500: bad [key]..."},
		"another key": {script.Fail(500, "bad "+spare), "HTTP 500: bad [key]"},
		"in a stream": {inStream, "bad [key]"},
		"long":        {script.Fail(500, strings.Repeat("x", 5000)), "HTTP 500: " + strings.Repeat("x", maxErrorMessage-10) + "…"},
	} {
		r := serve(t, script.New(tc.reply), fmt.Sprintf("keys: [%s, %s]", key, spare)).complete()
		if r.fault == nil || r.fault.Message.Reveal() != tc.want {
			t.Errorf("%s: got %v", name, r.fault)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "1e30": 1e6 * time.Second,
		"": 0, "-1": 0, "soon": 0, "Sat, 01 Jan 2000 00:00:00 GMT": 0,
	} {
		r := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		}), "").complete()
		if r.kind() != llm.KeyRejected || r.fault.RetryAfter != want {
			t.Errorf("%q: got %+v", value, r.fault)
		}
	}
}

// A breakingConn takes so many more bytes, as one does that its server has just closed.
type breakingConn struct {
	net.Conn
	left *atomic.Int64
}

func (c breakingConn) Write(p []byte) (int, error) {
	if c.left.Add(-int64(len(p))) < 0 {
		return 0, &net.OpError{Op: "write", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestARequestIsSentAgainIfAUsedConnectionBreaksUnderIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var whole atomic.Int32
		f := serveInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err == nil {
				whole.Add(1)
				fmt.Fprint(w, `{"choices":[{"message":{"content":"Hello."},"finish_reason":"stop"}]}`)
			}
		}), "wire: chat")
		f.call.Request.Messages[0] = llm.Say(llm.User, strings.Repeat("x", 100_000))
		dial, dials, takes := f.pool.dial, 0, int64(150_000) // one request and a half
		f.pool.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			left := new(atomic.Int64)
			left.Store(takes)
			dials++
			return breakingConn{conn, left}, err
		}
		for range 3 {
			if got := f.complete(); got.text != "Hello." {
				t.Fatalf("got %+v", got.fault)
			}
			synctest.Wait()
		}
		takes = 50_000 // a new one that breaks is the server's fault
		if got := f.complete(); got.kind() != llm.Down || whole.Load() != 3 || dials != 4 {
			t.Errorf("got %q after %d whole requests on %d connections", got.kind(), whole.Load(), dials)
		}
	})
}
