package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// spoken returns messages of the user's and the assistant's in turn.
func spoken(texts ...string) (messages []llm.Message) {
	for i, text := range texts {
		messages = append(messages, llm.Say([]llm.Role{llm.User, llm.Assistant}[i%2], text))
	}
	return messages
}

// follow places an unnamed request.
func follow(t *testing.T, s *Store, messages ...llm.Message) effect.Request {
	t.Helper()
	req := stepOf(run.Identity{}, messages...)
	prefix := run.Prefixes("", req.Body)
	req.Run = run.Identify("", func(string) string { return "" }, req.Body, prefix)
	at, err := s.Follow(t.Context(), req, run.HistoryOf("", req.Body, prefix), nil)
	if err != nil {
		t.Error(err)
	}
	req.Run = req.Run.At(at)
	return req
}

// deployed returns a history with the deploy that the ledger must release for it, and its result.
func deployed(t *testing.T, s *Store, messages []llm.Message) []llm.Message {
	t.Helper()
	got, err := s.ReleaseEffects(t.Context(), follow(t, s, messages...), deploy, nil)
	if ok(t, err); got.Calls == nil {
		t.Fatalf("withheld: %+v", got.Withheld)
	}
	call := llm.ReplyMessage([]llm.Event{{Kind: llm.EventEnd, End: &llm.End{Calls: got.Calls}}})
	messages = append(slices.Clip(messages), call, succeeded(got.Calls[0]))
	ok(t, s.RecordResults(t.Context(), follow(t, s, messages...)))
	return messages
}

func wantWithheld(t *testing.T, s *Store, messages ...llm.Message) {
	t.Helper()
	if got, err := s.ReleaseEffects(t.Context(), follow(t, s, messages...), deploy, nil); got.Withheld == nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReplicasRaceForAPath(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, runs := []*Store{open(t, location), open(t, location)}, make([]string, 24)
		race(len(runs), func(i int) {
			runs[i] = follow(t, replicas[i%2], spoken("Example.", "Like so.", fmt.Sprint("Task ", i/2))...).Run.ID
		})
		opening := follow(t, replicas[0], spoken("Example.")...).Run.ID
		pairs := len(slices.Compact(slices.Clone(runs)))
		if slices.Sort(runs); pairs != 12 || len(slices.Compact(runs)) != 12 || !slices.Contains(runs, opening) {
			t.Errorf("want a run for each pair, and %s among them; got %q", opening, runs)
		}
	})
}

func TestEffectsOfFormat1FollowTheirConversations(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		first, second := spoken("Example.", "Like so.", "Deploy."), spoken("Example.", "Like so.", "Ship.")
		old := follow(t, s, first[0])
		old.Run.Named = true // which keeps steps out of the ledger
		got, err := s.ReleaseEffects(t.Context(), old, deploy, nil)
		ok(t, err)
		second = append(second, llm.ReplyMessage([]llm.Event{{Kind: llm.EventEnd, End: &llm.End{Calls: got.Calls}}}), succeeded(got.Calls[0]))
		ok(t, s.RecordResults(t.Context(), stepOf(old.Run, second...)))

		if id := follow(t, s, first...).Run.ID; id != old.Run.ID {
			t.Errorf("the first to go on is %s, and was %s", id, old.Run.ID)
		}
		wantWithheld(t, s, second...)
		deployed(t, s, spoken("Example.", "Like so.", "A new task."))
	})
}

func TestAPathLastsAsLongAsItsRunOrItsEffects(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		record := func(messages []llm.Message) string {
			id := follow(t, s, messages...).Run
			s.Record((&agent{id: id, time: time.Now()}).request(), nil)
			return id.ID
		}
		record(spoken("Example.", "Like so.", "Talk."))
		deleted := record(spoken("Example.", "Like so.", "Forget."))
		paid := deployed(t, s, spoken("Example.", "Like so.", "Deploy."))
		record(paid)
		follow(t, s, spoken("Example.", "Like so.", "Its record is lost.")...)

		ok(t, s.Delete(t.Context(), admin, deleted))
		if n := count(t, s, "paths"); n != 6 {
			t.Errorf("%d rows after a deletion", n)
		}
		s.retention.Age = time.Nanosecond
		execute(t, s, `UPDATE runs SET updated = 1`)
		ok(t, s.prune(t.Context()))
		if n := count(t, s, "paths"); n != 3 {
			t.Errorf("%d rows after retention", n)
		}
		wantWithheld(t, s, paid...)
		execute(t, s, `UPDATE ledgers SET updated = 1; UPDATE paths SET sent = 1`)
		ok(t, s.prune(t.Context()))
		if n := count(t, s, "paths"); n != 0 {
			t.Errorf("%d rows outlast their effects", n)
		}
	})
}
