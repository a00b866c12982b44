package store

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// churn records requests of every kind for runs that go on for days, move between routes and homes, come late from
// another replica and are deleted.
func churn(t *testing.T, s *Store, random *rand.Rand, agents []*agent) {
	pick := func(names ...string) string { return names[random.IntN(len(names))] }
	for range 150 {
		a := agents[random.IntN(len(agents))]
		a.turns, a.time = a.turns+1, a.time.Add(time.Duration(random.IntN(12))*time.Hour)
		a.req.System = []llm.Block{llm.TextBlock(prose(random.IntN(3) * 50))}
		a.req.Messages = append(a.req.Messages, llm.Say(llm.Assistant, "So."), llm.Say(llm.User, prose(random.IntN(500))))
		request := a.request()
		d := &request.Decision
		request.Path, d.Result = pick("native", "repaired", "rescued"), pick(route.Stayed, route.Switched, route.Rescued)
		d.State = route.State{Version: max(0, a.turns-random.IntN(3)), Route: pick("code", "code", "chat"), Home: pick("a", "b"), Trial: pick("", "", "new")}
		d.Attempts[0].Cost = cost.Amount{USD: float64(random.IntN(1000)) * 3.75e-7, Unknown: random.IntN(40) == 0}
		if random.IntN(5) == 0 {
			request.Error, d.Attempts[0].Fault = private.Quote("no"), &llm.Fault{Kind: llm.FaultKind(pick(string(llm.Down), string(llm.Canceled)))}
		}
		checkpoint := &Checkpoint{Request: &a.req, Hashes: run.Prefixes(a.id.Caller, &a.req).Messages, Keep: random.IntN(2) == 0}
		checkpoint.Reply = llm.Say(llm.Assistant, prose(1+random.IntN(200)))
		switch s.Record(request, checkpoint); random.IntN(30) {
		case 0:
			ok(t, s.Delete(t.Context(), Viewer{Caller: a.id.Caller}, a.id.ID))
		case 1, 2, 3, 4, 5, 6:
			ok(t, s.flush(t.Context()))
		}
	}
	ok(t, s.flush(t.Context()))
}

func cohortsOf(t *testing.T, s *Store) map[cohort]sums {
	all := map[cohort]sums{}
	var body []byte
	ok(t, s.db.query(t.Context(), `SELECT body FROM cohorts`).
		each(func() error { c := readShare(body); all[c.cohort] = c.sums; return nil }, &body))
	return all
}

func TestCohortsAreTheSumsOfTheRecords(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, random := open(t, location), rand.New(rand.NewPCG(1, 2))
		var agents []*agent
		for i := range 20 {
			agents = append(agents, newAgent(fmt.Sprint(i%2), fmt.Sprint(i)))
			agents[i].time = monday
		}
		churn(t, s, random, agents)
		want := cohortsOf(t, s)
		execute(t, s, `DELETE FROM cohorts; UPDATE runs SET share = NULL, counted = 0`)
		ok(t, s.recount(t.Context()))
		if got := cohortsOf(t, s); len(got) < 10 || !reflect.DeepEqual(got, want) {
			t.Errorf("after an upgrade:\n got %v\nwant %v", got, want)
		}
	})
}

func TestRequestsOfAnOlderReplicaAreCounted(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		a.trial = "new"
		a.turn(s, "")
		ok(t, s.flush(t.Context()))
		execute(t, s, `INSERT INTO requests (id, run, body) SELECT 'older', run, body FROM requests; UPDATE runs SET requests = 2`)
		a.turn(s, "")
		for range 2 {
			trials, err := s.Trials(t.Context(), admin, time.Time{})
			if ok(t, err); trials[0].Trial.Runs != 1 || trials[0].Trial.Requests != 3 || trials[0].Trial.Cost.USD != 0.75 {
				t.Errorf("got %+v", trials[0].Trial)
			}
		}
	})
}
