package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// These tests need real servers, and skip without them. scripts/real-models.sh sets them up.

const realWindow = 8192

// realEnv returns the values of variables, and skips the test unless all are set.
func realEnv(t *testing.T, names ...string) (values []string) {
	t.Helper()
	for _, name := range names {
		if values = append(values, os.Getenv(name)); os.Getenv(name) == "" {
			t.Skip("to run real servers, set " + strings.Join(names, ", "))
		}
	}
	return values
}

func realConfig(preset, wire, url, model, more string) string {
	return fmt.Sprintf("backends: {real: {preset: %s, wire: %s, url: %q}}\n"+
		"models: {real: {backend: real, id: %q, context: %d, %s}}\n", preset, wire, url, model, realWindow, more)
}

// unrepaired is for tests of the prompt. So small a model may make up a tool's result, which repair would refuse.
const unrepaired = "routes: [{repair: false}]\n"

// realTalk opens a conversation whose replies are short, and as alike each time as the server can make them.
func realTalk(wire, task string) *conversation {
	c := talk(wire, task)
	c.tools, c.extra = []tool{echoTool}, `,"temperature":0`
	c.prompt = strings.Replace(c.prompt, ":1000,", ":3,", 1)
	return c
}

// answered asks for a reply, and checks that the server took the request and counted its tokens.
func answered(t *testing.T, s *server, c *conversation) (reply, logLine) {
	t.Helper()
	r := c.next(t, s)
	line := s.logged(t, r)
	if r.text == "" && len(r.calls) == 0 || r.usage.Input == 0 || r.usage.Output == 0 || line.Recoveries > 0 {
		t.Errorf("want a reply with its counts, got %s\n%s", r, line.text)
	}
	return r, line
}

// checkRealWires sends a tool history from each client wire, to each wire of one server. A small model's words prove
// nothing, so it is the server's own count of the prompt that shows that tools, call and result reached the model.
func checkRealWires(t *testing.T, config func(wire string) string, wires ...string) {
	const words = 20
	for _, wire := range wires {
		t.Run(wire, func(t *testing.T) {
			s := serve(t, config(wire)+unrepaired)
			for _, client := range clientWires {
				t.Run(client, func(t *testing.T) {
					size := func(c *conversation) int {
						r, _ := answered(t, s, c)
						return r.usage.Input
					}
					history := func(result string) *conversation {
						c := realTalk(client, "Echo something.")
						return c.keep(c.pastCall("echo"), result).say("Thank you. How are you?")
					}
					short, long := history("ok"), history("ok"+strings.Repeat(" the", words))
					long.whole = true
					base := size(short)
					equal(t, "the tokens that a longer result adds", size(long)-base, words)
					short.tools[0].Description = strings.Replace(echoTool.Description, " ", strings.Repeat(" the", words)+" ", 1)
					equal(t, "the tokens that a longer description adds", size(short)-base, words)
				})
			}
		})
	}
}

func TestRealOllamaWires(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL")
	checkRealWires(t, func(wire string) string { return realConfig("ollama", wire, env[0], env[1], "tools: native") },
		"ollama", "chat", "responses", "anthropic")
}

// startLlamaServer starts one whose template takes tools. Its parser keeps back a call that the token limit cuts, which
// would leave these short replies empty, so it is turned off.
func startLlamaServer(t *testing.T) string {
	env := realEnv(t, "TSUGI_TEST_LLAMA_SERVER", "TSUGI_TEST_GGUF")
	template, err := filepath.Abs(filepath.Join(moduleRoot, "scripts", "smollm2.jinja"))
	must(t, err)
	return startReplica(t, env[0], env[1], "--chat-template-file", template, "--skip-chat-parsing")
}

var llamaServerWires = []string{"chat", "responses", "anthropic"}

func TestRealLlamaServerWires(t *testing.T) {
	address := startLlamaServer(t)
	checkRealWires(t, func(wire string) string { return realConfig("llama.cpp", wire, address, "small", "tools: native") },
		llamaServerWires...)
}

// If each prompt begins with the one before, the server finds the whole of that one in its cache.
func TestRealLlamaServerCachesEachPrompt(t *testing.T) {
	address := startLlamaServer(t)
	for _, arm := range [][2]string{{"chat", "native"}, {"responses", "native"}, {"anthropic", "native"}, {"chat", "prompt"}} {
		t.Run(arm[0]+"-"+arm[1], func(t *testing.T) {
			s := serve(t, realConfig("llama.cpp", arm[0], address, "small", "tools: "+arm[1])+unrepaired)
			for _, client := range clientWires {
				// No other conversation has this task, so none can have warmed the cache for it.
				c, before := realTalk(client, fmt.Sprint("Hello from ", client, arm, ". How are you?")), 0
				for turn := range 3 {
					r, line := answered(t, s, c)
					if line.CacheRead == nil {
						t.Fatalf("no cached count: %s", line.text)
					}
					t.Logf("%s, turn %d: %d of %d tokens cached", client, turn+1, *line.CacheRead, line.Input)
					if *line.CacheRead < before {
						t.Errorf("the prompt before had %d tokens", before)
					}
					if before = line.Input; turn == 1 {
						c.keep(r, "ok")
					} else {
						c.keep(c.pastCall("echo"), "ok")
					}
					c.say("How are you?")
				}
			}
		})
	}
}

func TestRealOllamaWithoutTools(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_PLAIN_MODEL")
	target, err := url.Parse(env[0])
	must(t, err)
	for _, c := range []struct {
		name, wire, setting string
		refusals            int32
	}{
		{"from its listing", "ollama", "", 0},
		{"from its refusal", "ollama", "tools: native", 1},
		{"from its refusal", "chat", "tools: native", 1},
		{"from its refusal", "responses", "tools: native", 1},
		{"from its refusal", "anthropic", "tools: native", 1},
	} {
		t.Run(c.name+" on "+c.wire, func(t *testing.T) {
			var refusals atomic.Int32
			proxy := httputil.NewSingleHostReverseProxy(target)
			proxy.ModifyResponse = func(resp *http.Response) error {
				if resp.StatusCode == http.StatusBadRequest {
					refusals.Add(1)
				}
				return nil
			}
			counting := httptest.NewServer(proxy)
			defer counting.Close()
			s := serve(t, realConfig("ollama", c.wire, counting.URL, env[1], c.setting))

			bare := realTalk("anthropic", "How are you?")
			bare.tools = nil
			without, _ := answered(t, s, bare)
			for range 2 {
				if with, _ := answered(t, s, realTalk("anthropic", "How are you?")); with.usage.Input <= without.usage.Input {
					t.Error("the tools are not in the prompt")
				}
			}
			equal(t, "the number of refusals", refusals.Load(), c.refusals)
		})
	}
}

// Ollama shows a model the same tool whether its schema has references or is written out.
func TestRealOllamaReadsWholeSchemas(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL")
	const flat = `{"type":"object","properties":{"user":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]},` +
		`"role":{"anyOf":[{"enum":["admin"]},{"enum":["guest"]}]}}}`
	for _, wire := range backendWires {
		t.Run(wire, func(t *testing.T) {
			s := serve(t, realConfig("ollama", wire, env[0], env[1], "tools: native")+"limits: {attempts: 1}\n")
			size := func(schema string) int {
				c := realTalk("chat", "How are you?")
				c.tools = []tool{{"add", "Adds.", []byte(schema)}}
				return s.logged(t, c.send(t.Context(), s.url)).Input // a reply that begins a call is cut to nothing
			}
			if got, want := size(userSchema), size(flat); got != want || want == 0 {
				t.Errorf("the prompt has %d tokens, want %d", got, want)
			}
		})
	}
}

// A reply that fills the window ends there, and does not go on without the start of its prompt.
func TestRealOllamaStopsAtItsWindow(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL")
	const window = 128
	s := serve(t, strings.Replace(realConfig("ollama", "ollama", env[0], env[1], ""), fmt.Sprint(realWindow), fmt.Sprint(window), 1))
	// A rare letter takes more tokens than tsugi reckons, so it finds room for a reply where there is little.
	c := talk("chat", strings.Repeat("𒀀", 21)+"\nTell me a long story about a fox.")
	c.tools, c.extra = nil, `,"temperature":0,"max_tokens":24`
	r, _ := answered(t, s, c)
	if total := r.usage.Input + r.usage.Output; r.stop != stopLength || total < window || total > window+1 {
		t.Errorf("want a reply that the window ends, got %+v, and the stop %s", r.usage, r.stop)
	}
}

// With one of these in a format, llama.cpp goes on without a grammar, and Ollama crashes.
func checkRealHardFormats(t *testing.T, config string) {
	s := serve(t, config)
	for name, rule := range map[string]string{"a large bound": `"maxLength":10000`, "an escape": `"pattern":"^\\d+$"`} {
		t.Run(name, func(t *testing.T) {
			schema := `{"type":"object","properties":{"zq":{"type":"string",` + rule + `}},"required":["zq"]}`
			c := inFormat(realTalk("anthropic", "What is 2+2?"), "anthropic", schema)
			c.prompt = strings.Replace(c.prompt, ":3,", ":10,", 1)
			r, _ := answered(t, s, c)
			holds(t, "the reply", r.text, `"zq"`)
		})
	}
}

func TestRealOllamaHardFormats(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL")
	checkRealHardFormats(t, realConfig("ollama", "ollama", env[0], env[1], ""))
}

func TestRealLlamaServerHardFormats(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_LLAMA_SERVER", "TSUGI_TEST_GGUF")
	checkRealHardFormats(t, realConfig("llama.cpp", "chat", startReplica(t, env[0], env[1]), "small", ""))
}
