package status

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/progress"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

func parse(t *testing.T, routes string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("tsugi.yaml", []byte(`
backends: {a: {url: "http://127.0.0.1:1", wire: chat}, b: {url: "http://127.0.0.1:2", wire: chat}}
models:
  qwen: {backend: a, id: q}
  twin: {backend: b, id: q}
  sonnet: {backend: b, price: {input: 3, output: 15}}
routes: [{name: main, `+routes+`}]`))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

const inOrder = "models: [qwen, twin, sonnet]"

// record makes a request of attempts such as "qwen:empty" and "sonnet". One such as "-qwen:too_long" was ruled out.
func record(attempts string) *store.Request {
	r := &store.Request{ID: "req", Time: time.Now(), Run: run.Identity{Role: run.Main}}
	r.Decision = route.Decision{Route: "main", Ranked: []route.Score{{Model: "qwen"}}}
	for word := range strings.FieldsSeq(attempts) {
		model, kind, _ := strings.Cut(word, ":")
		fault := &llm.Fault{Kind: llm.FaultKind(kind), Message: private.Quote("it was " + kind)}
		if name, out := strings.CutPrefix(model, "-"); out {
			r.Decision.RuledOut = append(r.Decision.RuledOut, route.RuledOut{Model: name, Kind: fault.Kind, Reason: fault.Message})
			continue
		}
		attempt := route.AttemptRecord{Model: model, Fault: fault}
		if r.Model, r.Error = model, fault.Message; kind == "" {
			attempt.Fault, r.Error = nil, private.Text{}
			attempt.Cost = map[string]cost.Amount{"sonnet": {USD: 0.25}, "unpriced": {Unknown: true}}[model]
		}
		r.Decision.Attempts = append(r.Decision.Attempts, attempt)
	}
	return r
}

func records(requests ...string) (all []*store.Request) {
	for _, attempts := range requests {
		all = append(all, record(attempts))
	}
	return all
}

func with(all []*store.Request, changeLast func(*store.Request)) []*store.Request {
	changeLast(all[len(all)-1])
	return all
}

func side(r *store.Request) { r.Run.Role = run.Side }
func work(r *store.Request) { r.Decision.State.Tools = true }

func TestTheLineNamesTheModelThatIsWorking(t *testing.T) {
	for _, test := range []struct {
		routes   string
		requests []*store.Request
		now      []store.Activity
		want     string
	}{
		{inOrder, records("qwen"), nil, "qwen"},
		{inOrder, records("qwen:down sonnet", "sonnet", "sonnet"), nil, "sonnet (paid) in place of qwen, which failed"},
		{inOrder, records("qwen:down sonnet", "qwen"), nil, "qwen"},
		{inOrder, records("-qwen:too_long sonnet"), nil, "sonnet (paid) in place of qwen, whose window is too small"},
		{inOrder, records("sonnet"), nil, "sonnet (paid) in place of qwen"},
		{inOrder, records("twin"), nil, "twin"},
		{inOrder + ", rank: latency", records("sonnet"), nil, "sonnet (paid)"},
		{inOrder, records("unpriced"), nil, "unpriced (paid) in place of qwen"},
		{inOrder, with(records("qwen", "sonnet"), side), nil, "qwen"},
		{inOrder, records("qwen", "qwen:left"), nil, "qwen"},
		{inOrder, records("qwen", "qwen:down", "qwen:down"), nil, "qwen, which is failing|the last request failed"},
		{inOrder, records("qwen:down"), nil, "no reply yet|the last request failed"},
		{inOrder, with(records("sonnet"), func(r *store.Request) { r.Decision.Trial, r.Decision.State.Trial = true, "sonnet" }), nil, "sonnet (paid)"},
		{inOrder, with(records("sonnet"), func(r *store.Request) { r.Decision.State.Escalations.Model = "sonnet" }), nil, "sonnet (paid), which took over a stuck turn"},
		{inOrder, with(records("qwen", ""), func(r *store.Request) { r.Decision.Progress = progress.Stop }), nil, "qwen|stuck: it repeats itself"},
		{inOrder, records("qwen"), []store.Activity{{Role: run.Main, Model: "sonnet", Paid: true, Failed: "qwen"}}, "sonnet (paid) in place of qwen, which failed|starting"},
		{inOrder, records("qwen"), []store.Activity{{Role: run.Subagent, Model: "sonnet", Paid: true}, {}}, "qwen|sonnet (paid), for a subagent, is starting +1 more"},
	} {
		slices.Reverse(test.requests)
		s := Status{Time: time.Now(), Run: new(Run), Now: test.now, Failing: failing(test.requests, time.Now())}
		s.Run.describe(parse(t, test.routes), test.requests)
		if got, _, _ := strings.Cut(strings.Join(s.Line(), "|"), "|run $"); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAModelIsFailingUntilItAnswersOrIsLongUnused(t *testing.T) {
	latest := records("qwen", "sonnet:down twin:empty", "qwen:down sonnet:down")
	if got := failing(latest, time.Now()); len(got) != 2 || got[0].Model != "sonnet" || got[0].Failures != 2 || got[1].Model != "twin" {
		t.Errorf("got %+v", got)
	}
	if got := failing(latest, time.Now().Add(2*failingFor)); len(got) != 0 {
		t.Errorf("later, got %+v", got)
	}
}

func TestTheSummaryTellsOfPaidModelsAndOfAFirstThatMostlyFailed(t *testing.T) {
	for _, test := range []struct {
		requests []*store.Request
		want     []string // a part of each line
	}{
		{nil, []string{"made no request"}},
		{records("qwen", "qwen"), []string{"$0.00 for 2 requests. Replies: qwen 2."}},
		{records("qwen", "qwen:left", "qwen:left"), []string{"Replies: qwen 1."}},
		{records("qwen", "qwen:empty sonnet", "qwen"), []string{"Replies: qwen 2, sonnet 1.", "A paid model was used: sonnet, for $0.25."}},
		{records("qwen:down sonnet", "sonnet", "sonnet"), []string{
			"$0.75 for 3 requests", "sonnet, for $0.75", "qwen, the first model, answered 0 of 3 requests, and failed 1 of 1 call. Last: it was down",
			"server is running, with `tsugi doctor --upstream U`",
		}},
		{records("qwen:broken qwen:broken"), []string{"1 failed", "The last error that the agent got: it was broken", "failed 2 of 2 calls", "`tsugi runs case req --config C`"}},
		{append(with(records("qwen:down sonnet"), side), record("sonnet")), []string{"2 requests", "paid", "answered 0 of 1 request", "server is running"}},
		{append(with(records("qwen:empty sonnet"), work), record("qwen:broken sonnet")), []string{"2 requests", "paid", "Last: it was empty", "runs case"}},
		{records("-qwen:too_long unpriced"), []string{"unknown for 1 request", "unpriced, at an unknown cost", "It was ruled out: it was too_long", "larger window"}},
	} {
		launches, cfg := NewLaunches(), parse(t, inOrder)
		launches.Count(cfg, "another", record("sonnet"))
		for _, r := range test.requests {
			launches.Count(cfg, "this", r)
		}
		got := launches.Summary("", "this").Lines(Flags{Store: " --config C", Models: " --upstream U"})
		if !slices.EqualFunc(got, test.want, strings.Contains) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestNoAmountReadsAsNothing(t *testing.T) {
	for amount, want := range map[cost.Amount]string{
		{}: "$0.00", {USD: 0.00001}: "<$0.0001", {USD: 0.004}: "$0.0040", {USD: 12.345678}: "$12.35",
		{Unknown: true}: "unknown", {USD: 1, Unknown: true}: "$1.00 + unknown",
	} {
		if got := Dollars(amount); got != want {
			t.Errorf("%+v: got %q, want %q", amount, got, want)
		}
	}
}
