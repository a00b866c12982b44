package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

var (
	rules  = []*config.Effect{{Tools: config.Globs{"deploy"}}, {Tools: config.Globs{"charge"}, KeyArgument: "key"}}
	deploy = []llm.Call{{ID: "call_0", Name: "deploy", Arguments: []byte(`{"to":"prod"}`)}}
)

var tools = []llm.Tool{{Name: "charge", Schema: []byte(`{"properties":{"key":{}}}`)}}

func stepOf(id run.Identity, messages ...llm.Message) effect.Request {
	return effect.Request{Rules: rules, Run: id, Body: &llm.Request{Messages: messages, Tools: tools}}
}

func release(t testing.TB, s *Store, id run.Identity) effect.Release {
	t.Helper()
	got, err := s.ReleaseEffects(t.Context(), stepOf(id), deploy, nil)
	if err != nil {
		t.Error(err)
	}
	return got
}

func succeeded(call llm.Call) llm.Message {
	return llm.Message{Blocks: []llm.Block{{Kind: llm.BlockResult, ID: call.ID, Content: []llm.Block{llm.TextBlock("receipt 7")}}}}
}

func TestReplicasRaceForAnEffect(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, id := []*Store{open(t, location), open(t, location)}, newAgent("", "r").id
		var released atomic.Int32
		keys := make([]string, 16)
		race(len(keys), func(i int) {
			released.Add(int32(len(release(t, replicas[i%2], id).Calls)))
			got, err := replicas[i%2].ReleaseEffects(t.Context(), stepOf(id), []llm.Call{{Name: "charge", Arguments: []byte(`{}`)}}, nil)
			if err != nil {
				t.Error(err)
				return
			}
			keys[i] = string(got.Calls[0].Arguments)
		})
		if keys = slices.Compact(keys); released.Load() != 1 || len(keys) != 1 || !strings.Contains(keys[0], `"key"`) {
			t.Errorf("a keyless effect went out %d times, and a keyed one as %v", released.Load(), keys)
		}
	})
}

func TestLedgerOutlivesARestart(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, id := open(t, location), newAgent("ann", "r").id
		id.Turn = "1"
		ok(t, s.RecordResults(t.Context(), stepOf(id, succeeded(release(t, s, id).Calls[0]))))
		ok(t, s.Close())
		s = open(t, location)
		if got := release(t, s, id); len(got.Withheld) != 1 || !strings.Contains(got.Withheld[0].Told, "receipt 7") {
			t.Errorf("after its success: %+v", got)
		}
		if got := release(t, s, newAgent("bob", "r").id); got.Withheld != nil {
			t.Error("another caller's run shares the ledger")
		}
		next := id
		next.Turn = "2"
		ok(t, s.RecordResults(t.Context(), stepOf(next)))
		if late, now := release(t, s, id), release(t, s, next); late.Calls != nil || now.Calls == nil {
			t.Errorf("a late retry got %+v, and the next turn %+v", late, now)
		}
	})
}

func TestAnAnswerCountsThoughItsClientHungUp(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, id := open(t, location), newAgent("", "r").id
		history := []llm.Message{succeeded(release(t, s, id).Calls[0])}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		ok(t, s.RecordAnswer(gone, stepOf(id, history...), "Done.", false))
		next := stepOf(id, append(history, llm.Say(llm.Assistant, "Done."), llm.Say(llm.User, "Again."))...)
		if got, err := s.ReleaseEffects(t.Context(), next, deploy, nil); got.Calls == nil {
			t.Errorf("the next turn got %+v, %v", got, err)
		}
	})
}

func TestPrivateEffectsKeepNoContent(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		step := stepOf(a.id)
		step.Private = true
		got, err := s.ReleaseEffects(t.Context(), step, deploy, nil)
		ok(t, err)
		step.Body.Messages = []llm.Message{succeeded(got.Calls[0])}
		ok(t, s.RecordResults(t.Context(), step))
		s.Record(a.request(), nil)
		r, err := s.Run(t.Context(), admin, "r")
		if ok(t, err); len(r.Effects) != 1 || r.Effects[0].State != effect.Succeeded || r.Effects[0].Content != (effect.Content{}) {
			t.Errorf("got %+v", r.Effects[0])
		}
	})
}

func TestBudgetHoldsAcrossReplicas(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, ctx := []*Store{open(t, location), open(t, location)}, t.Context()
		accounts := []Account{{Name: "month", Limit: 100}, {Name: "day", Limit: 1}}
		wantSpent := func(s *Store, want float64) {
			t.Helper()
			balances, err := s.Balances(ctx, accounts)
			ok(t, err)
			for _, b := range balances {
				if fmt.Sprintf("%.2f", b.Spent+b.Reserved) != fmt.Sprintf("%.2f", want) {
					t.Errorf("got %+v, want %v in all", b, want)
				}
			}
		}
		held := make([]*Reservation, 30)
		race(len(held), func(i int) {
			var err error
			if held[i], err = replicas[i%2].Reserve(ctx, accounts, 0.1); err != nil && !errors.Is(err, ErrOverBudget) {
				t.Error(err)
			}
		})
		wantSpent(replicas[0], 1)
		if _, err := replicas[0].Reserve(ctx, accounts, 0); err != nil {
			t.Errorf("a free model was refused: %v", err)
		}
		for i, reservation := range held {
			replicas[i%2].Settle(reservation, 0.05)
			replicas[i%2].Settle(reservation, 0.05)
		}
		ok(t, replicas[1].Close())
		wantSpent(replicas[0], 0.5)

		slow, err := replicas[0].Reserve(ctx, accounts, 0.5)
		ok(t, err)
		execute(t, replicas[0], `UPDATE reservations SET expires = 1`) // as if its replica had died
		wantSpent(replicas[0], 1)
		replicas[0].Settle(slow, 0.25)
		wantSpent(replicas[0], 0.75)
	})
}

func TestIdempotencyKeys(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, ctx, body := []*Store{open(t, location), open(t, location)}, t.Context(), run.Hash{1}
		var owners atomic.Int32
		var owner *Store
		race(16, func(i int) {
			if _, err := replicas[i%2].BeginReply(ctx, "ann", "k", body); err == nil && owners.Add(1) == 1 {
				owner = replicas[i%2]
			} else if !errors.Is(err, ErrInFlight) {
				t.Errorf("owner %d: %v", owners.Load(), err)
			}
		})
		s := replicas[0]
		want := func(caller, key string, body run.Hash, reply string, fault error) {
			t.Helper()
			if saved, err := s.BeginReply(ctx, caller, key, body); string(saved) != reply || !errors.Is(err, fault) {
				t.Errorf("got %q, %v; want %q, %v", saved, err, reply, fault)
			}
		}
		want("ann", "k", run.Hash{2}, "", ErrOtherBody)
		ok(t, owner.SaveReply(ctx, "ann", "k", []byte("reply"), time.Hour))
		owner.AbandonReply(ctx, "ann", "k")
		want("ann", "k", body, "reply", nil)
		want("ann", "k", run.Hash{2}, "", ErrOtherBody)
		want("bob", "k", body, "", nil)
		s.AbandonReply(ctx, "bob", "k")
		want("bob", "k", run.Hash{2}, "", nil)

		execute(t, s, `UPDATE replies SET expires = 1`)
		for row, value := range s.leases.Range {
			held := value.(lease)
			held.since = time.Time{}
			s.leases.Store(row, held)
			t.Cleanup(func() { s.leases.Delete(row) })
		}
		ok(t, s.renew(ctx))
		want("bob", "k", run.Hash{2}, "", ErrInFlight)
		want("ann", "k", run.Hash{2}, "", nil)
	})
}

func TestADroppedReplyIsTakenOnce(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		ok(t, s.SaveReply(t.Context(), "", "k", []byte("reply"), time.Minute))
		ok(t, s.SaveReply(t.Context(), "", "old", []byte("reply"), -time.Second))
		var taken atomic.Int32
		race(8, func(i int) {
			saved, _ := s.TakeReply(t.Context(), "", []string{"k", "old"}[i%2])
			taken.Add(int32(len(saved)))
		})
		if taken.Load() != int32(len("reply")) {
			t.Errorf("%d bytes were taken", taken.Load())
		}
	})
}
