package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tsugi/internal/script"
)

// askFor returns a new run that asks for a model by name.
func askFor(model string) *conversation {
	c := talk("anthropic", "Hello.")
	c.model = model
	return c
}

func TestTheReferencesExampleGivesTheModelThatIsAskedFor(t *testing.T) {
	t.Parallel()
	reference, err := os.ReadFile(moduleRoot + "/docs/reference.md")
	must(t, err)
	example := regexp.MustCompile("(?s)\n## Config\n.*?```yaml\n(.*?)```").FindSubmatch(reference)[1]
	var qwen slot
	qwen.set(script.Say("From qwen."))
	local := answering(t, "ollama", qwen.answer)
	paid := scripted(t, "anthropic", script.Reply{Text: "From sonnet.", Usage: script.Usage{Input: 10_000, Output: 1000}})
	config := strings.NewReplacer(
		"preset: ollama", "preset: ollama, url: "+local.server.URL, "preset: anthropic", "preset: anthropic, url: "+paid.server.URL,
	).Replace(string(example))

	s := serve(t, strings.ReplaceAll(config, "${ANTHROPIC_API_KEY}", "sk-scripted-0123"))
	for name, want := range map[string]string{"sonnet": "sonnet", "claude-sonnet-4-6": "sonnet", "qwen": "qwen", "gpt-5": "qwen"} {
		equal(t, "the model for "+name, s.logged(t, askFor(name).next(t, s)).Model, want)
	}
	run := askFor("tsugi")
	run.keep(run.next(t, s), "").say("And you?").model = "sonnet"
	line := s.logged(t, run.next(t, s))
	equal(t, "the model after a change in mid-run, and its cost", fmt.Sprintf("%s %.3f", line.Model, line.Cost), "sonnet 0.045")
	lacks(t, "the log", s.output(), "WARN")

	probes, asked := len(paid.Probes()), paid.asked()
	keyless := serve(t, config)
	keyless.await(t, "left out", "sonnet", "ANTHROPIC_API_KEY")
	equal(t, "the model without the key", keyless.logged(t, askFor("sonnet").next(t, keyless)).Model, "qwen")
	lacks(t, "the models", keyless.fetch(t, "/v1/models", "").ok(t).String(), "sonnet")
	equal(t, "the calls of the backend that is left out", len(paid.Probes())+paid.asked(), probes+asked)
	equal(t, "the warnings", strings.Count(keyless.output(), "is not set"), 1)

	qwen.set(script.Reply{})
	equal(t, "the fallback", s.logged(t, askFor("gpt-5").next(t, s)).Model, "sonnet")
}

func TestARequestForOnlyWhatIsLeftOutNamesTheVariable(t *testing.T) {
	t.Parallel()
	free, paid := scripted(t, "chat", usePing), scripted(t, "chat", usePing).with("key: '${PAID_KEY}'")
	s := serve(t, models(free, paid)+"routes: [{match: m2, models: m2}, {models: m1}]\n")
	askFor("m2").send(t.Context(), s.url).fails(t, http.StatusForbidden, "PAID_KEY")
	equal(t, "the calls", paid.asked()+len(paid.Probes()), 0)
}

func TestAKeyedServerIsNotTakenToBeFree(t *testing.T) {
	t.Parallel()
	const budget = "policies: {default: {budget: {day: 1}}}\n"
	b := scripted(t, "chat", usePing)
	config := "backends: {proxy: {url: " + b.server.URL + ", key: sk-proxy-0123456789abcdef%s}}\n"
	s := serve(t, fmt.Sprintf(config, "")+budget)
	s.await(t, "proxy", "price: {input: 0, output: 0}")
	askFor("any").send(t.Context(), s.url).fails(t, http.StatusPaymentRequired, "{input: 0, output: 0}")
	equal(t, "the calls", b.asked(), 0)

	askFor("any").next(t, serve(t, fmt.Sprintf(config, "")))
	askFor("any").next(t, serve(t, fmt.Sprintf(config, ", price: {input: 0, output: 0}")+budget))
}

func TestAKeysBudgetIsItsOwn(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", script.Reply{Text: "Dear.", Usage: script.Usage{Input: 1_000_000}})
	s := serve(t, chain(b.withModel("price: {input: 1, output: 0}"))+`keys:
  - {name: ann, key: anns-key, budget: {day: 1}}
  - {name: bob, key: bobs-key, budget: {month: 100}}
policies: {default: {budget: {day: 3}}, ann: {budget: {day: 100}}}
`)
	ann, bob := askFor("any").as("anns-key"), askFor("any").as("bobs-key")
	bob.with("X-Tsugi-Policy", "ann").next(t, s)
	bob.with("X-Tsugi-Policy", `key "ann"`).send(t.Context(), s.url).fails(t, http.StatusBadRequest, "no policy")
	ann.next(t, s)
	s.stop(t)
	s = s.again(t)
	ann.send(t.Context(), s.url).fails(t, http.StatusPaymentRequired, "budget")
	bob.next(t, s)
	bob.send(t.Context(), s.url).fails(t, http.StatusPaymentRequired, "budget")
}

func TestAnOllamaModelHasItsRegionOnlyOnceItIsKnownToBeLocal(t *testing.T) {
	t.Parallel()
	each(t, []string{"ollama", "chat"}, func(t *testing.T, wire string) {
		var listing atomic.Bool
		ollama, routes := script.New(script.Say("Hello.")), http.NewServeMux()
		routes.Handle("/", ollama)
		routes.HandleFunc("/api/tags", func(w http.ResponseWriter, _ *http.Request) {
			if !listing.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, `{"models":[{"name":"big","remote_host":"elsewhere"},{"name":"small"}]}`)
		})
		server := httptest.NewServer(routes)
		t.Cleanup(server.Close)
		s := serve(t, fmt.Sprintf("backends: {b: {wire: %s, url: %s, region: jp}}\nmodels: {big: , small: }\n", wire, server.URL)+
			"policies: {jp-only: {regions: [jp]}}\n")
		s.await(t, "jp-only", "only the header X-Tsugi-Policy")

		restricted := askFor("big").with("X-Tsugi-Policy", "jp-only")
		restricted.send(t.Context(), s.url).fails(t, http.StatusForbidden, "not known to be in its backend's region")
		equal(t, "the calls", len(ollama.Requests()), 0)
		equal(t, "the model without the policy", s.logged(t, askFor("big").next(t, s)).Model, "big")

		listing.Store(true)
		r := restricted.send(t.Context(), s.url)
		for deadline := time.Now().Add(patience); r.err != nil && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
			r = restricted.send(t.Context(), s.url)
		}
		equal(t, "the model", s.logged(t, r.ok(t)).Model, "small")
	})
}

func TestRefusalsAreLoggedWithoutTheKey(t *testing.T) {
	t.Parallel()
	const guess = "a-guess-0123"
	s := serve(t, chain(scripted(t, "chat", usePing))+"keys: [{name: a, key: dummy}]\n")
	s.fetch(t, "/v1/models", "", bearer("dummy")...).ok(t)
	s.fetch(t, "/v1/models", "", "Origin", "http://"+guess)
	s.await(t, `"status":403`, `"peer":"127.0.0.1"`)
	for range 30 {
		s.fetch(t, "/tsugi/v1/runs/"+guess+"?key="+guess, "", bearer(guess)...)
	}
	s.stop(t)
	holds(t, "the log", s.output(), `"status":401,"peer":"127.0.0.1","reason"`, `"status":401,"peer":"127.0.0.1","count"`)
	lacks(t, "the log", s.output(), guess)
}
