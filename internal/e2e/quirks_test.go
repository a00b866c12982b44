package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tsugi/internal/script"
)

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

	address, err := url.Parse(s.url)
	must(t, err)
	printed := func(args ...string) string {
		out, _ := command(t.Context(), t, s.home, append(args, s.args...)...).CombinedOutput() // doctor finds faults in a model that only says this
		return string(out)
	}
	holds(t, "the first explanation", printed("explain", first.header.Get("X-Tsugi-Request")), "refused: HTTP 400: top_p", "with quirk")
	holds(t, "the second", printed("explain", second.header.Get("X-Tsugi-Request")), "no_sampling (until ")
	holds(t, "doctor's findings", printed("doctor", "--port", address.Port()), "it works around no_sampling (until ")
}
