package dashboard

import (
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/progress"
	"tsugi/internal/relay"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

const testConfig = `
keys: [{name: ada, key: ada-key, budget: {day: 3}}, {name: bob, key: bob-key, budget: {month: 11}}]
backends:
  box: {wire: chat, url: "http://127.0.0.1:1/secret-path"}
  far: {wire: chat, url: "https://far.test"}
models:
  small: {backend: box, price: {input: 0, output: 0}}
  large: {backend: box, price: {input: 3, output: 15}}
  odd: {backend: far}
`

var ada, bob, admin = store.Viewer{Caller: "ada"}, store.Viewer{Caller: "bob"}, store.Viewer{Caller: "ops", Admin: true}

// A site is a dashboard whose process has called no model, as after a restart.
type site struct {
	*Dashboard
	t        *testing.T
	recorded int
}

func newSite(t *testing.T, text string) *site {
	t.Parallel()
	cfg, err := config.Parse("tsugi.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"), config.Retention{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return &site{t: t, Dashboard: &Dashboard{
		Store: st, Config: func() *config.Config { return cfg }, Refused: func() *Refusal { return nil },
		Health: func() []route.Health { return route.New(cfg).Health(time.Now()) },
	}}
}

func answer(model string) route.AttemptRecord { return route.AttemptRecord{Model: model} }

func fault(model string, kind llm.FaultKind, words string) route.AttemptRecord {
	return route.AttemptRecord{Model: model, Fault: &llm.Fault{Kind: kind, Message: private.Plain(words)}}
}

// request returns one that ends as its last attempt does.
func (s *site) request(caller, id string, attempts ...route.AttemptRecord) store.Request {
	s.recorded++
	last := attempts[len(attempts)-1]
	r := store.Request{
		ID: fmt.Sprint("q", s.recorded), Time: time.Now(), Run: run.Identity{Caller: caller, ID: id, Root: id}, Model: last.Model, Path: "native",
		Decision: route.Decision{Attempts: attempts, State: route.State{Version: s.recorded, Home: last.Model}},
	}
	if last.Failed() {
		r.Path, r.Status, r.Error, r.Decision.State.Home = "failed", 502, last.Fault.Message, ""
	} else if attempts[0].Failed() {
		r.Path = "rescued"
	}
	for _, a := range attempts {
		r.Decision.Cost = r.Decision.Cost.Plus(a.Cost)
	}
	return r
}

func (s *site) record(caller, id string, attempts ...route.AttemptRecord) {
	s.Store.Record(s.request(caller, id, attempts...), nil)
}

// A page is what a reader sees: its words, and the markup.
type page struct {
	t          *testing.T
	text, html string
}

var tags = regexp.MustCompile(`</?(q|a|b|time)( [^>]*)?>|(<[^>]*>)`)

func (s *site) getStatus(viewer store.Viewer, address string, status int) page {
	s.t.Helper()
	w := httptest.NewRecorder()
	address, _, _ = strings.Cut(address, "#")
	s.Serve(w, httptest.NewRequest(http.MethodGet, address, nil), viewer)
	body := w.Body.String()
	if w.Code != status || w.Header().Get("Content-Security-Policy") != contentPolicy {
		s.t.Fatalf("%s: got HTTP %d, %v: %s", address, w.Code, w.Header(), body)
	}
	text := tags.ReplaceAllStringFunc(body, func(tag string) string { return strings.Repeat(" ", len(tags.FindStringSubmatch(tag)[3])) })
	return page{s.t, html.UnescapeString(strings.Join(strings.Fields(text), " ")), body}
}

func (s *site) get(viewer store.Viewer, address string) page {
	s.t.Helper()
	return s.getStatus(viewer, address, http.StatusOK)
}

func (p page) says(parts ...string) page {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(p.text, part) {
			p.t.Errorf("the page lacks %q: %.2500s", part, p.text)
		}
	}
	return p
}

func (p page) lacks(parts ...string) page {
	p.t.Helper()
	for _, part := range parts {
		if strings.Contains(p.text+p.html, part) {
			p.t.Errorf("the page holds %q: %.2500s", part, p.text)
		}
	}
	return p
}

// find returns the group of a pattern in the markup, or "".
func (p page) find(pattern string) string {
	if found := regexp.MustCompile(pattern).FindStringSubmatch(p.html); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

func (p page) link(label string) string { return p.find(`href="([^"]*)"[^>]*>` + label + `<`) }

func TestEachModelHasItsOwnHealth(t *testing.T) {
	s := newSite(t, testConfig)
	s.get(ada, "/").says("3 models, not called yet", "No requests yet", "tsugi claude").lacks("secret-path", "healthy")
	for range 4 {
		s.record("ada", "r", fault("small", llm.Empty, "her salary"), answer("large"))
	}
	rows := []string{"small is failing", "small failing box 4 bad of its last 4 calls", "large healthy box 0 bad of its last 4 calls", "odd not called yet"}
	s.get(ada, "/").says(rows...).says("it gave an empty reply: her salary", "and 3 more like it")
	s.get(admin, "/").says("her salary")
	s.get(bob, "/").says(rows...).says("it gave an empty reply").lacks("salary", "ada", "q4")
}

func TestStates(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		calls   string // x is bad
		age     time.Duration
		resting bool
		want    string
	}{
		{"", 0, false, "not called yet"}, {"x", 0, false, "failing"}, {"..........xxx", 0, false, "failing"},
		{"..........x", 0, false, "unsteady"}, {"xxxxxxx.", 0, false, "unsteady"}, {"x.........", 0, false, "healthy"},
		{"....", 0, true, "resting"}, {"....", day, false, "idle"}, {"xxx", day, false, "failing when last called"},
	} {
		m := model{Here: route.Health{Resting: c.resting}}
		for _, call := range c.calls {
			m.Calls = append(m.Calls, store.ModelCall{Ended: now.Add(-c.age).UnixMicro(), Bad: call == 'x'})
		}
		if m.judge(now); m.State != c.want {
			t.Errorf("%+v is %s", c, m.State)
		}
	}
}

func TestASiblingIsNotBlamedForItsBackendsRest(t *testing.T) {
	s := newSite(t, testConfig)
	s.Health = func() []route.Health {
		return []route.Health{{Backend: "box", Model: "large", Resting: true, RestShared: true, RestKind: llm.Down}}
	}
	s.record("ada", "r", answer("large"))
	s.get(ada, "/").says("large resting", "0 bad", "as its backend box did not answer", "far no models found").lacks("failing")
}

func TestAModelShowsWhereItsPromptsAreProcessed(t *testing.T) {
	newSite(t, `
backends:
  own: {preset: vllm, region: jp}
  aws: {preset: bedrock, region: ap-northeast-1}
  azure: {preset: azure, url: "https://n.openai.azure.com", region: japaneast}
models:
  qwen: {backend: own}
  far: {backend: own, region: us}
  opus: {backend: aws, id: global.anthropic.claude-opus-5}
  gpt: {backend: azure}`).get(admin, "/").says("own · us", "own · jp", "aws · global", "azure · region unknown")
}

func TestUnknownCostIsNeverNothing(t *testing.T) {
	s := newSite(t, testConfig)
	unpriced := route.AttemptRecord{Model: "odd", Usage: llm.Usage{Input: 5}, Cost: cost.Amount{Unknown: true}, Estimated: true}
	for range 3 {
		s.record("", "r", unpriced)
	}
	nobody := store.Viewer{}
	s.get(nobody, "/").says("Cost unknown", "some calls of odd, so the cost leaves them out", "far · no price").lacks("$0.00")
	s.get(nobody, runURL("", "r", "")).says("Cost unknown", "cost unknown · estimated", "leaves out calls with no price").lacks("$0.00", "nothing")
	s.record("", "r", route.AttemptRecord{Model: "large", Cost: cost.Amount{USD: 0.25}})
	for _, address := range []string{"/", "/dashboard/runs", runURL("", "r", "")} {
		s.get(nobody, address).says("$0.25 + unknown")
	}
}

func TestCacheRateLeavesOutWhatWasNotReported(t *testing.T) {
	s := newSite(t, testConfig)
	silent := route.AttemptRecord{Model: "small", Usage: llm.Usage{Input: 9000}, Fault: llm.Faultf(llm.Empty, "")}
	for range 3 {
		s.record("ada", "r", silent, route.AttemptRecord{Model: "large", Usage: llm.Usage{Input: 1000, CacheRead: 900, CacheKnown: true}})
	}
	for _, address := range []string{"/", "/dashboard/runs", runURL("ada", "r", "")} {
		s.get(ada, address).says("90%").lacks(" 9%", ">9%", "(9%")
	}
}

func TestTodayIsTheUTCDay(t *testing.T) {
	s := newSite(t, testConfig)
	for usd, at := range map[float64]time.Time{1: time.Now(), 20: time.Now().Truncate(day).Add(-time.Second)} {
		r := s.request("ada", "r", route.AttemptRecord{Model: "large", Cost: cost.Amount{USD: usd}})
		r.Time = at
		s.Store.Record(r, nil)
	}
	s.get(ada, "/?period=week").says("since 00:00 UTC Cost $1.00 Requests 1", "$21.00 for 2 requests")
}

func TestChartHoldsEveryHourOfItsPeriod(t *testing.T) {
	now := time.Date(2026, 3, 2, 1, 30, 0, 0, time.FixedZone("India", 19800))
	for _, p := range periods {
		report := &store.Report{Hours: map[int64]*store.Tally{}}
		for hour := p.start(now); !hour.After(now); hour = hour.Add(time.Hour) {
			report.Hours[hour.Unix()] = &store.Tally{CacheRead: 1}
		}
		sum := 0
		for _, b := range p.chart(report, now).Bars {
			sum += b.CacheRead
		}
		if want := 24*p.days - 3; sum != want {
			t.Errorf("the %s has %d of %d hours", p.Name, sum, want)
		}
	}
}

func TestBudgets(t *testing.T) {
	s := newSite(t, testConfig)
	accounts := relay.PeriodAccounts(s.Config().Keys[0].OwnPolicy(), time.Now())
	reserve := func(usd float64) *store.Reservation {
		reservation, err := s.Store.Reserve(t.Context(), accounts, usd)
		if err != nil {
			t.Fatal(err)
		}
		return reservation
	}
	s.Store.Settle(reserve(1), 1)
	held := reserve(2)
	s.get(ada, "/").says("$2.00 left", "$1.00 spent of $3.00, and $2.00 reserved for calls in flight").lacks("is spent", "$11.00")

	r := s.request("ada", "r", answer("small"))
	r.Decision.RuledOut = []route.RuledOut{{Model: "large", Kind: llm.OverBudget, Reason: private.Plain("the call may cost $2.50"), NeedsUSD: 2.5}}
	s.Store.Record(r, nil)
	s.get(ada, "/").says("A budget ruled out large: the call may cost $2.50", "A budget has too little left for large", "$2.00 left, too little for large")
	s.get(admin, "/").says("too little for large", "$11.00 left $0.00 spent")
	s.record("ada", "short", answer("large"))
	s.get(ada, "/").lacks("too little")

	s.Store.Settle(held, 2)
	s.get(ada, "/").says("A budget is spent", "for today is spent").lacks("reserved for", " left")
	s.get(bob, "/").says("$11.00 left").lacks("is spent", "$3.00", "ruled out")
	s.get(admin, "/").says("is spent", "$11.00 left")
}

func TestARunShowsTheModelThatAnswered(t *testing.T) {
	s := newSite(t, testConfig+"policies: {default: {budget: {run: 2}}}")
	r := s.request("ada", "r", fault("small", llm.Empty, ""), route.AttemptRecord{Model: "large", Estimated: true})
	r.Decision.State.Home = "small"
	s.Store.Record(r, nil)
	title := s.request("ada", "r", answer("odd"))
	title.Decision.Side, title.Decision.State.Home = true, "small"
	s.Store.Record(title, nil)
	s.get(ada, runURL("ada", "r", "")).says("Model large in place of small", "$2.00 left of the run's budget", "partly estimates")
	s.get(ada, "/dashboard/runs?q=large").says("1 rescued large")
}

func TestANameThatIsGivenToAnotherModelLosesItsHealth(t *testing.T) {
	s := newSite(t, testConfig)
	earlier, now := fault("small", llm.Empty, ""), answer("small")
	earlier.Target, now.Target = "box/tiny", s.Config().Models["small"].Target()
	s.record("ada", "r", earlier)
	s.get(ada, "/").says("small not called yet")
	s.record("ada", "r", now)
	s.get(ada, "/").says("small healthy box 0 bad of its last 1 call")
}

func TestOneCauseHidesNoOther(t *testing.T) {
	s := newSite(t, testConfig)
	s.record("ada", "r", fault("small", llm.Empty, ""), answer("large"))
	for i := range listSize + 2 {
		r := s.request("ada", "r", fault("large", llm.OverBudget, "no money"))
		r.Decision.Attempts, r.Decision.RuledOut = nil, []route.RuledOut{{Model: "large", Kind: llm.OverBudget}}
		if i == listSize {
			r.Error, r.Decision.RuledOut[0].Kind = private.Plain("wrong region"), llm.NotAllowed
		}
		s.Store.Record(r, nil)
	}
	s.get(ada, "/").says("at least 48 more like it", "wrong region", "large answered after small")
}

func TestARefusedConfigShowsOnEveryPage(t *testing.T) {
	s := newSite(t, testConfig)
	s.Refused = func() *Refusal { return &Refusal{time.Now(), "line 3: bob's key"} }
	for _, address := range []string{"/", "/dashboard/runs"} {
		s.get(admin, address).says("The config was not reloaded", "line 3")
		s.get(ada, address).says("The config was not reloaded").lacks("line 3")
	}
}

func TestListsGoOnToTheirEnd(t *testing.T) {
	s := newSite(t, testConfig)
	const many = 2*listSize + 5
	for i := range many {
		s.record("ada", fmt.Sprint("run-", i), fault("small", llm.Down, fmt.Sprint("cause-", i)))
	}
	s.record("bob", "run-bobs", fault("small", llm.Down, "cause-bobs"))
	s.record("ada", "fine", answer("small"))
	for address, row := range map[string]string{"/dashboard/problems?kind=failed": "small did not answer: cause-", "/dashboard/runs?q=RUN-": "run-"} {
		rows := 0
		for address != "" {
			p := s.get(ada, address).lacks("bobs", "fine")
			rows, address = rows+strings.Count(p.text, row), p.link("Older")
		}
		if rows != many {
			t.Errorf("%d rows have %q, want %d", rows, row, many)
		}
	}
	s.get(ada, "/dashboard/problems?kind=rescued").says("no such request")
	s.get(ada, "/dashboard/runs?q=%3Cb%3E").says("no run that matches <b>")
	s.get(ada, "/dashboard/runs?caller=bob").lacks("bobs")
}

func TestARunThatNoModelAnsweredHasNone(t *testing.T) {
	s := newSite(t, testConfig)
	s.record("ada", "r", fault("small", llm.Down, "no"), fault("large", llm.Down, "no"))
	s.get(ada, runURL("ada", "r", "")).says("Model none yet", "no reply failed")
	s.get(ada, "/dashboard/runs").lacks("large", "small")
	if runs, err := s.Store.Runs(t.Context(), ada, 1); err != nil || runs[0].Model != "" {
		t.Errorf("the API has %+v, %v", runs, err)
	}
}

func TestANoticeIsNoModels(t *testing.T) {
	s := newSite(t, testConfig)
	r := store.Request{ID: "q", Time: time.Now(), Run: run.Identity{Caller: "ada", ID: "r"}, Path: "text"}
	r.Note(relay.NoteStopped, "by ada")
	s.Store.Record(r, nil)
	s.get(ada, "/").lacks(`id="by-model"`, "(none)")
	s.get(ada, runURL("ada", "r", "")).says("tsugi itself stopped", "The run was stopped by ada.")
}

func TestStories(t *testing.T) {
	ranked := []route.Score{{Model: "large"}, {Model: "small", Resting: true}}
	moved := func(attempts ...route.AttemptRecord) store.Request {
		return store.Request{Decision: route.Decision{Result: route.Moved, Home: "small", State: route.State{Home: "large"}, Attempts: attempts}}
	}
	ruledOut := moved(answer("large"))
	ruledOut.Decision.RuledOut = []route.RuledOut{{Model: "odd", Reason: private.Plain("no tools")}, {Model: "small", Reason: private.Plain("too long")}}
	withheld := store.Note{Kind: store.NoteWithheld, Detail: private.Plain("pay")}
	for want, record := range map[string]store.Request{
		"odd was ruled out: no tools|The run moved from small to large, as small was ruled out: too long": ruledOut,
		"The run moved from small to large, as small was resting after a fault":                           moved(answer("large")),
		"small did not answer: 503|The run moved from small to large, as small did not answer":            moved(fault("small", llm.Down, "503"), answer("large")),
		"small gave a broken reply|The run moved from small to large, as small had to be rescued several times in a row": moved(
			fault("small", llm.Broken, ""), answer("large")),
		"The run switched from small to large, as it ranks first by cost, by enough to leave small": {Decision: route.Decision{
			Result: route.Switched, Rank: "cost", Home: "small", State: route.State{Home: "large"}, Why: "it ranks first, by enough to leave the home",
		}},
		"The run switched from small to large, as it ranks first by the route's order among the available models": {Decision: route.Decision{
			Result: route.Switched, Rank: "order", Home: "small", State: route.State{Home: "large"}, Why: "it ranks first", Ranked: ranked,
		}},
		"The run was stuck, so the rest of the turn was escalated to large: it kept calling Bash": {
			Decision: route.Decision{Progress: progress.Escalation, Ranked: ranked}, Notes: []store.Note{{Kind: relay.NoteLoop, Detail: private.Plain("Bash")}},
		},
		"The run was stuck, and no model took over, so tsugi ended the turn": {Decision: route.Decision{Progress: progress.Stop}},
		"The call might have been an example, and was not confirmed, so it was not made": {
			Notes: []store.Note{{Kind: relay.NoteUnsure, Detail: private.Plain("left as text")}},
		},
		"A call with a side effect was withheld: pay|The agent never saw that call. small was told why, and was asked to go on|" +
			"No other reply came of that, so the agent got a notice from tsugi in place of the call": {
			Decision: route.Decision{Attempts: []route.AttemptRecord{answer("small"), {Model: "small", Kind: route.FollowUp}}},
			Notes:    []store.Note{withheld, withheld, {Kind: relay.NoteInPlace}},
		},
	} {
		var told []string
		for _, s := range (request{Request: &record, NewOut: true}).Story() {
			told = append(told, strings.TrimSuffix(s.Text+": "+s.Quote, ": "))
		}
		if got := strings.Join(told, "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestALongRun(t *testing.T) {
	s := newSite(t, testConfig)
	const odd = "../a b&c#d"
	paid := route.AttemptRecord{Model: "large", Cost: cost.Amount{USD: 0.01}, Usage: llm.Usage{Input: 100, CacheRead: 50, CacheKnown: true}}
	for i := range 2*pageSize + 1 {
		r := s.request("ada", odd, paid)
		if i == 6 {
			r.Decision.Result, r.Decision.Home = route.Moved, "small"
		}
		s.Store.Record(r, nil)
	}
	for i := range shownSubagents + 1 {
		r := s.request("ada", fmt.Sprint("helper-", i), paid)
		r.Run.Parent, r.Run.Root = odd, odd
		s.Store.Record(r, nil)
	}
	last := s.get(ada, runURL("ada", odd, "")).says("201 to 201 of 201", "Request 7 The run moved from small to large",
		"Cost $2.12 $2.01 itself, $0.11 in subagents", "helper-10", "Requests 1 to 4, with their mean prompt: $0.0400, 100 prompt tokens, 50% cached",
		"Request 201: $2.01").lacks("Later", `id="q200"`)
	s.get(ada, last.link("All subagents")).says("helper-0 ")
	first := s.get(ada, last.link("First request")).says("1 to 100 of 201").lacks("Earlier")
	s.get(ada, first.link("Last request")).says("201 to 201")
	middle := s.get(ada, first.link("Later requests")).says("101 to 200")
	s.get(ada, middle.find(`data-refresh="([^"]*)"`)).says("101 to 200")
}

func TestAddresses(t *testing.T) {
	s := newSite(t, testConfig)
	big := s.request("bob", "same", answer("small"))
	big.Path, big.Repair = "repaired", store.NewRepair(strings.Repeat("継", 1<<18), []llm.Call{{Name: "add", Arguments: []byte(`{"n":12345678901234567890}`)}})
	s.Store.Record(big, nil)
	big.ID, big.Run.ID, big.NoContent = "private", "bobs", true
	s.Store.Record(big, nil)
	s.record("ada", "same", answer("small"))

	s.get(admin, runURL("bob", "same", "")).says("継 … and 770 kB more", ": 12345678901234567890")
	s.get(admin, runURL("bob", "bobs", "")).says("was not kept").lacks("継", "corpus case")
	s.getStatus(admin, runURL("", "same", ""), http.StatusConflict)
	for _, address := range []string{runURL("bob", "bobs", ""), "/dashboard/pages/run.html", "/dashboard/case?request=q1", "/dashboard/problems?after=q1"} {
		s.getStatus(ada, address, http.StatusNotFound)
	}
	if to := s.getStatus(ada, "/dashboard/", http.StatusFound).link("Found"); to != "/" {
		t.Errorf("/dashboard/ leads to %q", to)
	}
}
