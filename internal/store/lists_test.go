package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
)

// rescued returns a request that sonnet answered after a fault of qwen's.
func (a *agent) rescued(kind llm.FaultKind) Request {
	r := a.request()
	r.Model, r.Path, r.Decision.Attempts[0].Fault = "sonnet", "rescued", llm.Faultf(kind, "words of %s", a.id.Caller)
	r.Decision.Attempts = append(r.Decision.Attempts, route.AttemptRecord{Model: "sonnet"})
	return r
}

func TestTroubledRequestsArePagedToTheirEnd(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, want := open(t, location), map[string][]string{}
		for i := range 30 {
			a := newAgent([]string{"ada", "bob"}[i%2], "run")
			r := a.request()
			switch i % 3 {
			case 0:
				r.Path, r.Error = "failed", private.Plain("down")
			case 1:
				r = a.rescued(llm.Empty)
			}
			if s.Record(r, nil); i%3 < 2 {
				want[a.id.Caller], want[""] = slices.Insert(want[a.id.Caller], 0, r.ID), slices.Insert(want[""], 0, r.ID)
			}
		}
		for caller, want := range want {
			var got []string
			for after := ""; len(got) < len(want); after = got[len(got)-1] {
				page, err := s.Troubled(t.Context(), Viewer{caller, caller == ""}, []Trouble{Failed, Rescued}, after, 3)
				if ok(t, err); page == nil {
					break
				}
				for _, r := range page {
					got = append(got, r.ID)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q gets %v, want %v", caller, got, want)
			}
		}
	})
}

func TestSearch(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, now, request := open(t, location), time.Now(), ""
		for _, id := range []string{"Fix_50%", "fix-500", "help", "other"} { // all at the very same time
			a := newAgent("ada", id)
			if a.time = now; id == "help" {
				a.id.Parent, a.id.Root = "other", "other"
			}
			request = a.turn(s, "")
		}
		newAgent("bob", "fix-bobs").turn(s, "")
		search := func(viewer Viewer, search Search) string {
			var ids []string
			for {
				page, err := s.Search(t.Context(), viewer, search, 1)
				if ok(t, err); page == nil {
					return strings.Join(slices.Sorted(slices.Values(ids)), " ")
				}
				ids, search.After = append(ids, page[0].ID), page[0].Cursor()
			}
		}
		for given, want := range map[Search]string{
			{}: "Fix_50% fix-500 help other", {Words: "FIX"}: "Fix_50% fix-500", {Words: "_50%"}: "Fix_50%", {Words: `\`}: "",
			{Words: "\x00\xff"}: "", {Words: request}: "other", {Parent: "other"}: "help", {Words: "bob"}: "",
		} {
			if got := search(Viewer{Caller: "ada"}, given); got != want {
				t.Errorf("%+v finds %q, want %q", given, got, want)
			}
		}
		if got := search(admin, Search{Words: "bob"}) + search(Viewer{Caller: "bob"}, Search{Words: request}); got != "fix-bobs" {
			t.Errorf("an admin, and a caller with another's request, find %q", got)
		}
	})
}

func TestHealthIsOfAllReplicasAndInTheOrderOfTime(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		one, two, a := open(t, location), open(t, location), newAgent("ada", "run")
		for _, kind := range []llm.FaultKind{llm.Empty, llm.Broken, llm.Canceled, llm.TooLong} {
			a.time = a.time.Add(time.Second)
			one.Record(a.rescued(kind), nil)
		}
		one.CatchUp(t.Context())
		a.time = a.time.Add(-time.Hour)
		two.Record(a.rescued(llm.Down), nil)
		for range recentCalls {
			a.time = a.time.Add(time.Second)
			two.Record(a.request(), nil)
		}
		health, err := two.Health(t.Context())
		ok(t, err)
		qwen := health["qwen"]
		if n := len(qwen.Calls); n != recentCalls || slices.IndexFunc(qwen.Calls, func(c ModelCall) bool { return c.Bad }) != n-2 ||
			qwen.Fault.Kind != llm.Broken || health["sonnet"].Fault != nil {
			t.Errorf("got %+v and %+v", health, qwen.Fault)
		}
		for viewer, sees := range map[Viewer]bool{admin: true, {Caller: "ada"}: true, {Caller: "bob"}: false} {
			if r, err := two.RequestOf(t.Context(), viewer, qwen.Fault); err != nil || (r != nil) != sees {
				t.Errorf("%+v gets %v, %v", viewer, r, err)
			}
		}
		var body string
		if ok(t, two.db.reader.QueryRow(`SELECT body FROM health WHERE model = 'qwen'`).Scan(&body)); strings.Contains(body, "ada") {
			t.Errorf("what outlives the run names its caller: %s", body)
		}
	})
}

func TestRecordsOfAnEarlierReleaseAreOutlined(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("ada", "run")
		for i := range 600 {
			a.time = a.time.Add(time.Second)
			r := a.request()
			if i%100 == 0 {
				r = a.rescued(llm.Empty)
				r.Decision.Result = route.Moved
			}
			s.Record(r, nil)
		}
		seen := func() (all string, steps []Step) {
			troubled, err := s.Troubled(t.Context(), Viewer{Caller: "ada"}, []Trouble{Rescued}, "", 10)
			ok(t, err)
			health, err := s.Health(t.Context())
			ok(t, err)
			page, err := s.Page(t.Context(), admin, "run", FirstPage, 10)
			ok(t, err)
			return fmt.Sprint(len(troubled), len(page.Changes), string(encode(health["qwen"]))), page.Steps
		}
		want, wantSteps := seen()
		execute(t, s, `DELETE FROM health; UPDATE requests SET trouble = NULL, owner = '', prompt_tokens = 0, price_usd = 0, changed_model = FALSE;
			INSERT INTO requests (number, id, run, body) VALUES (999, 'damaged', 99, 'x')`)
		if _, steps := seen(); !slices.Equal(steps, wantSteps) {
			t.Error("a run's chart waits for its outlines")
		}
		for _, wantDone := range []bool{false, true} {
			if done, err := s.Outline(t.Context(), 0); done != wantDone || err != nil {
				t.Errorf("got %v, %v", done, err)
			}
		}
		if got, steps := seen(); got != want || !strings.HasPrefix(got, "6 6") || !slices.Equal(steps, wantSteps) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
