package store

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// churn records requests of every kind for runs that go on for days, move between routes and homes, come late from
// another replica, get outcomes and are deleted.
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
		d.State.Draw = route.Draw{Route: d.State.Route, Model: "new", Share: 0.5, Tried: true}
		if strings.ContainsAny(a.id.Root, "1257") {
			request.Model, d.State.Home, d.State.Draw.Tried = "a", "", false
		}
		d.Attempts[0].Cost = cost.Amount{USD: float64(random.IntN(1000)) * 3.75e-7, Unknown: random.IntN(40) == 0}
		if random.IntN(5) == 0 {
			request.Error, d.Attempts[0].Fault = private.Quote("no"), &llm.Fault{Kind: llm.FaultKind(pick(string(llm.Down), string(llm.Canceled)))}
		}
		checkpoint := &Checkpoint{Request: &a.req, Hashes: run.Prefixes(a.id.Caller, &a.req).Messages, Keep: random.IntN(2) == 0}
		checkpoint.Reply = llm.Say(llm.Assistant, prose(1+random.IntN(200)))
		switch s.Record(request, checkpoint); random.IntN(30) {
		case 0:
			if a.id.Parent == "" && a.id.ID >= "4" { // a task keeps what a deleted subagent did, which no record then tells
				ok(t, s.Delete(t.Context(), Viewer{Caller: a.id.Caller}, a.id.ID))
			}
		case 7, 8, 9:
			ok(t, errorOf(s.SetOutcome(t.Context(), Viewer{Caller: a.id.Caller}, a.id.ID, Outcome{random.IntN(2) == 0})))
		case 1, 2, 3, 4, 5, 6:
			ok(t, s.flush(t.Context()))
		}
	}
	ok(t, s.flush(t.Context()))
}

var fraction = regexp.MustCompile(`\d+\.\d+(e-\d+)?`)

// rounded drops the last digits of a sum, which depend on its order.
func rounded(number string) string {
	value, _ := strconv.ParseFloat(number, 64)
	return fmt.Sprint(float32(value))
}

func cohortsOf(t *testing.T, s *Store) map[cohort]string {
	all := map[cohort]string{}
	var body []byte
	ok(t, s.db.query(t.Context(), `SELECT body FROM cohorts`).
		each(func() error {
			c := decode[cohortRow](body)
			all[c.cohort] = fraction.ReplaceAllStringFunc(fmt.Sprint(c.cohortSums), rounded)
			return nil
		}, &body))
	return all
}

func TestCohortsAreTheSumsOfTheRecords(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, random := open(t, location), rand.New(rand.NewPCG(1, 2))
		var agents []*agent
		for i := range 20 {
			agents = append(agents, newAgent(fmt.Sprint(i%2), fmt.Sprint(i)))
			agents[i].time = monday
			if i >= 14 {
				agents[i].id.Parent, agents[i].id.Root = fmt.Sprint(i%4), fmt.Sprint(i%4)
			}
		}
		churn(t, s, random, agents)
		ok(t, s.recount(t.Context())) // of the subagents that came before their roots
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
		a.draw = tried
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
