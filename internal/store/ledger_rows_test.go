package store

import (
	"fmt"
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

func charges(from, to int) (calls []llm.Call) {
	for i := from; i < to; i++ {
		calls = append(calls, llm.Call{ID: fmt.Sprint("call_", i), Name: "charge", Arguments: fmt.Appendf(nil, `{"order":%d}`, i)})
	}
	return calls
}

// fillLedger gives a run that many open effects: a third each have succeeded, failed and been lost.
func fillLedger(t testing.TB, s *Store, id run.Identity, effects int) {
	release, err := s.ReleaseEffects(t.Context(), stepOf(id), charges(0, effects), nil)
	ok(t, err)
	var results llm.Message
	for i, call := range release.Calls[:effects*2/3] {
		results.Blocks = append(results.Blocks, llm.Block{
			Kind: llm.BlockResult, ID: call.ID, IsError: i%2 == 0, Content: []llm.Block{llm.TextBlock(strings.Repeat("x", 8000))},
		})
	}
	ok(t, s.RecordResults(t.Context(), stepOf(id, results)))
}

func TestARequestReadsOnlyTheEffectsThatItTouches(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, id := open(t, location), run.Identity{ID: "r", Root: "r", Named: true, Turn: "1"}
		fillLedger(t, s, id, 30)
		read := func(calls []llm.Call) int {
			l := s.ledgerOf(stepOf(id, succeeded(llm.Call{ID: "other"})), calls)
			ok(t, l.load(t.Context(), s.db, nil))
			return len(l.Effects)
		}
		if got := [3]int{read(nil), read(charges(30, 31)), read(charges(1, 2))}; got != [3]int{0, 0, 1} {
			t.Errorf("no effect, a new one and a repeat read %v", got)
		}

		edited := stepOf(id)
		edited.Rules = append([]*config.Effect{{Tools: config.Globs{"mail"}}}, rules...)
		_, err := s.ReleaseEffects(t.Context(), edited, deploy, nil)
		ok(t, err)
		l := s.ledgerOf(edited, charges(30, 31))
		if ok(t, l.load(t.Context(), s.db, nil)); len(l.Effects) > 0 {
			t.Errorf("after an edit of other rules, a second release reads %d", len(l.Effects))
		}
	})
}

func BenchmarkOpenEffects(b *testing.B) {
	for _, database := range databases {
		for _, effects := range []int{100, 1000, 10_000} {
			s, id := open(b, newLocation(b, database)), run.Identity{ID: "r", Root: "r", Named: true, Turn: "1"}
			fillLedger(b, s, id, effects)
			req, next := stepOf(id, succeeded(llm.Call{ID: "other"})), effects
			release(b, s, id)
			if s.Shared() { // as PostgreSQL does by itself within minutes; until then it may scan a run's effects
				_, err := s.db.writer.Exec(`ANALYZE effects`)
				ok(b, err)
			}
			b.Run(fmt.Sprintf("%s/%d/a request", database, effects), func(b *testing.B) {
				for b.Loop() {
					ok(b, s.RecordResults(b.Context(), req))
				}
			})
			b.Run(fmt.Sprintf("%s/%d/a release", database, effects), func(b *testing.B) {
				for ; b.Loop(); next++ {
					_, err := s.ReleaseEffects(b.Context(), req, charges(next, next+1), nil)
					ok(b, err)
				}
			})
		}
	}
}
