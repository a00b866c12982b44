package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// A symptom's message stands in bold code, with … for what varies.
var symptom = regexp.MustCompile("\\*\\*`([^`]+)`")

func TestTheMessagesInTroubleshootingAreTsugis(t *testing.T) {
	t.Parallel()
	said := strings.ToLower(strings.Join(append(startErrors(t), requestErrors(t)...), "\n"))
	symptoms := symptom.FindAllStringSubmatch(string(readFile(t, moduleRoot, "docs/troubleshooting.md")), -1)
	if len(symptoms) < 10 {
		t.Errorf("found only %d messages", len(symptoms))
	}
	for _, quoted := range symptoms {
		// Only the search of the usual ports says this, and a test calls no port but its own.
		if message := strings.ToLower(quoted[1]); message != "found no model server" {
			holds(t, "what tsugi said", said, strings.Split(message, "…")...)
		}
	}
}

func startErrors(t *testing.T) []string {
	b, gone := scripted(t, "chat"), httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	home, _ := newHome(t, models(b)+"store: notes.txt\n")
	must(t, os.WriteFile(filepath.Join(home, "notes.txt"), []byte(strings.Repeat(draft, 1000)), 0o600))
	free, _ := newHome(t, models(b))
	return []string{
		serve(t, "backends: {b: {wire: chat, url: "+gone.URL+"}}").output(),
		tsugiSays(t, home, nil, "runs"),
		tsugiSays(t, free, nil, "serve", "--port", portOf(b.server)),
	}
}

func requestErrors(t *testing.T) (said []string) {
	var next slot
	b := answering(t, "chat", next.answer)
	s := serve(t, `backends:
  free: {wire: chat, url: `+b.server.URL+`}
  keyed: {wire: chat, url: `+b.server.URL+`, key: `+paidKey+`}
  keyless: {wire: chat, url: `+b.server.URL+`, key: "${UNSET_KEY}"}
models:
  small: {backend: free, context: 2048}
  dear: {backend: free, price: {input: 1000000, output: 0}}
  unpriced: {backend: keyed}
  absent: {backend: keyless}
routes: [{match: small, models: small}, {match: dear, models: dear}, {match: unpriced, models: unpriced}, {match: absent, models: absent}]
keys: [{name: a, key: `+clientKey+`}]
policies: {default: {budget: {day: 1}}}
effects: [{tools: [write_note]}]
`)
	ask := func(c *conversation) reply {
		r := c.send(t.Context(), s.url)
		said = append(said, r.raw)
		return r
	}
	for _, name := range []string{"dear", "unpriced", "absent", "unknown"} {
		ask(askFor(name))
	}
	long, wordy := strings.Repeat("word ", 5000), askFor("small")
	wordy.system = long
	ask(wordy)
	ask(askFor("small").say(long))
	ask(askFor("small").as("a-stranger"))
	said = append(said, withHost(t, s, "unlisted.example"))

	for _, call := range []script.Reply{usePing, script.Use("write_note", `{"path":"a"}`)} {
		next.set(call)
		c := askFor("small")
		for r := ask(c); len(r.calls) > 0; r = ask(c) {
			c.keep(r, "the same")
		}
	}
	for _, bad := range []script.Reply{
		{}, script.Say(brokenCall), script.Fail(http.StatusNotFound, "no such model"), script.Fail(http.StatusUnauthorized, "invalid key"),
	} {
		next.set(bad)
		ask(askFor("small"))
	}
	return said
}

// withHost returns the answer to a request that reaches the server under another name.
func withHost(t *testing.T, s *server, host string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url, nil)
	must(t, err)
	req.Host = host
	resp, err := httpClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return string(body)
}
