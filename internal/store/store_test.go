package store

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store/pgtest"
)

var (
	running  *pgtest.Server
	postgres = sync.OnceValue(func() (err error) { running, err = pgtest.Start(); return err })
	admin    = Viewer{Admin: true}
)

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		running.Close()
	}
	os.Exit(code)
}

var databases = []string{"sqlite", "postgres"}

func newLocation(t testing.TB, database string) string {
	if database == "sqlite" {
		return filepath.Join(t.TempDir(), "a folder?#%", "継ぎ.db")
	}
	pgtest.Check(t, postgres())
	return running.Database(t)
}

// both runs a test on a new store of each kind.
func both(t *testing.T, test func(t *testing.T, location string)) {
	for _, database := range databases {
		t.Run(database, func(t *testing.T) { test(t, newLocation(t, database)) })
	}
}

func open(t testing.TB, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location, config.Retention{}, slog.New(slog.DiscardHandler))
	ok(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func count(t *testing.T, s *Store, from string) (n int) {
	t.Helper()
	ok(t, s.flush(t.Context()))
	ok(t, s.db.reader.QueryRow("SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func execute(t *testing.T, s *Store, query string) {
	t.Helper()
	_, err := s.db.writer.Exec(query)
	ok(t, err)
}

// An agent is a conversation that grows by a call and its result at each turn.
type agent struct {
	id    run.Identity
	req   llm.Request
	time  time.Time
	keep  bool
	draw  route.Draw
	turns int
}

func newAgent(caller, id string) *agent {
	return &agent{
		id:   run.Identity{Caller: caller, ID: id, Root: id, Role: run.Main, Named: true},
		time: time.Now(),
		req: llm.Request{
			Wire: "anthropic", Model: "auto", System: []llm.Block{llm.TextBlock("Be brief.")},
			Messages: []llm.Message{llm.Say(llm.User, "Start.")},
			Tools:    []llm.Tool{{Name: "read", Description: rawjson.Escape("Reads."), Schema: []byte(`{"type":"object"}`)}},
		},
	}
}

// turn records one request, and returns its id.
func (a *agent) turn(s *Store, result string) string {
	a.turns++
	call := llm.Block{Kind: llm.BlockCall, ID: fmt.Sprint("call_", a.turns), Name: "read", Arguments: []byte(`{"path":"a"}`)}
	reply := llm.Message{Role: llm.Assistant, Blocks: []llm.Block{call}}
	request := a.request()
	s.Record(request, &Checkpoint{Request: &a.req, Hashes: run.Prefixes(a.id.Caller, &a.req).Messages, Reply: reply, Keep: a.keep})
	a.req.Messages = append(a.req.Messages, reply, llm.Message{Blocks: []llm.Block{
		{Kind: llm.BlockResult, ID: call.ID, Content: []llm.Block{llm.TextBlock(result)}},
	}})
	return request.ID
}

func (a *agent) request() Request {
	return Request{
		ID: fmt.Sprintf("%x%s", time.Now().UnixMicro(), rand.Text()[:10]), Time: a.time, Run: a.id, Wire: "anthropic",
		Requested: "auto", Route: "*", Model: "qwen", Path: "native", Stop: "calls", Status: 200,
		FirstToken: 20 * time.Millisecond, Duration: time.Millisecond,
		Decision: route.Decision{
			State: route.State{Version: a.turns, Route: "*", Home: "qwen", Requests: a.turns, Draw: a.draw},
			Route: "*", Rank: "order", Result: route.Stayed,
			Ranked:   []route.Score{{Model: "qwen", Tokens: 100, Good: 1}, {Model: "sonnet", Total: 1, Tokens: 100, Good: 1}},
			Attempts: []route.AttemptRecord{{Model: "qwen", Usage: llm.Usage{Input: 100, Output: 10}, Cost: cost.Amount{USD: 0.25}}},
			Cost:     cost.Amount{USD: 0.25},
		},
	}
}

// stored is the conversation that the latest turn should have left: all but the last result.
func (a *agent) stored() []llm.Message { return a.req.Messages[:len(a.req.Messages)-1] }

func spelt(messages []llm.Message) string {
	var w rawjson.Writer
	for _, message := range messages {
		writeMessage(&w, message)
	}
	return string(w.B)
}

func wantExport(t *testing.T, s *Store, a *agent) {
	t.Helper()
	got, err := s.Export(t.Context(), Viewer{Caller: a.id.Caller}, a.id.ID)
	ok(t, err)
	if spelt(got.Messages) != spelt(a.stored()) {
		t.Errorf("messages:\n got %.900s\nwant %.900s", spelt(got.Messages), spelt(a.stored()))
	}
	if llm.PlainText(got.System) != llm.PlainText(a.req.System) || len(got.Tools) != len(a.req.Tools) {
		t.Errorf("got system %q and %d tools", llm.PlainText(got.System), len(got.Tools))
	}
}

// race runs n copies of work at once.
func race(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}
