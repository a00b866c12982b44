package e2e

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"tsugi/internal/script"
)

func TestCountTokensCountsSystemTextAndTools(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", usePing)
	s, words := serve(t, chain(b)), quote(strings.Repeat("many words ", 500))
	count := func(members string) int {
		body := `{"model":"auto","messages":[{"role":"user","content":"Hello."}]` + members + `}`
		n, err := strconv.Atoi(member([]byte(s.fetch(t, "/v1/messages/count_tokens?beta=true", body).raw), "input_tokens"))
		must(t, err)
		return n
	}
	bare := count("")
	for _, members := range []string{`,"system":` + words, `,"tools":[{"name":"f","description":` + words + `}]`} {
		if more := count(members) - bare; more < 800 || more > 1600 {
			t.Errorf("a thousand words in %.9s count as %d tokens", members, more)
		}
	}
	equal(t, "the requests to the backend", b.asked(), 0)
}

func TestServerThatAppearsLateIsUsed(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	model := script.New(usePing)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler) // hang up: a port that is let go might be taken by another test
		}
		model.ServeHTTP(w, r)
	}))
	t.Cleanup(upstream.Close)
	s := serveIn(t, t.TempDir(), "--port", "0", "--upstream", upstream.URL)
	if strings.HasSuffix(s.url, ":8088") {
		t.Error("--port 0 took the default port, not a free one")
	}
	talk("anthropic", "Hello.").send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable, upstream.URL)
	up.Store(true)
	talk("anthropic", "Hello.").next(t, s).is(t, "", ping)
}
