package route

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"tsugi/internal/llm"
)

func twentyModels(rank, id string) string {
	text, names := "models:\n", make([]string, 20)
	for i := range names {
		names[i] = fmt.Sprint("m", i)
		fields := fmt.Sprintf("price: {input: %d, cache_read: 0.3, output: 15}", 1+i%5)
		if id != "" {
			fields = "id: " + id
		}
		text += fmt.Sprintf("  %s: {backend: %c, context: 400000, %s}\n", names[i], 'a'+i%4, fields)
	}
	return text + fmt.Sprintf("routes: [{models: [%s], rank: %s}]", strings.Join(names, ", "), rank)
}

// BenchmarkDecision is all of the router's work for one request of 200 messages among 20 models: from Plan to Finish.
func BenchmarkDecision(b *testing.B) {
	for _, c := range []struct{ name, rank, id string }{
		{"order", "order", ""}, {"cost", "cost", ""}, {"latency", "latency", ""}, {"balanced", "balanced", ""},
		{"replicas", "balanced", "one"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b, twentyModels(c.rank, c.id))
			body := &llm.Request{Tools: make([]llm.Tool, 20)}
			for range 200 {
				body.Messages = append(body.Messages, llm.Say(llm.User, strings.Repeat("some text ", 100)))
			}
			reqs := make([]Request, 100)
			for i := range reqs {
				reqs[i] = sharing(7, turn(fmt.Sprint(i), 199))
				reqs[i].Body, reqs[i].Sizes, reqs[i].Tokens = body, nil, body.EstimateTokens()
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				req := reqs[i%len(reqs)]
				req.Cache[199], req.Cache[200] = uint64(2*i+8), uint64(2*i+9) // its last two messages are new
				w.wait(time.Millisecond)
				plan, _ := w.Plan(req, w.now)
				plan.Next(w.now)
				plan.Report(Outcome{Usage: llm.Usage{Input: req.Tokens}, Elapsed: time.Second + time.Duration(i*7919%1000)}, w.now)
				plan.Next(w.now)
				plan.Finish(true)
			}
		})
	}
}

func TestMemoryIsBounded(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	w := newWorld(t, tariffs)
	start, sent := heap(), 0
	fill := func(runs int) int {
		for ; sent < runs; sent++ {
			req := loop(fmt.Sprintf("caller\x00%036d", sent), 40)
			for i := range req.Cache {
				req.Cache[i] = uint64(sent<<8 | i)
			}
			req.Turn.ID = fmt.Sprintf("%036d", sent)
			w.send(req)
		}
		return heap() - start
	}
	each, full := fill(1000)/1000, fill(100_000)
	t.Logf("an idle run holds %d bytes; a full router %d MB", each, full>>20)
	if each > 2000 || full > 80<<20 || w.Knows(fmt.Sprintf("caller\x00%036d", 0)) {
		t.Fatal("want at most 2 KB and 80 MB, with the oldest run forgotten")
	}
}
