package backend

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

// as returns the fixture for another model of its backend.
func (f *fixture) as(id string) *fixture {
	sibling, model := *f, *f.call.Model
	model.ID, sibling.call.Model = id, &model
	return &sibling
}

// queueUp calls the models in order, all at once, and tells when and how each call ended.
func (f *fixture) queueUp(models ...string) []string {
	ends, start := make([]string, len(models)), time.Now()
	var calls sync.WaitGroup
	for i, model := range models {
		calls.Go(func() {
			r := f.as(model).complete()
			how := string(r.kind())
			if r.fault != nil && r.fault.Unsent {
				how = "unsent"
			}
			ends[i] = strings.TrimSpace(fmt.Sprint(time.Since(start), " ", how))
		})
		synctest.Wait()
	}
	calls.Wait()
	return ends
}

func TestAHungModelCostsItsQueueOneTimeout(t *testing.T) {
	hello := script.Say("Hello.")
	for _, wire := range []string{"anthropic", "chat", "responses", "ollama"} {
		for after, first := range map[int]string{0: "1s down", script.AfterText: "1s cut"} {
			synctest.Test(t, func(t *testing.T) {
				model := script.New(hello.Then(script.Hang, after), hello)
				f := serveInMemory(t, model, "concurrency: 1, timeouts: {first_token: 1s, idle: 1s}, wire: "+wire)
				got := append(f.queueUp("a", "a", "sibling", "a"), f.queueUp("a")...)
				if !slices.Equal(got, []string{first, "1s unsent", "1s", "1s unsent", "0s"}) || len(model.Requests()) != 3 {
					t.Errorf("%s: got %q, with %d requests", wire, got, len(model.Requests()))
				}
			})
		}
	}
}

func TestWhoLeavesTheQueue(t *testing.T) {
	const text = `{"choices":[{"delta":{"content":"a"}}]}`
	slow := paced(http.StatusOK, text, text, text, `{"choices":[{"finish_reason":"stop"}]}`, "[DONE]")
	late := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(30 * time.Second)
			w.WriteHeader(status)
		}
	}
	silent := paced(http.StatusOK)
	for name, tc := range map[string]struct {
		settings     string
		handlers     []http.HandlerFunc // in turn
		models, want string
	}{
		"nobody behind a slow model":    {"concurrency: 1", []http.HandlerFunc{slow, slow}, "a a", "51s, 1m42s"},
		"nobody while it serves others": {"concurrency: 2", []http.HandlerFunc{silent, slow, slow}, "a a a", "35s down, 51s, 1m26s"},
		"nobody after a stray 500":      {"concurrency: 1", []http.HandlerFunc{late(500), slow}, "a a", "30s down, 1m21s"},
		"all after a proxy's timeout":   {"concurrency: 1", []http.HandlerFunc{late(504)}, "a a", "30s down, 30s unsent"},
		"all once two models hang":      {"concurrency: 1", []http.HandlerFunc{silent, silent}, "a b c a", "35s down, 1m10s down, 1m10s unsent, 35s unsent"},
	} {
		synctest.Test(t, func(t *testing.T) {
			next := make(chan http.HandlerFunc, len(tc.handlers))
			for _, handler := range tc.handlers {
				next <- handler
			}
			inTurn := func(w http.ResponseWriter, r *http.Request) { (<-next)(w, r) }
			f := serveInMemory(t, http.HandlerFunc(inTurn), "timeouts: {first_token: 35s, idle: 35s}, "+tc.settings)
			if got := strings.Join(f.queueUp(strings.Fields(tc.models)...), ", "); got != tc.want {
				t.Errorf("%s: got %s", name, got)
			}
		})
	}
}

func TestThoseWithNoOtherModelWaitForOneMoreCall(t *testing.T) {
	hello := script.Say("Hello.")
	stall, silent := hello.Then(script.Hang, script.AfterText), hello.Then(script.Hang, 0)
	for _, tc := range []struct {
		concurrency int
		replies     []script.Reply
		want        string
	}{
		{1, []script.Reply{stall, hello}, "1s cut, 1s, 1s, 1s, 1s"},
		{1, []script.Reply{stall}, "1s cut, 2s cut, 2s unsent, 2s unsent, 2s unsent"},
		{1, []script.Reply{silent}, "1s down, 2s down, 2s unsent, 2s unsent, 2s unsent"},
		{1, []script.Reply{silent, hello, silent, hello}, "1s down, 1s, 2s down, 2s, 2s"},
		{2, []script.Reply{silent, silent, hello}, "1s down, 1s down, 1s, 1s, 1s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := serveInMemory(t, script.New(tc.replies...), fmt.Sprint("timeouts: {first_token: 1s, idle: 1s}, concurrency: ", tc.concurrency))
			f.call.Last = true
			if got := strings.Join(f.queueUp("a", "a", "a", "a", "a"), ", "); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestNobodyCallsWhatIsKnownToRefuse(t *testing.T) {
	for _, tc := range []struct {
		status           int
		retryAfter, want string
	}{
		{429, "60", "1s spent, 1s unsent, 2s spent"},
		{503, "60", "1s down, 1s unsent, 2s down"},
		{401, "", "1s spent, 1s unsent, 1s unsent"},
		{429, "", "1s spent, 2s spent, 3s spent"},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := serveInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(time.Second)
				w.Header().Set("Retry-After", tc.retryAfter)
				w.WriteHeader(tc.status)
			}), "concurrency: 1")
			f.call.Last = true
			if got := strings.Join(f.queueUp("a", "a", "sibling"), ", "); got != tc.want {
				t.Errorf("%+v: got %s", tc, got)
			}
		})
	}
}

func TestWhatAFaultIsKnownToConcern(t *testing.T) {
	for _, tc := range []struct {
		reply script.Reply
		want  llm.Reach
	}{
		{script.Fail(401, "invalid x-api-key"), llm.TheBackend},
		{script.Fail(402, "Insufficient Balance"), llm.TheBackend},
		{script.Fail(429, "insufficient_quota"), llm.TheBackend},
		{script.Fail(400, "Your credit balance is too low"), llm.TheBackend},
		{script.Fail(401, "key not allowed to access model"), llm.ThisCall},
		{script.Fail(402, "This needs more credits, or fewer max_tokens"), llm.ThisCall},
		{script.Fail(403, "Forbidden"), llm.ThisCall},
		{script.Fail(429, "Rate limit reached"), llm.ThisCall},
		{script.Fail(500, ""), llm.ThisCall},
		{script.Fail(404, "No endpoints found for image input"), llm.ThisCall},
		{script.Reply{Fault: script.Cut}, llm.ThisCall},
		{script.Fail(404, "model 'm' not found"), llm.TheModel},
	} {
		if r := serve(t, script.New(tc.reply), "keys: [a, b]").complete(); r.fault.Reach != tc.want {
			t.Errorf("%d %s: the reach is %d", tc.reply.Status, tc.reply.Error, r.fault.Reach)
		}
	}
	mixed := script.New(script.Fail(429, ""), script.Fail(401, ""))
	if r := serve(t, mixed, "keys: [a, b]").complete(); r.fault.Reach != llm.ThisCall {
		t.Error("one key may still serve other models")
	}
	gone := httptest.NewServer(mixed)
	gone.Close()
	if r := newFixture(t, gone.URL, "").complete(); r.fault.Reach != llm.TheBackend {
		t.Errorf("with no connection, got %+v", r.fault)
	}
}

func TestAKeyIsGivenUpOnlyForWhatItsRejectionConcerns(t *testing.T) {
	for status, want := range map[int]string{http.StatusForbidden: "a a b a a b", http.StatusUnauthorized: "a a b b b b"} {
		hello := script.Say("Hello.")
		model := script.New(hello, script.Fail(status, ""), hello)
		f := serve(t, model, "keys: [a, b]")
		for _, id := range []string{"sibling", "rejected", "sibling", "new", "rejected"} {
			f.as(id).complete()
		}
		if got := keysSent(model); got != want {
			t.Errorf("after a %d, sent %q", status, got)
		}
	}
}
