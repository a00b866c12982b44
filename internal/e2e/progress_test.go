package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/script"
)

const stuckNote = "stuck in a loop"

// circling is a model that makes two calls by turns.
func circling(req script.Request) script.Reply {
	return script.Use("echo", fmt.Sprintf(`{"message":"side %d"}`, len(req.Calls())%2))
}

// told returns the numbers of the requests that end in the note.
func told(b *backend) (numbers []int) {
	for _, req := range b.Requests() {
		if strings.Contains(req.Last().Text, stuckNote) {
			numbers = append(numbers, req.N+1)
		}
	}
	return numbers
}

func TestStuckRunIsToldThenHandedOverThenStopped(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		weak, strong := answering(t, "ollama", circling), answering(t, "anthropic", circling)
		s, c := serve(t, chain(weak, strong)), talk(client, "Fix it.")
		var story []string
		r := c.next(t, s)
		for ; len(r.calls) > 0 && len(story) < 20; r = c.keep(r, "no").next(t, s) {
			story = append(story, s.logged(t, r).Model)
		}
		equal(t, "who answered", story, slices.Concat(slices.Repeat([]string{"m1"}, 7), slices.Repeat([]string{"m2"}, 4)))
		equal(t, "the notes", [][]int{told(weak), told(strong)}, [][]int{{7}, {1}})
		holds(t, "the last reply", r.text, "tsugi: ", "echo: `side 0`", "echo: `side 1`")
		holds(t, "its log line", s.logged(t, r).text, `"progress":"stop"`, "loop: echo", `"switches":0`, `"recoveries":0`)

		c.whole = true
		c.next(t, s).is(t, r.text)
		equal(t, "the calls of models", []int{weak.asked(), strong.asked()}, []int{7, 4})
		equal(t, "the next turn's model", s.logged(t, c.keep(r, "").say("Try again.").next(t, s)).Model, "m1")
	})
}

func TestEscalationHoldsOnAnotherReplicaAndAfterARestart(t *testing.T) {
	t.Parallel()
	_, store := startPostgres(t)
	strong := answering(t, "chat", func(req script.Request) script.Reply {
		return script.Use("echo", fmt.Sprintf(`{"message":"step %d"}`, req.N))
	})
	weak := scripted(t, "chat", usePing)
	replicas := []*server{serve(t, chain(weak, strong)+store), serve(t, chain(weak, strong)+store)}
	c := talk("anthropic", "Fix it.")
	for i := range 12 {
		if i == 8 {
			replicas[0].kill()
			replicas[0] = replicas[0].again(t)
		}
		c.keep(c.next(t, replicas[i%2]), "no")
	}
	equal(t, "the calls of each model", []int{weak.asked(), strong.asked()}, []int{5, 7})
	equal(t, "the notes", [][]int{told(weak), told(strong)}, [][]int{{5}, {1}})
}

func TestEscalationOutlastsACompactionButNotAnAnswer(t *testing.T) {
	t.Parallel()
	strong := scripted(t, "chat", script.Use("echo", `{"message":"new"}`), script.Use("echo", `{"message":"newer"}`), script.Say("Done."))
	s, c := serve(t, chain(scripted(t, "chat", usePing), strong)), talk("chat", "Fix it.")
	for range 6 {
		c.keep(c.next(t, s), "no")
	}
	compact := func() { // as opencode does, which has no ids for its turns
		c.history = nil
		c.say("What did we do so far?").add(`{"role":"assistant","content":"A lot."}`).say("Continue if you have next steps.")
	}
	compact()
	c.keep(c.next(t, s), "yes").next(t, s).is(t, "Done.")
	compact()
	c.next(t, s).is(t, "", ping)
}

func TestStopSaysWhyNoModelTookOver(t *testing.T) {
	t.Parallel()
	weak, strong := scripted(t, "chat", usePing), scripted(t, "chat", script.Say("Done."))
	s := serve(t, fmt.Sprintf(`
backends: {a: {wire: chat, url: %q}, b: {wire: chat, url: %q}}
models: {weak: {backend: a, price: {input: 0, output: 0}}, strong: {backend: b, price: {input: 900, output: 900}}}
policies: {default: {budget: {run: 0.01}}}`, weak.server.URL, strong.server.URL))
	c := talk("chat", "Fix it.")
	for range 5 {
		c.keep(c.next(t, s).is(t, "", ping), "no")
	}
	holds(t, "the reply", c.next(t, s).text, "strong: the call may cost", "budget")

	// A summary is asked for with the same history, and must be the model's.
	c.tools = nil
	c.send(t.Context(), s.url)
	if weak.asked() == 5 || strong.asked() > 0 {
		t.Errorf("the models had %d and %d calls", weak.asked(), strong.asked())
	}
}

func TestWaitingAndARouteWithoutStepsAreLeftAlone(t *testing.T) {
	t.Parallel()
	for command, settings := range map[string]string{"sleep 30; gh run view": "", "npm test": "    on_stuck: []\n"} {
		first, second := scripted(t, "chat", script.Use("bash", `{"command":`+quote(command)+`}`)), scripted(t, "chat")
		s, c := serve(t, chain(first, second)+settings), talk("chat", "Wait for it.")
		c.tools = []tool{{Name: "bash", Parameters: []byte(`{"type":"object","properties":{"command":{"type":"string"}}}`)}}
		for range 12 {
			c.keep(c.next(t, s), "in_progress")
		}
		equal(t, command+": the calls, the notes and the other model's calls",
			[]int{first.asked(), len(told(first)), second.asked()}, []int{12, 0, 0})
	}
}
