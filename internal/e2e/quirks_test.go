package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"tsugi/internal/script"
)

func TestAQueueOfRequestsIsRefusedOnce(t *testing.T) {
	t.Parallel()
	const requests = 6
	queued := make(chan struct{})
	b := answering(t, "chat", func(req script.Request) script.Reply {
		if len(req.Tools) > 0 {
			return script.Reply{Status: http.StatusBadRequest, Error: "this model does not support tools", Gate: queued}
		}
		return script.Say("Seen.")
	}).with("concurrency: 1")
	s := serve(t, chain(b))
	var all sync.WaitGroup
	for range requests {
		all.Go(func() { talk("chat", "Look.").next(t, s).is(t, "Seen.") })
	}
	for !strings.Contains(s.fetch(t, "/metrics", "").raw, fmt.Sprintf(`tsugi_backend_queued{backend="b1"} %d`, requests-1)) {
		time.Sleep(10 * time.Millisecond)
	}
	close(queued)
	all.Wait()
	equal(t, "the calls", b.asked(), requests+1)
}

func TestALearntQuirkIsShown(t *testing.T) {
	t.Parallel()
	b := answering(t, "chat", func(req script.Request) script.Reply {
		if strings.Contains(string(req.Body), "top_p") {
			return script.Fail(http.StatusBadRequest, "top_p is deprecated for this model")
		}
		return script.Say("Seen.")
	})
	s, c := serve(t, chain(b)+"\nlimits: {attempts: 1}"), talk("chat", "Look.")
	c.extra = `,"top_p":0.5`
	first, second := c.next(t, s).is(t, "Seen."), c.next(t, s).is(t, "Seen.")
	equal(t, "the path", s.logged(t, first).Path, "text")

	page := s.fetch(t, "/dashboard/run?id="+first.header.Get("X-Tsugi-Run"), "").raw
	holds(t, "the run's page", page, "working around no_sampling")
	lacks(t, "the run's page", page, `class="fault"`, "note bad")
	holds(t, "the metrics", s.fetch(t, "/metrics", "").raw, `tsugi_attempts_total{model="m1",outcome="quirk"} 1`)

	address, err := url.Parse(s.url)
	must(t, err)
	printed := func(args ...string) string {
		out, _ := command(t.Context(), t, s.home, append(args, s.args...)...).CombinedOutput() // doctor finds faults in a model that only says this
		return string(out)
	}
	holds(t, "the first explanation", printed("explain", first.header.Get("X-Tsugi-Request")), "quirk: HTTP 400: top_p", "with quirk")
	holds(t, "the second", printed("explain", second.header.Get("X-Tsugi-Request")), "no_sampling (until ")
	holds(t, "doctor's findings", printed("doctor", "--port", address.Port()), "worked around no_sampling (until ")
}
