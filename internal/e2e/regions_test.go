package e2e

import (
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tsugi/internal/script"
)

const (
	jpSonnet   = "jp.anthropic.claude-sonnet-4-6"
	globalOpus = "global.anthropic.claude-opus-5"
	noMetadata = "AWS_EC2_METADATA_DISABLED=true"
)

// A japanRecipe is the recipe for a region, with its servers.
type japanRecipe struct {
	config        string
	office, tokyo slot

	mu    sync.Mutex
	asked []string // the path of each request to Bedrock
}

func newJapanRecipe(t *testing.T) *japanRecipe {
	t.Helper()
	r := new(japanRecipe)
	claude := script.Func(r.tokyo.answer)
	bedrock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.asked = append(r.asked, req.URL.Path)
		r.mu.Unlock()
		if !strings.Contains(req.Header.Get("Authorization"), "/ap-northeast-1/bedrock/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		req.URL.Path = "/v1/messages"
		claude.ServeHTTP(w, req)
	}))
	t.Cleanup(bedrock.Close)

	r.config = recipeConfig(t, "A region", answering(t, "chat", r.office.answer).server, bedrock)
	return r
}

func (r *japanRecipe) reached(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.asked, func(path string) bool { return strings.Contains(path, id) })
}

func tsugiSays(t *testing.T, home string, env []string, args ...string) string {
	t.Helper()
	cmd := command(t.Context(), t, home, append(args, "--config", "tsugi.yaml")...)
	cmd.Env = append(cmd.Env, env...)
	out, _ := cmd.CombinedOutput() // doctor fails on a fault, and its words tell which
	return strings.Join(strings.Fields(string(out)), " ")
}

func regionRecipe(t *testing.T, _ string) {
	each(t, clientWires, func(t *testing.T, client string) {
		r := newJapanRecipe(t)
		s := serveRecipe(t, r.config)
		ask := func(key, model, task string) reply {
			c := talk(client, task).as(key)
			c.model = model
			return c.send(t.Context(), s.url)
		}
		r.office.set(script.Say("Local."))
		r.tokyo.set(script.Reply{Text: "Claude.", Usage: script.Usage{Input: 1000, Output: 100}})
		for _, name := range []string{"auto", "opus", "tsugi/opus", globalOpus} {
			ask(teamKey, name, "First, as "+name).is(t, "Local.")
		}
		equal(t, "Bedrock was asked", r.reached(""), false)

		r.office.set(script.Fail(http.StatusServiceUnavailable, "busy"))
		rescued := s.logged(t, ask(teamKey, "auto", "Second.").is(t, "Claude."))
		if want := 1.1 * (1000*3 + 100*15) / 1e6; rescued.Model != "sonnet" || math.Abs(rescued.Cost-want) > 1e-9 {
			t.Errorf("want sonnet at $%v, got %s", want, rescued.text)
		}
		holds(t, "the explanation", s.printed(t, "explain", rescued.Request), "region jp", "opus it is in region global")

		r.tokyo.set(script.Fail(http.StatusServiceUnavailable, "busy"))
		ask(teamKey, "opus", "Third.").fails(t, http.StatusServiceUnavailable)
		s.fetch(t, "/v1/messages/count_tokens", talk("anthropic", "Fourth.").body(), bearer(teamKey)...).ok(t)
		equal(t, "the profiles reached", [2]bool{r.reached(jpSonnet), r.reached(globalOpus)}, [2]bool{true, false})

		r.tokyo.set(script.Say("Anywhere."))
		ask(publicKey, "tsugi/opus", "Fifth.").is(t, "Anywhere.")
		equal(t, "the public key reached the global profile", r.reached(globalOpus), true)
	})
}

func TestDoctorSignsInAndHeedsTheRegions(t *testing.T) {
	t.Parallel()
	r := newJapanRecipe(t)
	r.office.set(script.Say("ready"))
	r.tokyo.set(script.Say("ready"))
	home, _ := newHome(t, strings.Replace(r.config, "budget: {day: 10}", "policy: japan", 1))
	idle := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(idle.Close)
	doctor := []string{"doctor", "--model", "sonnet", "--model", "opus", "--port", portOf(idle)}

	holds(t, "doctor, signed out", tsugiSays(t, home, callerKeys, append(doctor, "--yes")...), "cannot sign in to AWS", "aws sso login")
	said := tsugiSays(t, home, recipeEnv, doctor...)
	holds(t, "doctor", said, "found credentials", "processed in jp", "from the catalogue: $3.3 input",
		"no caller's policy lets it through: it is in region global")
	lacks(t, "doctor", said, "a-secret-of-the-test", teamKey)
	equal(t, "Bedrock was asked without leave", r.reached(""), false)

	holds(t, "doctor --yes", tsugiSays(t, home, recipeEnv, append(doctor, "--yes")...), "its first token came")
	equal(t, "the profiles probed", [2]bool{r.reached(jpSonnet), r.reached(globalOpus)}, [2]bool{true, false})
}

func TestInitTakesACloudsHostForThatCloudAndCallsNobody(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { t.Errorf("it called %s", req.Host) }))
	t.Cleanup(proxy.Close)
	home, env := t.TempDir(), []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, noMetadata}
	init := []string{"init", "--upstream", "https://bedrock-runtime.ap-northeast-1.amazonaws.com"}
	holds(t, "init", tsugiSays(t, home, env, init...), "wrote nothing", "--model ID")
	holds(t, "init", tsugiSays(t, home, env, append(init, "--model", jpSonnet)...),
		"every request goes to bedrock/"+jpSonnet, "processed in jp", "The budget is")
}

func TestDoctorKeepsAGatewaysSettings(t *testing.T) {
	t.Parallel()
	const header, query = "h3Jx9QpL2mZw7RtV", "q3Jx9QpL2mZw7RtV"
	model := script.Func(func(req script.Request) script.Reply {
		for _, city := range []string{"Osaka", "Lisbon"} {
			if req.Mentions(city) { // even in an example, which calls for a fix
				return script.Use("get_weather", `{"city":`+quote(city)+`}`)
			}
		}
		return script.Say("ready " + header + " " + query)
	})
	routes := http.NewServeMux()
	routes.Handle("/v1/", model)
	gateway := httptest.NewTLSServer(routes)
	t.Cleanup(gateway.Close)
	_, path := newHome(t, fmt.Sprintf(`backends:
  b: {wire: chat, url: "%s/v1?code=%s", headers: {api-key: %s}, ca_file: ca.pem}
models:
  m:
    price: {input: 0, output: 0}
    params: {top_k: 20, chat_template_kwargs: {enable_thinking: false}}
`, gateway.URL, query, header))
	file, err := os.Create(filepath.Join(filepath.Dir(path), "ca.pem"))
	must(t, err)
	must(t, errors.Join(pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw}), file.Close()))
	before, err := os.ReadFile(path)
	must(t, err)

	idle := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(idle.Close)
	out, _ := command(t.Context(), t, t.TempDir(), "doctor", "--apply", "--config", path, "--port", portOf(idle)).CombinedOutput()
	holds(t, "doctor", string(out), "Wrote models.m.unsure")
	lacks(t, "doctor", string(out), header, query)
	after, err := os.ReadFile(path)
	must(t, err)
	equal(t, "the config, less the fix", strings.Replace(string(after), "    unsure: text\n", "", 1), string(before))
}

func portOf(server *httptest.Server) string { return server.URL[strings.LastIndex(server.URL, ":")+1:] }
