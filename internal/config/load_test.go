package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"tsugi/internal/cost"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := Parse("/etc/tsugi/tsugi.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func fullExample(t *testing.T) string {
	t.Helper()
	t.Setenv("TOKYO_KEY", "tokyo-secret")
	t.Setenv("OPS_KEY", "ops-secret")
	t.Setenv("ANTHROPIC_API_KEY", "anthropic-secret\n")
	data, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestValuesAndDefaults(t *testing.T) {
	c := mustParse(t, fullExample(t))
	local, qwen, sonnet := c.Backends["local"], c.Models["qwen"], c.Models["sonnet"]
	for i, check := range [][2]any{
		{c.Store, "/etc/tsugi/tsugi.db"},
		{c.Limits, Limits{8, 30 * time.Minute, 512 << 20, 3}},
		{c.Retention, Retention{30 * day, 1 << 30}},
		{c.Keys[0], Key{Name: "tokyo", Key: "tokyo-secret", Policy: "jp-only"}},
		{local.URL, "http://127.0.0.1:11434"},
		{local.Paid, false},
		{c.Backends["anthropic"].URL, "https://api.anthropic.com/v1"},
		{c.Backends["anthropic"].Keys, []string{"anthropic-secret"}},
		{c.Backends["anthropic"].Timeouts, Timeouts{10 * time.Minute, 2 * time.Minute}},
		{[]string{qwen.ID, qwen.Region, qwen.Unsure}, []string{"qwen2.5-coder:7b", "jp", UnsureAsk}},
		{*sonnet.Price, cost.Price{Input: 3, CacheRead: 0.3, CacheWrite: 3.75, Output: 15}},
		{sonnet.Order, 1},
		{*c.Routes[0], Route{
			Name: "*", Match: Globs{"*"}, Models: []string{"qwen", "sonnet"}, Rank: RankOrder, RankStated: true, MaxSwitches: 3, Repair: true, OnStuck: stuckSteps,
		}},
		{*c.Policies["default"].Budget.Day, 20.0},
		{c.Policies["jp-only"].StoreContent, true},
		{c.Effects[0].Repeat, RepeatRefuse},
		{c.Effects[1].When["command"].MatchString("kubectl apply -f x"), true},
	} {
		if !reflect.DeepEqual(check[0], check[1]) {
			t.Errorf("check %d: got %+v, want %+v", i, check[0], check[1])
		}
	}
}

func TestStatedValuesStand(t *testing.T) {
	t.Setenv("WINDOW", "4096")
	c := mustParse(t, `
retention: {age: 1.5d, size: 2GB}
backends:
  a: &shared {preset: anthropic, keys: [k1, "k2: #x"], key: k1, timeouts: {idle: 5s}}
  b: {region: eu, <<: *shared, key: "${UNSET_HERE:-k3}$${KEPT}"}
models:
  z: {backend: a, context: "${WINDOW}", price: {input: 2, cache_read: 0, output: 0}, cache: {ttl: 0}}
  3.10: {backend: b, deny_tools: Bash}
routes: [{max_switches: 0, repair: no}]
policies: {default: {store_content: false, budget: {run: 0}}, open: }
`)
	for i, check := range [][2]any{
		{c.Retention, Retention{36 * time.Hour, 2e9}},
		{c.Backends["a"].Keys, []string{"k1", "k2: #x"}},
		{c.Backends["b"].Key, "k3${KEPT}"},
		{c.Backends["b"].Timeouts, Timeouts{10 * time.Minute, 5 * time.Second}},
		{c.Models["z"].Context, 4096},
		{*c.Models["z"].Price, cost.Price{Input: 2, CacheWrite: 2}},
		{[]any{c.Models["z"].Cache.TTL, c.Models["z"].Cache.MinTokens}, []any{time.Duration(0), 1024}},
		{[]any{c.Models["3.10"].ID, c.Models["3.10"].DenyTools}, []any{"3.10", Globs{"Bash"}}},
		{*c.Routes[0], Route{Name: "*", Match: Globs{"*"}, Models: []string{"z", "3.10"}, Rank: RankOrder, OnStuck: stuckSteps}},
		{[]any{c.Policies["default"].StoreContent, *c.Policies["default"].Budget.Run}, []any{false, 0.0}},
		{*c.Policies["open"], Policy{Name: "open", StoreContent: true}},
	} {
		if !reflect.DeepEqual(check[0], check[1]) {
			t.Errorf("check %d: got %+v, want %+v", i, check[0], check[1])
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := strings.ReplaceAll(fullExample(t), "qwen,", "日本語モデル,")
	clean = strings.ReplaceAll(clean, "qwen:", "日本語モデル:")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := mustParse(t, clean)
	if want.Routes[0].Models[0] != "日本語モデル" {
		t.Fatalf("the route has %q", want.Routes[0].Models)
	}
	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           string(wide),
		"no final newline": strings.TrimSpace(clean),
		"blank lines":      "\n\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		"tabs on blanks":   strings.ReplaceAll(clean, "\n\n", "\n\t\n"),
		"document marks":   "# mine\n---\n" + clean + "...\n",
	} {
		if got, err := Parse("/etc/tsugi/tsugi.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads differently (%v)", name, err)
		}
	}
	for _, empty := range []string{"", "\n", "# nothing yet\n", "---\n", "models:\n"} {
		if got := mustParse(t, empty); !reflect.DeepEqual(got, mustParse(t, "{}")) || len(got.Backends) > 0 {
			t.Errorf("%q is not the default: %+v", empty, got)
		}
	}
}

func TestMistakes(t *testing.T) {
	const secret, backend = "hunter2", "backends:\n  a: {url: 'http://h'}\n"
	t.Setenv("SECRET", secret)
	for _, c := range []struct{ text, want string }{
		{"\n\nbakends: {}", `f.yaml:3: unknown key "bakends"; did you mean "backends"?`},
		{"backends:\r\n  a:\r\n    base_url: x", `:3: backends.a: unknown key "base_url"; did you mean "url"?`},
		{"backends: {a: {wire: olama}}", `:1: backends.a.wire: unknown wire "olama"; did you mean "ollama"?`},
		{"backends: {a: {wire: grpc}}", `expected one of anthropic, chat, responses, ollama`},
		{"backends: {a: {preset: llamacpp}}", `did you mean "llama.cpp"?`},
		{"backends:\n  a:\n", `backends.a.url: a backend needs a url, or a preset`},
		{"backends: {a: {url: 'localhost:1'}}", `expected a URL such as`},
		{"backends: {a: {url: 'http://me:hunter2@h'}}", `cannot hold a password`},
		{"backends:\n  a:\n    wire: ollama\n    key: k\n    headers: {X-Org: '${NOT_SET_HERE}'}", `:5: backends.a.headers.X-Org: the environment variable NOT_SET_HERE is not set`},
		{"backends: {a: {url: 'http://h?key=${NOT_SET_HERE}'}}", `backends.a.url: the environment variable NOT_SET_HERE is not set`},
		{"backends: {a: {wire: ollama, key: '${NOT_SET_HERE}'}}", `:1: backends.a.key: the environment variable NOT_SET_HERE is not set`},
		{"backends: {a: {wire: '${SECRET}'}}", `unknown wire "${SECRET}"`},
		{"backends: {a: {concurrency: '${SECRET}'}}", `expected a whole number`},
		{"backends: {a: {key hunter2: x}}", `unknown key; did you mean`},
		{"backends: {a: {key: hunter2, url: [}}", `:1: this is not valid YAML`},
		{"backends:\n  a:\n    key: |hunter2\n", `:3: this is not valid YAML`},
		{"backends:\n  a:\n    key: *hunter2\n", `:3: backends.a.key: no anchor`},
		{"backends: {a: {key: ${SECRET}}}", `in quotes`},
		{"backends: &a {<<: *a}", `no anchor`},
		{"backends:\n\ta: {key: hunter2}", `:2: this line is indented with a tab`},
		{"# \x90\xdd\x92\xe8\nmodels:\n  \x93\xfa\x96\x7b: {}", `:3: this line is not UTF-8`},
		{"backends:\r\ta: {key: hunter2}", `:2: this line is indented with a tab`},
		{"backends:\n  a:\n    key:\u00a0hunter2", `:3: this line has a no-break space`},
		{"backends:\n  a:\n    key\u00a0: hunter2", `:3: this line has a no-break space`},
		{"# 設定:\u3000例\nbackends:\n\u3000a: {key: hunter2}", `:3: this line has a full-width space`},
		{"backends: [a]", `backends: expected settings`},
		{"listen: a:1\nlisten: b:1", `:2: this is not valid YAML: mapping key "listen" already defined`},
		{"listen: 8088", `expected a host and a port`},
		{"listen: 0.0.0.0:8088", "add `keys`"},
		{"listen: ':8088'", "add `keys`"},
		{"store: mysql://me:hunter2@h", `postgres://`},
		{"limits: {time: 30}", `limits.time: expected a duration with its unit`},
		{"limits: {time: 1h2d}", `limits.time: expected a duration with its unit`},
		{"limits: {attempts: 0}", `must be more than 0`},
		{"retention: {size: big}", `expected a size`},
		{"keys: [{name: a, key: hunter2}, {name: b, key: hunter2}]", `keys[1].key: an earlier key has the same value`},
		{"keys: [hunter2]", `keys[0]: expected settings`},
		{"keys: [{name: a, key: ''}]", `must not be empty`},
		{"keys: [{name: a, key: k, policy: defaulk}]", `did you mean "default"?`},
		{backend + "models:\n  m:\n    backend: b", `:5: models.m.backend: unknown backend "b"; did you mean "a"?`},
		{backend + "models: {m: {context: -1}}", `expected a whole number, 0 or more`},
		{backend + "models: {m: {price: {input: .nan}}}", `expected a number`},
		{backend + "models: {m: {inputs: [text, images]}}", `models.m.inputs[1]: unknown kind "images"; did you mean "image"?`},
		{backend + "models: {qwen: }\nroutes:\n- models:\n  - qwen\n  - qwne", `:7: routes[0].models[1]: unknown model "qwne"`},
		{backend + "models: {m: }\nroutes: [{trial: {model: m, share: 10}}]", `from 0 to 1`},
		{"routes: [{rank: cheapest}]", `expected one of order, cost, latency, balanced`},
		{"effects: [{tools: [a], failed: '('}]", `expected a regular expression: missing closing )`},
		{"effects: [{tools: [a], when: {command: }}]", `effects[0].when.command: has no value`},
		{"effects: [{identity: [a]}]", `effects[0].tools: name at least one tool`},
		{"listen: a:1\n---\nlisten: b:1", `:3: a second document`},
		{"lisen: x\nstor: y", "\"listen\"?\nf.yaml:2: "},
	} {
		_, err := Parse("f.yaml", []byte(c.text))
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, secret) {
			t.Errorf("%q\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestBackendRoots(t *testing.T) {
	t.Setenv("GROQ_API_KEY", "k")
	t.Setenv("GEMINI_API_KEY", "k")
	for _, c := range []struct {
		settings, wire, url, preset string
		paid                        bool
	}{
		{"wire: ollama", "ollama", "http://127.0.0.1:11434", "ollama", false},
		{"wire: ollama, url: 'http://box:1/v1/'", "ollama", "http://box:1", "ollama", false},
		{"wire: ollama, url: 'http://api'", "ollama", "http://api", "ollama", false},
		{"preset: ollama, wire: responses", "responses", "http://127.0.0.1:11434/v1", "ollama", false},
		{"url: 'http://192.168.1.2:8000'", "chat", "http://192.168.1.2:8000/v1", "", false},
		{"url: 'http://v2'", "chat", "http://v2/v1", "", false},
		{"url: 'http://[::1]:1/v1/messages'", "anthropic", "http://[::1]:1/v1", "", false},
		{"url: 'https://llm.example.com/api/paas/v4'", "chat", "https://llm.example.com/api/paas/v4", "", true},
		{"url: 'https://api.groq.com/openai'", "chat", "https://api.groq.com/openai/v1", "groq", true},
		{"preset: gemini", "chat", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini", true},
		{"preset: mistral, url: 'http://localhost:1'", "chat", "http://localhost:1/v1", "mistral", true},
	} {
		b := mustParse(t, "backends: {b: {"+c.settings+"}}").Backends["b"]
		if b.Wire != c.wire || b.URL != c.url || b.Paid != c.paid || b.Preset != c.preset {
			t.Errorf("%s: got %+v", c.settings, b)
		}
	}
}

func TestAProvidersKeyGoesOnlyToItsOwnAddress(t *testing.T) {
	t.Setenv("DEEPSEEK_API_KEY", "k")
	c := mustParse(t, "backends: {own: {preset: deepseek}, other: {preset: deepseek, url: 'http://h'}}")
	if own, other := c.Backends["own"].Keys, c.Backends["other"].Keys; len(own) != 1 || other != nil {
		t.Errorf("the keys are %q and %q", own, other)
	}
}

func TestDefaultRoutes(t *testing.T) {
	const backends = "backends: {free: {wire: ollama}, paid: {preset: groq}}\n"
	stated := mustParse(t, backends+"models: {b: {backend: free, id: 'x:latest'}, a: {backend: paid, id: b}}")
	cloud := &Model{Name: "cloud", ID: "cloud", Backend: "paid", Discovered: true}
	both := mustParse(t, backends).WithModels(map[string]*Model{
		"cloud": cloud, "home": {Name: "home", ID: "home", Backend: "free", Order: 1, Discovered: true},
	})
	for i, c := range []struct {
		cfg        *Config
		name, want string
	}{
		{stated, "other", "b a"},
		{stated, "a", "a b"},
		{stated, "b", "b a"},
		{stated, "x", "b a"},
		{both, "other", "home"},
		{both, "home", "home"},
		{both, "cloud", "cloud home"},
		{both.WithModels(map[string]*Model{"cloud": cloud}), "other", ""},
		{mustParse(t, "backends: {paid: {preset: groq, key: k}}").WithModels(map[string]*Model{"cloud": cloud}), "other", "cloud"},
	} {
		got := ""
		for _, route := range c.cfg.Routes {
			if got == "" && route.Match.Match(c.name) {
				got = strings.Join(route.Models, " ")
			}
		}
		if got != c.want {
			t.Errorf("case %d: %s gets %q, want %q", i, c.name, got, c.want)
		}
	}
}

func TestDefaultPlaces(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "relative")
	t.Setenv("XDG_STATE_HOME", "")
	if path := DefaultPath(); path != "" && !filepath.IsAbs(path) {
		t.Errorf("the config would be read from the working folder: %s", path)
	}
	if got, want := DefaultStore(), filepath.Join(home, ".local/state/tsugi/tsugi.db"); got != want {
		t.Errorf("the store is %s, want %s", got, want)
	}
	if got, want := mustParse(t, "store: ~/a.db").Store, filepath.Join(home, "a.db"); got != want {
		t.Errorf("the store is %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("backends: {a: &x {url: 'http://h', <<: *x}}\nmodels:\n  ? m\n  : {inputs: [a, ~]}\nroutes:\n- {}\n-\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("f", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}

func TestEveryStatedModelIsWithinTheDefaultAttempts(t *testing.T) {
	const nine = "backends: {local: {preset: ollama}}\nmodels: {a: {}, b: {}, c: {}, d: {}, e: {}, f: {}, g: {}, h: {}, i: {}}\n"
	for limits, want := range map[string]int{"": 9, "limits: {attempts: 8}": 8} {
		if c, err := Parse("test.yaml", []byte(nine+limits)); err != nil || c.Limits.Attempts != want {
			t.Errorf("with %q: got %+v, %v; want %d attempts", limits, c, err, want)
		}
	}
}
