package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

func (s *server) tell(t *testing.T, key, run, body string) reply {
	t.Helper()
	return s.fetch(t, "/tsugi/v1/runs/"+run+"/outcome", body, append(bearer(key), "Content-Type", "application/x-www-form-urlencoded")...)
}

func TestARouteForSomeKeys(t *testing.T) {
	t.Parallel()
	own, common := scripted(t, "chat", script.Say("Ada's.")).withModel("context: 50000"), scripted(t, "chat", script.Say("Anyone's."))
	s := serve(t, models(own, common)+callers+"routes: [{name: secret, keys: [ada], models: [m1]}, {match: [auto, tsugi], models: [m2]}]\n")
	for key, want := range map[string]string{"ada-key": "Ada's.", "bob-key": "Anyone's.", "ops-key": "Anyone's."} {
		c := talk("anthropic", "Hello.").as(key).with("X-Claude-Code-Session-Id", "s")
		for _, role := range [][]string{nil, {"X-Claude-Code-Agent-Id", "sub"}, {"X-Claude-Code-Request-Class", "auxiliary"}} {
			c.with(role...).next(t, s).is(t, want)
		}
	}
	holds(t, "Ada's models", s.fetch(t, "/v1/models", "", bearer("ada-key")...).raw, `"m1"`)
	lacks(t, "Ada's models", s.fetch(t, "/v1/models", "", bearer("ada-key")...).raw, `"m2"`) // her own route takes every name
	lacks(t, "Bob's models", s.fetch(t, "/v1/models", "", bearer("bob-key")...).raw, `"m1"`, "50000")
	c := talk("chat", "Hello.").as("bob-key")
	c.model = "m1"
	r := c.send(t.Context(), s.url)
	r.fails(t, http.StatusNotFound, "no route matches")
	lacks(t, "the error", r.raw, "secret", "ada")
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	each(t, databases, func(t *testing.T, database string) {
		config := chain(scripted(t, "chat", script.Say("Done."))) + callers
		if database == "postgres" {
			_, store := startPostgres(t)
			config += store
		}
		s := serve(t, config)
		replica := s.again(t)
		const run = "ci/job:7/outcome"
		c := talk("chat", "Work.").as("ada-key").with("X-Tsugi-Run", run)
		c.next(t, s)
		holds(t, "the reply", replica.tell(t, "ada-key", run, `{"ok": false}`).ok(t).raw, `"outcome":{"ok":false}`)
		s.tell(t, "ops-key", "ci%2Fjob%3A7%2Foutcome", `{"ok": true}`).ok(t)
		s.tell(t, "bob-key", run, `{"ok": false}`).fails(t, http.StatusNotFound)
		s.tell(t, "none", run, `{"ok": false}`).fails(t, http.StatusUnauthorized)
		for body, want := range map[string]string{
			`{}`: "ok: is missing", `null`: "ok: is missing", `{"ok": "false"}`: "must be true or false", `{"ok": null}`: "must be true or false",
			`{"OK": false}`: "unknown member", `{"ok": false, "okay": 1}`: "okay", `{"ok": true, "ok": false}`: "twice",
			`ok=false`: "not one JSON object", `false`: "not one JSON object", `{"ok": false}{}`: "not one JSON object",
			strings.Repeat(" ", 5000): "too long",
		} {
			s.tell(t, "ada-key", run, body).fails(t, http.StatusBadRequest, want)
		}
		c.say("More.").next(t, replica)
		replica.stop(t)
		s.stop(t)

		s = s.again(t)
		holds(t, "the run", s.fetch(t, "/tsugi/v1/runs/"+run, "", bearer("ada-key")...).ok(t).raw, `"outcome":{"ok":true}`)
		holds(t, "the overview", s.fetch(t, "/", "", bearer("ada-key")...).ok(t).raw, ">finished<")
		holds(t, "the runs", s.printed(t, "runs"), "OUTCOME", " finished")
		holds(t, "the report", s.printed(t, "report"), "FINISHED", " 1/1")
	})
}

func TestATrialEndsInAVerdict(t *testing.T) {
	t.Parallel()
	usage := script.Usage{Input: 1000, Output: 10}
	incumbent := scripted(t, "chat", script.Reply{Text: "Wrong.", Usage: usage}).withModel("price: {input: 10, output: 0}")
	candidate := scripted(t, "chat", script.Reply{Text: "Right.", Usage: usage}).withModel("price: {input: 1, output: 0}")
	s := serve(t, models(incumbent, candidate)+callers+"routes: [{keys: [ada], models: [m1], trial: {model: m2, share: 0.5}}, {models: [m1]}]\n")
	work := func(from, to int) {
		for i := from; i < to; i++ {
			run := fmt.Sprint("task", i)
			c := talk("anthropic", "Work.").with("X-Tsugi-Run", run, "X-Claude-Code-Session-Id", run)
			c.as("bob-key").next(t, s).is(t, "Wrong.")
			r := c.as("ada-key").next(t, s)
			c.as("ada-key").with("X-Claude-Code-Agent-Id", "sub").next(t, s).is(t, r.text)
			s.tell(t, "ada-key", run, fmt.Sprintf(`{"ok": %t}`, r.text == "Right.")).ok(t)
		}
	}
	work(0, 4)
	holds(t, "the early report", s.printed(t, "report"), "Too early:", "more runs")
	work(4, 24)
	tried := candidate.asked() / 2
	holds(t, "the report", s.printed(t, "report"), fmt.Sprintf("m2 (trial) m1 (incumbent) runs %d %d", tried, 24-tried),
		"cost a run $0.0020 (", ") $0.0200 (", "stuck runs 0.0% (0.0%–", "p95", "Better: it finishes more tasks (100% against 0%).")
	holds(t, "the JSON", s.printed(t, "report", "--json"), `"verdict": "better"`, `"more_runs": null`, `"cost_per_finished_task_usd": { "value": 0.002`)
}
