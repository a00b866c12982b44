package replay

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tsugi/internal/config"
	"tsugi/internal/route"
)

func replayConfig(t *testing.T, name string) *config.Config {
	t.Helper()
	cfg, err := config.Load("testdata/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func replayed(t *testing.T, name string, trace *Trace, capacity int) (*Report, map[string]Result) {
	t.Helper()
	report, err := Run(replayConfig(t, name), trace, capacity)
	if err != nil {
		t.Fatal(err)
	}
	results := map[string]Result{}
	for _, result := range report.Results {
		results[result.Name] = result
	}
	return report, results
}

func TestReplayOfALog(t *testing.T) {
	const line = `{"time":"2026-01-01T00:00:%02dZ","msg":"request","run":"r","role":%q,"requested":"x","stop":%q,` +
		`"input_tokens":%d,"cache_read_tokens":null,"output_tokens":100,"duration_ms":900.5}` + "\r\n"
	log := "\ufefflistening\r\n\r\n" + `{"msg":"request","status":400}` + "\n" +
		fmt.Sprintf(line, 20, "main", "calls", 11000) +
		fmt.Sprintf(line, 10, "main", "calls", 10000) +
		fmt.Sprintf(line, 30, "side", "end", 12000) +
		fmt.Sprintf(line, 40, "main", "end", 2000) // compacted
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, log)
	w.Close()
	for _, text := range []string{log, zipped.String()} {
		trace, err := ReadTrace("log", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		report, results := replayed(t, "two", trace, 0)
		if report.Requests != 4 || report.Runs != 1 || report.Skipped != 2 {
			t.Errorf("got %+v", report)
		}
		const output = 4 * 100 * 10
		for _, c := range []struct{ got, want float64 }{
			{results["list-price"].Cost.USD, 35000*2 + output},
			{results["cost"].Cost.USD, 10000*3 + 10000*0.3 + 1000*3 + 12000*2 + 2000*3 + output},
			{*report.BoundUSD, 10000*3 + 10000*0.3 + 1000*3 + 12000*2 + 2000*2 + output},
		} {
			if math.Abs(c.got*1e6-c.want) > 1e-6 {
				t.Errorf("a cost is %f millionths, want %f", c.got*1e6, c.want)
			}
		}
		if got := results["round-robin"].Switches; got != 1 {
			t.Errorf("round-robin made %d switches", got)
		}
	}
}

func TestALoggedRescueIsOneRequest(t *testing.T) {
	trace, err := ReadTrace("t", strings.NewReader(`{"input_tokens":0,"status":502}
		{"input_tokens":2000,"output_tokens":20,"status":200,"attempts":["a: down: 503","q:7b: empty: no text","c: ok"]}`))
	if err != nil || trace.Skipped != 1 || trace.requests[0].input != 1000 || trace.requests[0].output != 10 {
		t.Errorf("got %+v, %v", trace, err)
	}
}

func TestReadTraceNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "t has no requests",
		"a,b\n1,2\n":                         "t has no requests",
		"{\"input_length\":1}\n{\"input_len": "t:2: the JSON is cut short",
		`{"input_length":"many"}`:            `t:1: "input_length" must be a whole number, not a string`,
		`{"input_length":5,"block_size":-1}`: "t:1: a count of tokens is negative",
		`{"hash_ids":[1]}`:                   `t:1: "input_length" is missing`,
		`[{"input_length":5}]`:               "t:1: this is a JSON list",
		"{\"input_length\":1,\"timestamp\":5}\n{\"input_length\":1}": `t:2: "timestamp" is missing`,
		"{\"input_length\":1,\"timestamp\":0}\n{\"input_length\":1}": `t:2: "timestamp" is missing`,
		"{\"input_length\":1}\n\"input_length\":1}":                  "t:2: ",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00":                       "t starts as gzip does",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00":                   "t:1: the file is damaged or cut short",
	} {
		if _, err := ReadTrace("t", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestReplayLeavesOutWhatNoModelCanTake(t *testing.T) {
	cfg := replayConfig(t, "single")
	cfg.Models["s"].Context = 1000
	small, large := `{"input_length":10}`+"\n", `{"input_length":5000}`+"\n"
	trace, _ := ReadTrace("t", strings.NewReader(small+large))
	if report, err := Run(cfg, trace, 0); err != nil || report.Requests != 1 || report.Refused != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
	trace, _ = ReadTrace("t", strings.NewReader(large))
	if _, err := Run(cfg, trace, 0); err == nil || !strings.Contains(err.Error(), "window of 1000") {
		t.Errorf("got %v", err)
	}
}

func TestSimulatedBackendsQueueAndEvict(t *testing.T) {
	cfg := replayConfig(t, "single")
	cfg.Backends["s"].Concurrency = 1
	trace, _ := ReadTrace("t", strings.NewReader(`{"input_length":1024,"hash_ids":[1,2]}
		{"input_length":512,"hash_ids":[3]}
		{"input_length":1024,"hash_ids":[1,2]}`))
	sim := newSimulator(cfg, 1024)
	var last route.Outcome
	for i := range trace.requests {
		r := &trace.requests[i]
		last, _ = sim.call(new(provider).guess(cfg.Models["s"], r.input, r.output), r)
	}
	if last.Usage.CacheRead != 512 || last.Elapsed != 3*overhead+2048*timeToReadToken {
		t.Errorf("got %+v", last)
	}
}

// On a run short enough to try every choice of models, the bound is the cheapest of them.
func TestClairvoyantIsTheCheapestPlan(t *testing.T) {
	cfg := replayConfig(t, "four")
	rapid.Check(t, func(t *rapid.T) {
		trace, at, input := new(Trace), time.Time{}, 0
		for range 4 {
			at = at.Add(time.Duration(rapid.SampledFrom([]int{1, 1, 7, 30, 90}).Draw(t, "minutes")) * time.Minute)
			input += rapid.IntRange(1, 50000).Draw(t, "growth")
			trace.requests = append(trace.requests, request{
				at: at, input: input, output: rapid.IntRange(0, 9000).Draw(t, "output"), history: &history{attempts: make([]attempt, 1)},
			})
		}
		trace.link()
		jobs, cheapest := new(Report).admit(cfg, trace), math.Inf(1)
		for choice := range 4 * 4 * 4 * 4 {
			sim, cost := newSimulator(cfg, 0), 0.0
			for i, j := range jobs {
				_, amount := sim.call(j.steps(j.models[choice>>(2*i)&3])[0], j.request)
				cost += amount.USD
			}
			cheapest = min(cheapest, cost)
		}
		if bound := clairvoyant(jobs).USD; math.Abs(bound-cheapest) > 1e-9 {
			t.Fatalf("the bound is %f, and the cheapest plan %f", bound, cheapest)
		}
	})
}

// The public traces are not shipped. TSUGI_TRACES names a folder that has them.
func TestPublicTraces(t *testing.T) {
	folder := os.Getenv("TSUGI_TRACES")
	if folder == "" {
		t.Skip("set TSUGI_TRACES to replay the public traces")
	}
	for _, c := range []struct {
		name             string
		forever, fiveMin float64            // the hit rates of one infinite cache, worked out apart from this code
		overBound        map[string]float64 // by config
		capacities       []int              // of each of four servers; one alone would thrash
	}{
		{"claude-code", 0.9561, 0.9075, map[string]float64{"two": 1.03, "four": 1.11}, []int{100_000, 400_000}},
		{"mooncake-conversation", 0.3736, 0.2934, map[string]float64{"two": 1.095, "four": 1.08}, []int{1_000_000}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(folder + "/" + c.name + ".jsonl.gz")
			if err != nil {
				t.Fatal(err)
			}
			trace, err := ReadTrace(c.name, bytes.NewReader(data))
			if err != nil {
				t.Fatal(err)
			}
			hitRate := func(ttl time.Duration, capacity int) float64 {
				cache, hits, all := newPromptCache(ttl, capacity), 0, 0
				for i := range trace.requests {
					hits, all = hits+cache.use(&trace.requests[i]), all+trace.requests[i].input
				}
				return float64(hits) / float64(all)
			}
			if a, b := hitRate(0, 0), hitRate(5*time.Minute, 0); math.Abs(a-c.forever) > 1e-4 || math.Abs(b-c.fiveMin) > 1e-4 {
				t.Errorf("one infinite cache has hit rates of %.4f and %.4f", a, b)
			}
			for name, limit := range c.overBound {
				report, results := replayed(t, name, trace, 0)
				cost := results["cost"].Cost.USD
				if balanced := results["balanced"].Cost.USD; balanced > 1.06*cost { // the models are equally fast
					t.Errorf("%s: balanced costs $%.2f, against $%.2f", name, balanced, cost)
				}
				for _, other := range report.Results {
					if other.Baseline && cost > other.Cost.USD || other.Cost.USD < *report.BoundUSD || cost > limit**report.BoundUSD {
						t.Errorf("%s: cost $%.2f, %s $%.2f, bound $%.2f", name, cost, other.Name, other.Cost.USD, *report.BoundUSD)
					}
				}
			}
			for _, capacity := range c.capacities {
				report, results := replayed(t, "replicas", trace, capacity)
				joint := hitRate(0, 4*capacity)
				for _, rank := range []string{"cost", "latency", "balanced"} {
					for server, requests := range results[rank].Requests {
						if results[rank].HitRate < 0.9*joint || float64(requests) > 1.5*float64(report.Requests)/4 {
							t.Errorf("%s: hit rate %.4f of %.4f; %s took %d", rank, results[rank].HitRate, joint, server, requests)
						}
					}
				}
			}
		})
	}
}
