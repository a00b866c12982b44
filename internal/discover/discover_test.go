package discover

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"tsugi/internal/config"
)

// routes are a server's answers by path. Those of /api/show have the model's name after it.
type routes map[string]string

func (answers routes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Model string }
	_ = json.NewDecoder(r.Body).Decode(&body) // a GET has none
	if answer, ok := answers[strings.TrimSpace(r.URL.Path+" "+body.Model)]; ok {
		fmt.Fprint(w, answer)
	} else {
		http.NotFound(w, r)
	}
}

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// dead returns the address of a server that drops every connection.
func dead(t *testing.T) string {
	return serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
}

func parse(t *testing.T, format string, args ...any) *config.Config {
	t.Helper()
	cfg, err := config.Parse("tsugi.yaml", fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func show(window int, capabilities string) string {
	return fmt.Sprintf(`{"capabilities":[%s],"model_info":{"x.context_length":%d,"x.vision.context_length":7}}`,
		capabilities, window)
}

var ollama = routes{
	"/api/tags": `{"models":[{"name":"plain:70b"},{"name":"vectors:latest"},{"name":"small:latest",
		"details":{"parameter_size":"494.03M"}},{"name":"big:120b-cloud","remote_host":"elsewhere"},
		{"name":"general:8b"},{"name":"coder:7b"},{"name":"short:14b"}]}`,
	"/api/show plain:70b":      show(131072, `"completion"`),
	"/api/show vectors:latest": show(512, `"embedding"`),
	"/api/show big:120b-cloud": show(131072, `"completion","tools"`),
	"/api/show general:8b":     show(262144, `"completion","tools","vision","thinking"`),
	"/api/show coder:7b":       show(32768, `"completion","tools"`),
	"/api/show short:14b":      show(8192, `"completion","tools"`),
	"/api/show small:latest": `{"capabilities":["completion","tools"],"parameters":"top_k 4\nnum_ctx   100000",
		"model_info":{"x.context_length":262144}}`,
}

var llamaCpp = routes{
	"/props": `{"default_generation_settings":{"n_ctx":4096},"chat_template_caps":{"supports_tools":false},
		"modalities":{"vision":true},"total_slots":4}`,
	"/v1/models": `{"data":[{"id":"a.gguf","meta":{"n_ctx_train":131072}}]}`,
	"/api/tags":  `{"models":[{"name":"a.gguf"}]}`,
}

func summary(cfg *config.Config) string {
	var lines []string
	for _, m := range cfg.OrderedModels() {
		line := fmt.Sprint(m.Name, " ", m.Context, " ", m.Tools, " ", m.Inputs)
		if m.Reasoning != nil && *m.Reasoning {
			line += " reasons"
		}
		if m.Price != nil {
			line += fmt.Sprint(" ", m.Price.At(0))
		}
		lines = append(lines, strings.Join(strings.Fields(strings.ReplaceAll(line, "[]", "")), " "))
	}
	return strings.Join(lines, "; ")
}

func TestServersAreRecognised(t *testing.T) {
	for _, c := range []struct {
		name, preset, wire string
		server             routes
		models             string
	}{
		{"Ollama", "ollama", "ollama", ollama, "coder:7b 32768 native [text]; general:8b 65536 native [text image] reasons; " +
			"small:latest 100000 native [text]; short:14b 8192 native [text]; plain:70b 65536 prompt [text]; " +
			"big:120b-cloud 131072 native [text]"},
		{"llama.cpp", "llama.cpp", "chat", llamaCpp, "a.gguf 4096 prompt [text image]"},
		{"vLLM", "vllm", "chat", routes{"/v1/models": `{"data":[{"id":"m","owned_by":"vllm","max_model_len":9}]}`}, "m 9"},
		{"LM Studio", "lmstudio", "chat", routes{
			"/api/tags": `{"error":"Unexpected endpoint"}`,
			"/api/v1/models": `{"models":[{"key":"e","type":"embedding"},
				{"key":"idle-70b","type":"llm","capabilities":{"trained_for_tool_use":true}},
				{"key":"on","type":"llm","loaded_instances":[{"config":{"context_length":8192}}],
				 "capabilities":{"trained_for_tool_use":true,"reasoning":{}}}]}`,
		}, "on 8192 native [text] reasons; idle-70b 0 native [text]"},
		{"Anthropic", "", "anthropic", routes{"/v1/models": `{"first_id":"c","data":[{"id":"c","max_input_tokens":5,
			"capabilities":{"thinking":{"supported":true}}}]}`}, "c 5 reasons"},
		{"OpenRouter", "", "chat", routes{"/v1/models": `{"data":[{"id":"auto","pricing":{"prompt":"-1","completion":"-1"}},
			{"id":"a/b","context_length":64000,"supported_parameters":["tools"],
			 "pricing":{"prompt":"0.000003","completion":"0.000015","input_cache_read":"0.0000003"}}]}`},
			"a/b 64000 native {0 3 0.3 3 15}; auto 0"},
		{"odd members", "", "chat", routes{"/v1/models": `{"data":[{"id":"m","capabilities":["x"],"created":"today"},
			{"id":"text-embedding-3"},{"id":"\u001b[2J"},{}]}`}, "m 0"},
		{"no list", "", "chat", routes{}, "upstream 0"},
	} {
		cfg, found := Local(t.Context(), serve(t, c.server)+"/v1/", "")
		b := cfg.Backends["upstream"]
		if got := summary(cfg); got != c.models || b.Preset != c.preset || b.Wire != c.wire || !found.Complete {
			t.Errorf("%s is %q on %q with\n     %s\nwant %s\n%s", c.name, b.Preset, b.Wire, got, c.models, found)
		}
	}
}

func TestLlamaCppTellsItsSlots(t *testing.T) {
	cfg, _ := FromConfig(t.Context(), parse(t, "backends: {a: {url: %q}, b: {url: %[1]q, concurrency: 1}}", serve(t, llamaCpp)))
	if a, b := cfg.Backends["a"].Concurrency, cfg.Backends["b"].Concurrency; a != 4 || b != 1 {
		t.Errorf("got %d, and %d where 1 is stated", a, b)
	}
}

func TestWhatTheUserStatedStands(t *testing.T) {
	text := fmt.Sprintf(`
backends: {o: {url: %q}, compatible: {url: %[1]q, wire: chat}, l: {url: %q}}
models:
  stated: {backend: o, id: "general:8b", context: 1000, tools: none, inputs: [text], reasoning: false}
  small: {backend: o}
  windowless: {backend: compatible, id: small}
  alias: {backend: l}
  missing: {backend: o}`, serve(t, ollama), serve(t, llamaCpp))
	before := parse(t, "%s", text)
	cfg, found := FromConfig(t.Context(), before)
	if said := found.String(); strings.Count(said, "does not list") != 1 || !strings.Contains(said, `o does not list "missing"`) {
		t.Errorf("the start says: %s", said)
	}
	want := "stated 1000 none [text]; small 100000 native [text]; windowless 0 native [text]; " +
		"alias 4096 prompt [text image]; missing 0"
	if got := summary(cfg); got != want || cfg.Backends["compatible"].Wire != "chat" {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !reflect.DeepEqual(before, parse(t, "%s", text)) {
		t.Error("discovery changed the config that it was given")
	}
}

func TestTheDefaultModel(t *testing.T) {
	for _, c := range []struct{ upstream, model, want string }{
		{serve(t, ollama), "", "coder:7b general:8b small:latest short:14b plain:70b"},
		{serve(t, ollama), "small", "small:latest coder:7b general:8b short:14b plain:70b"},
		{serve(t, ollama), "big:120b-cloud", "big:120b-cloud coder:7b general:8b small:latest short:14b plain:70b"},
		{strings.TrimPrefix(serve(t, routes{}), "http://"), "mine", "mine"},
		{dead(t), "mine", "mine"},
	} {
		_, found := Local(t.Context(), c.upstream, c.model)
		first, _, _ := strings.Cut(c.want, " ")
		if got := strings.Join(found.Default, " "); got != c.want || !strings.Contains(found.String(), "gets "+first) {
			t.Errorf("with %q the chain is %s, want %s\n%s", c.model, got, c.want, found)
		}
	}
}

func TestOnlyModelServersAreTakenFromGuessedPorts(t *testing.T) {
	strangers := []string{
		dead(t), serve(t, routes{"/v1/models": "<html>", "/props": "{}"}),
		serve(t, routes{"/v1/models": `{"data":[{"id":"tsugi"}]}`}),
	}
	cfg, found := fromGuesses(t.Context(), strangers, "")
	if len(cfg.Backends) > 0 || found.Complete || !strings.Contains(found.String(), strangers[1]) {
		t.Errorf("among strangers it found %v\n%s", cfg.Backends, found)
	}
	cfg, found = fromGuesses(t.Context(), append(strangers, serve(t, llamaCpp), serve(t, llamaCpp)), "")
	if got := strings.Join(found.Default, " "); got != "a.gguf llama.cpp-2/a.gguf" || len(cfg.Backends) != 2 || !found.Complete {
		t.Errorf("the chain is %s\n%s", got, found)
	}
}

func TestTroubleIsExplainedAndKeysStayHome(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it followed a redirect") }))
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	for url, want := range map[string]string{
		serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)): "a redirect",
		serve(t, echo): "wants a valid key",
		serve(t, routes{"/api/tags": `{"models":[]}`}): "ollama pull",
		dead(t): "Check that it is running",
	} {
		_, found := FromConfig(t.Context(), parse(t, "backends: {b: {url: %q, key: hunter2}}", url))
		if got := found.String(); found.Complete || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("the message is %q, want %q", got, want)
		}
	}
	if _, found := Local(t.Context(), "ftp://me:hunter2@host", ""); !strings.HasPrefix(found.String(), "--upstream: expected") {
		t.Errorf("the message is %q", found)
	}
}

func TestOllamaHost(t *testing.T) {
	for value, want := range map[string]string{
		"box": "http://box:11434", "box:1": "http://box:1", ":1": "http://127.0.0.1:1", "http": "http://http:11434",
		"0.0.0.0": "http://127.0.0.1:11434", "[::]:1": "http://127.0.0.1:1", "::1": "http://[::1]:11434",
		"[::1]": "http://[::1]:11434", "http://box": "http://box:80", "https://box/a/b/": "https://box:443/a/b",
	} {
		if got := ollamaURL(value); got != want {
			t.Errorf("%s is %s, want %s", value, got, want)
		}
	}
	t.Setenv("OLLAMA_HOST", ` "`+strings.TrimPrefix(serve(t, ollama), "http://")+`"`)
	if _, found := Local(t.Context(), "", ""); !found.Complete {
		t.Error(found)
	}
}

func TestAChosenModelThatIsNotListedIsPointedOut(t *testing.T) {
	url := serve(t, ollama)
	for model, want := range map[string]bool{"": false, "small": false, "smal": true} {
		if _, found := Local(t.Context(), url, model); strings.Contains(found.String(), "check the name") != want {
			t.Errorf("with %q it says:\n%s", model, found)
		}
	}
}

func TestAModelIsAskedForOnlyWhereNoneIsNamed(t *testing.T) {
	url := serve(t, routes{})
	_, unnamed := Local(t.Context(), url, "")
	_, chosen := Local(t.Context(), url, "m")
	_, stated := FromConfig(t.Context(), parse(t, "backends: {b: {url: %q}}\nmodels: {m: {}}", url))
	for text, want := range map[string]bool{unnamed.String(): true, chosen.String(): false, stated.String(): false} {
		if !strings.Contains(text, "It lists no models.") || strings.Contains(text, "Name one with --model") != want {
			t.Errorf("it says:\n%s", text)
		}
	}
}
