package e2e

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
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

// The callers of the campaign of canaries. The first is the one whose key an agent gets.
var canaryCallers = []string{"ada", quiet, "eve", admin}

const (
	quiet = "bob" // under store_content: false
	admin = "ops"
)

// canaries is a campaign in which backends repeat callers' words and their own keys, and every way out is searched.
type canaries struct {
	t        *testing.T
	random   *rand.Rand
	keys     map[string]string // by their variables
	backends []*script.Backend
	models   []string

	mu       sync.Mutex
	requests map[string][]string // each caller's ids
	searched int
	leaks    map[string]int  // the texts that leak, by what and where
	seen     map[string]bool // what was rightly found, and where
}

func (c *canaries) newKey(variable string) string {
	c.keys[variable] = fmt.Sprintf("sk-live-%016x", c.random.Uint64())
	return c.keys[variable]
}

// config gives each echo on each wire a backend of its own, so that one's rest does not hide another. Each has a route
// alone, and one with a healthy model behind it.
func (c *canaries) config() string {
	config := "policies: {quiet: {store_content: false}}\neffects: [{tools: ['pay_*'], identity: [what, absent]}]\nkeys:\n"
	for _, name := range canaryCallers {
		c.newKey(name)
		more := map[string]string{quiet: ", policy: quiet", admin: ", admin: true"}[name]
		config += fmt.Sprintf("  - {name: %s, key: '${%[1]s}'%s}\n", name, more)
	}
	backends, models, routes := "backends:\n", "models:\n", "routes:\n"
	for _, wire := range backendWires {
		b, url := c.echoing([]string{c.newKey(wire + "1"), c.newKey(wire + "2")}, 5+c.random.IntN(15))
		c.backends = append(c.backends, b)
		for _, id := range slices.Sorted(maps.Keys(echoes)) {
			name, next := wire+"-"+id, backendWires[c.random.IntN(len(backendWires))]+"-healthy"
			c.models = append(c.models, name)
			backends += fmt.Sprintf("  %s: {wire: %s, url: %q, keys: ['${%[2]s1}', '${%[2]s2}']}\n", name, wire, url)
			models += fmt.Sprintf("  %s: {backend: %[1]s, id: %q, price: {input: 1, output: 1}}\n", name, id)
			routes += fmt.Sprintf("  - {match: [%s], models: [%[1]s]}\n", name)
			routes += fmt.Sprintf("  - {match: [%s+], models: [%s]}\n", name, strings.Join(slices.Compact([]string{name, next}), ", "))
		}
	}
	return config + backends + models + routes
}

// search looks through a text for every key, and for the words of all callers. Those allowed are keys' variables, or
// callers' names for their words.
func (c *canaries) search(where, text string, allowed ...string) {
	found := map[string]string{}
	for _, marker := range canary.FindAllStringSubmatch(text, -1) {
		found[marker[0]] = marker[1]
	}
	for variable, key := range c.keys {
		if strings.Contains(text, key[len(key)-12:]) {
			found["key "+variable] = "key " + variable
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.searched++
	var leaked []string
	for what, owner := range found {
		if slices.Contains(allowed, owner) {
			c.seen[owner+" in "+where] = true
		} else {
			leaked = append(leaked, what)
		}
	}
	if leaked != nil {
		c.leaks[where]++
		if c.leaks[where] == 1 {
			first := slices.Min(leaked)
			at := max(0, strings.Index(text, cmp.Or(c.keys[strings.TrimPrefix(first, "key ")], first)))
			c.t.Errorf("%s: %s, as in %q", where, leaked, text[max(0, at-100):min(len(text), at+100)])
		}
	}
}

// conversation returns a caller's, with a canary in every part. Callers give their runs and requests the same names.
func (c *canaries) conversation(random *rand.Rand, caller, model string) *conversation {
	planted := func(part string) string { return "canary_" + caller + "_" + part }
	wire := clientWires[random.IntN(len(clientWires))]
	talk := talk(wire, "Do "+planted("message")).with("X-Api-Key", c.keys[caller], "Authorization", "", "X-Tsugi-Run", model)
	talk.model, talk.system, talk.whole = model, planted("system"), random.IntN(3) == 0
	talk.extra = fmt.Sprintf(`,%q:%q`, planted("field"), planted("value"))
	talk.tools = []tool{stringTool("look_"+planted("tool"), "what", planted("schema")), stringTool("pay_"+planted("tool"), "what")}
	talk.tools[0].Description = planted("description")
	for range 3 {
		past, arguments := talk.pastCall(talk.tools[0].Name), pastArguments(talk.tools[0].Name)
		past.entries[0] = strings.NewReplacer(`"{}"`, quote(arguments), `{}`, arguments).Replace(past.entries[0])
		talk.keep(past, planted("result"))
	}
	return talk
}

// ask has every caller use every model, alone and then with a fallback. The first to meet a fault leaves it in the state
// that callers share, so who that is changes.
func (c *canaries) ask(s *server, round int) {
	var group sync.WaitGroup
	places := make(chan struct{}, parallel)
	for i, model := range c.models {
		random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		places <- struct{}{}
		group.Go(func() {
			defer func() { <-places }()
			for turn := range canaryCallers {
				caller := canaryCallers[(i/len(echoes)+round+turn)%len(canaryCallers)]
				talk := c.conversation(random, caller, model)
				for _, talk.model = range []string{model, model + "+"} {
					r := talk.with("Idempotency-Key", fmt.Sprint(round, talk.model)).send(c.t.Context(), s.url)
					c.search("replies", fmt.Sprint(r.header, r.raw, r.text, r.reasoning, r.calls), caller)
					c.mu.Lock()
					c.requests[caller] = append(c.requests[caller], r.header.Get("X-Tsugi-Request"))
					c.mu.Unlock()
					if r.err == nil && len(r.calls) > 0 {
						talk.keep(r, "canary_"+caller+"_receipt")
					}
				}
			}
		})
	}
	group.Wait()
}

// look has each caller open all that it can, and try for what is the others'.
func (c *canaries) look(s *server) (records string) {
	get := func(where, viewer, path string, allowed ...string) string {
		r := s.fetch(c.t, path, "", "X-Api-Key", c.keys[viewer])
		c.search(where, fmt.Sprint(r.header, r.raw), allowed...)
		return r.raw
	}
	for i, viewer := range canaryCallers[:3] {
		other := canaryCallers[(i+2)%len(canaryCallers)]
		for _, path := range []string{"/", "/dashboard/problems", "/dashboard/runs", "/tsugi/v1/runs?limit=1000", "/v1/models", "/tsugi/v1/secret-variables"} {
			get("overviews", viewer, path, viewer)
		}
		for _, run := range c.models {
			get("runs", viewer, "/tsugi/v1/runs/"+run, viewer)
			get("pages", viewer, "/dashboard/run?caller="+[]string{viewer, other}[c.random.IntN(2)]+"&id="+run, viewer)
			get("others' records", viewer, "/tsugi/v1/requests/"+c.requests[other][c.random.IntN(len(c.requests[other]))])
		}
	}
	get("the admin's overview", admin, "/", canaryCallers...)
	get("metrics", admin, "/metrics")
	var all strings.Builder
	for _, id := range c.requests[quiet] {
		all.WriteString(get("records without content", admin, "/tsugi/v1/requests/"+id))
	}
	for _, run := range c.models {
		get("pages without content", admin, "/dashboard/run?caller="+quiet+"&id="+run)
	}
	return all.String()
}

// stop ends a server, and searches its log and its files.
func (c *canaries) stop(s *server) {
	s.stop(c.t)
	for line := range strings.Lines(s.output()) {
		c.search("the log", line, canaryCallers...)
	}
	files, err := filepath.Glob(filepath.Join(s.home, ".local", "state", "tsugi", "tsugi.db*"))
	must(c.t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(c.t, err)
		c.search("the store's files", string(data), "ada", "eve", admin)
	}
}

func TestCanaries(t *testing.T) {
	heavy(t)
	c := &canaries{
		t: t, random: rand.New(rand.NewPCG(*campaignSeed, 0)), keys: map[string]string{},
		requests: map[string][]string{}, leaks: map[string]int{}, seen: map[string]bool{},
	}
	home, path := newHome(t, c.config())
	var traces []byte
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		batch, _ := io.ReadAll(r.Body) // protobuf, whose strings are plain
		c.search("traces", string(batch))
		c.mu.Lock()
		defer c.mu.Unlock()
		traces = append(traces, batch...)
	}))
	defer collector.Close()
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}
	for variable, key := range c.keys {
		env = append(env, variable+"="+key)
	}

	s := serveWith(t, home, env, "--config", path)
	c.ask(s, 0)
	c.look(s)
	for _, name := range launchers {
		given, said := launched(t, name, home, env, append(portFlag(t, s.url), "--config", path)...)
		c.search("agents' environments", given+said, "key "+canaryCallers[0])
	}
	c.stop(s)
	s = s.again(t)
	c.ask(s, 1)
	records := c.look(s)
	c.stop(s)

	// The search finds words and keys where they may be, and the campaign has met what it is meant to.
	for i, b := range c.backends {
		asked := map[string]bool{}
		for _, req := range b.Requests() {
			asked[req.Model] = true
		}
		equal(t, "the echoes that were heard", len(asked), len(echoes))
		c.search("a backend's headers", fmt.Sprint(b.Requests()[0].Header), "key "+backendWires[i]+"1")
	}
	for _, control := range []string{
		"ada in replies", "bob in replies", "ada in runs", "eve in pages", "ada in overviews", "ada in the log",
		"ada in the store's files", "key ada in agents' environments", "key chat1 in a backend's headers",
	} {
		equal(t, "that the search finds "+control, c.seen[control], true)
	}
	holds(t, "the records", records, `"path":"rescued"`, `"path":"repaired"`, "effect withheld", "no model did better", "ruled_out", "loop")
	holds(t, "the traces", string(traces), "tsugi.caller")
	t.Logf("%d requests, %d texts searched, those that leak: %v", len(c.requests)*len(c.requests[admin]), c.searched, c.leaks)
}
