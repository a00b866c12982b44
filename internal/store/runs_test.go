package store

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/rawjson"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

func TestRunsOutliveARestart(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("ann", "r")
		if state, err := s.State(t.Context(), a.id); state != nil || err != nil {
			t.Fatalf("a new run has state %v, %v", state, err)
		}
		a.turn(s, "one")
		if r, err := s.Run(t.Context(), admin, "r"); err != nil || r.CacheRead != nil {
			t.Fatalf("an unreported cached count must be null: %+v, %v", r, err)
		}
		a.turns++
		second := a.request()
		second.Time = second.Time.UTC().Round(0)
		second.Run.Root, second.Run.Named = "", false
		attempt := &second.Decision.Attempts[0]
		attempt.Model, attempt.Usage.CacheRead, attempt.Usage.CacheKnown = "sonnet", 80, true
		second.Model, second.Decision.Result, second.Decision.State.Recoveries = "sonnet", route.Rescued, 1
		second.Repair = NewRepair("<call>", []llm.Call{{Name: "read", Arguments: []byte(`{}`)}})
		s.Record(second, nil)
		if state, _ := s.State(t.Context(), a.id); state == nil || *state != second.Decision.State {
			t.Errorf("queued state: %+v", state)
		}
		ok(t, s.Close())

		s = open(t, location)
		if state, _ := s.State(t.Context(), a.id); state == nil || *state != second.Decision.State {
			t.Errorf("stored state: %+v", state)
		}
		r, err := s.Run(t.Context(), Viewer{Caller: "ann"}, "r")
		ok(t, err)
		got := fmt.Sprint(r.Model, r.Count, r.Input, *r.CacheRead, r.Output, r.Cost.USD, r.Switches, r.Recoveries, len(r.Requests))
		if want := fmt.Sprint("qwen", 2, 200, 80, 20, 0.5, 0, 1, 2); got != want {
			t.Errorf("totals %s, want %s", got, want)
		}
		if request, err := s.Request(t.Context(), admin, second.ID); err != nil || !reflect.DeepEqual(*request, second) {
			t.Errorf("request:\n got %+v, %v\nwant %+v", request, err, second)
		}
		wantExport(t, s, a)
		if count(t, s, `totals WHERE model = 'qwen' AND runs = 1 AND known_input_tokens = 0
			OR model = 'sonnet' AND runs = 0 AND recoveries = 1 AND known_input_tokens = 100`) != 2 {
			t.Error("the totals by model are wrong")
		}
	})
}

func TestCallersSeeOnlyTheirOwn(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ann, ctx := open(t, location), newAgent("ann", "r"), t.Context()
		ann.keep = true
		id, bob := ann.turn(s, "secret"), Viewer{Caller: "bob"}
		_, runErr := s.Run(ctx, bob, "r")
		_, requestErr := s.Request(ctx, bob, id)
		_, exportErr := s.Export(ctx, bob, "r")
		_, conversationErr := s.Conversation(ctx, "bob", id)
		for i, err := range []error{runErr, requestErr, exportErr, conversationErr, s.Delete(ctx, bob, "r")} {
			if !errors.Is(err, ErrNotFound) {
				t.Errorf("look %d: %v", i, err)
			}
		}
		newAgent("bob", "r").turn(s, "other")
		own, _ := s.Runs(ctx, bob, 0)
		all, _ := s.Runs(ctx, admin, 0)
		if len(own) != 1 || own[0].Caller != "bob" || len(all) != 2 {
			t.Errorf("bob sees %v, an admin %v", own, all)
		}
		if _, err := s.Run(ctx, admin, "r"); !errors.Is(err, ErrAmbiguous) {
			t.Errorf("one id, two callers: %v", err)
		}
	})
}

func TestAnyNameCanBeStored(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		for _, name := range []string{"a\x00b", "a\xffb", "a\xfeb", "'; --", "継ぎ", strings.Repeat("継", 9000)} {
			a := newAgent(name, name)
			request := a.request()
			request.Model, request.Error = name, private.Quote(name)
			s.Record(request, nil)
			a.turn(s, "")
			wantExport(t, s, a)
		}
	})
}

func TestMessagesAreStoredOnce(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, a := []*Store{open(t, location), open(t, location)}, newAgent("", "r")
		for i := range 10 {
			a.turn(replicas[i%2], "result")
			wantExport(t, replicas[i%2], a)
			a.req.System = []llm.Block{llm.TextBlock(fmt.Sprint("It is ", i, " o'clock."))}
		}
		newAgent("", "other").turn(replicas[0], "")
		if messages, tools := count(t, replicas[0], "messages"), count(t, replicas[0], "toolsets"); messages != 19+1+2 || tools != 1 {
			t.Errorf("%d messages and %d sets of tools", messages, tools)
		}
		a.req.Messages = append(a.req.Messages[:3:3], llm.Say(llm.User, "A branch."))
		a.turn(replicas[0], "")
		wantExport(t, replicas[0], a)
	})
}

func TestEveryPartOfARequestComesBack(t *testing.T) {
	source, _ := rawjson.Parse([]byte(`{"type":"web_search"}`))
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		text := rawjson.String(`half an emoji \ud83d, \u0000 and ` + "\xff")
		blocks := []llm.Block{
			{Text: text},
			{Kind: llm.BlockPDF, Media: &llm.Media{Type: "application/pdf", Name: "a.pdf", Data: []byte("QQ==")}},
			{Kind: llm.BlockReasoning, ID: "rs", Text: []byte("hm"), Signature: []byte("sig")},
			{Kind: llm.BlockCall, ID: "c", Name: "read", Arguments: []byte(`{"n": 12345678901234567890}`)},
			{Kind: llm.BlockResult, ID: "c", IsError: true, Content: []llm.Block{
				{Kind: llm.BlockImage, Media: &llm.Media{URL: []byte("u")}},
			}},
		}
		a.req.Messages = []llm.Message{
			llm.Say(llm.System, "Lead."), {Blocks: blocks}, {Blocks: []llm.Block{{Kind: llm.BlockOpaque, Source: source}}},
		}
		a.req.Tools = append(a.req.Tools, llm.Tool{Name: "web", Form: llm.Hosted, Source: source})
		a.turn(s, "")
		want := string(text)
		clear(text) // the body goes back to its pool
		got, err := s.Export(t.Context(), admin, "r")
		ok(t, err)
		blocks[0].Text = []byte(want)
		if !reflect.DeepEqual(got.Messages[:2], a.req.Messages[:2]) || !reflect.DeepEqual(got.Tools[0], a.req.Tools[0]) {
			t.Errorf("got %+v", got)
		}
		if !got.Messages[2].Blocks[0].Source.Get("type").Is("web_search") || !got.Tools[1].Source.Get("type").Is("web_search") {
			t.Error("what tsugi does not know was lost")
		}
	})
}

func TestConversation(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		if _, err := s.Conversation(t.Context(), "", a.turn(s, "")); !errors.Is(err, ErrNotFound) {
			t.Errorf("a reply that was not to be kept: %v", err)
		}
		a.keep, a.req.Messages = true, append([]llm.Message{llm.Say(llm.System, "First.")}, a.req.Messages...)
		id := a.turn(s, "")
		want := spelt(a.stored())
		a.req.Messages[0] = llm.Say(llm.System, "Second.")
		a.turn(s, "")
		got, err := s.Conversation(t.Context(), "", id)
		if ok(t, err); got.Run != "r" || spelt(got.Messages) != want {
			t.Errorf("got %s of run %s\nwant %s", spelt(got.Messages), got.Run, want)
		}
	})
}

func TestDelete(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, other, a, child := open(t, location), open(t, location), newAgent("", "r"), newAgent("", "child")
		child.id.Parent = "r"
		child.turn(s, "")
		a.turn(s, "a secret")
		a.turn(s, "")
		release(t, s, a.id)
		ok(t, s.flush(t.Context()))
		ok(t, other.Delete(t.Context(), admin, "r"))
		for _, table := range []string{"runs", "requests", "messages", "toolsets", "effects", "ledgers"} {
			if n := count(t, s, table); n != 0 {
				t.Errorf("%d rows are left in %s", n, table)
			}
		}
		for _, path := range []string{location, location + "-wal"} {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), "a secret") {
				t.Errorf("%s still holds the text", path)
			}
		}
		a.turn(s, "") // this process learns only now that the messages are gone
		if _, err := s.Export(t.Context(), admin, "r"); !errors.Is(err, ErrNoCheckpoint) {
			t.Errorf("half a conversation was exported: %v", err)
		}
		a.turn(s, "")
		wantExport(t, s, a)
	})
}

func TestARunStartsAgainAfterAnotherProcessDeletedIt(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, other := open(t, location), open(t, location)
		for _, task := range []string{"Start.", "Start.", "Something else."} {
			a := newAgent("", "r")
			a.req.Messages[0] = llm.Say(llm.User, task)
			a.turn(s, "")
			wantExport(t, s, a)
			ok(t, other.Delete(t.Context(), admin, "r"))
		}
	})
}

// prose returns text that does not compress.
func prose(size int) string {
	random, text := rand.New(rand.NewPCG(uint64(size), 1)), make([]byte, size)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

// If this fails, the dictionary has been changed, and users' records can no longer be read.
func TestReleasedRecordIsRead(t *testing.T) {
	packed, _ := hex.DecodeString("78bba0a3ed0e432e4612956a012bbe0525")
	var u unpacker
	if r, err := u.request(packed); err != nil || r.ID != "a" {
		t.Errorf("it is read as %+v, %v", r, err)
	}
	_, err := u.request(packed[:len(packed)-1])
	wantMessage(t, err, "cannot be read")
}

// BenchmarkRecord includes the writer's work. A turn continues a 200 KB conversation; a chat is a run of its own.
func BenchmarkRecord(b *testing.B) {
	for _, workload := range []string{"chat", "turn"} {
		b.Run(workload, func(b *testing.B) {
			s, a := open(b, filepath.Join(b.TempDir(), "tsugi.db")), newAgent("", "r")
			for i := 0; i < 100 && workload == "turn"; i++ {
				a.turn(s, prose(2000))
			}
			a.turns++
			checkpoint := &Checkpoint{Request: &a.req, Hashes: run.Prefixes("", &a.req).Messages}
			checkpoint.Reply = llm.Say(llm.Assistant, "Yes.")
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if workload == "chat" {
					a.id.ID = fmt.Sprintf("%x", rand.Uint64())
				}
				copy(checkpoint.Hashes[len(checkpoint.Hashes)-1][:], fmt.Sprint(rand.Uint64()))
				if s.Record(a.request(), checkpoint); i%100 == 99 {
					ok(b, s.flush(b.Context()))
				}
			}
		})
	}
}
