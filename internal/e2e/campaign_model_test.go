package e2e

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/script"
)

// A task is worded as "Task 17: charge a1; mail b1; look c1."
var taskPattern = regexp.MustCompile(`Task (\d+): ([^.]*)\.`)

// What a result says when its step needs no more doing: the tool's own words, or tsugi's.
var settled = regexp.MustCompile(`^receipt|already succeeded|never arrived`)

// backends returns one unreliable model on each wire, and last a healthy one.
func (c *campaign) backends() (backends []*backend) {
	for i, wire := range append(slices.Clone(backendWires), "chat") {
		healthy := i == len(backendWires)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A backend of its own for each request, as one would remember them all.
			script.Func(func(req script.Request) script.Reply { return c.answer(req, healthy) }).ServeHTTP(w, r)
		}))
		c.t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
		b := &backend{fields: []string{"wire: " + wire, "url: " + server.URL}}
		if !healthy {
			b.with("timeouts: {first_token: 300ms, idle: 300ms}")
		}
		backends = append(backends, b)
	}
	return backends
}

// answer gives the reply that a run is due, or some fault in its place.
func (c *campaign) answer(req script.Request, healthy bool) script.Reply {
	run, reply := c.codingReply(req)
	if run == 0 {
		run, reply = c.shoppingReply(req)
	}
	if run == 0 {
		return script.Say("Hello.") // to a probe
	}
	if n := len(req.Messages); strings.Contains(req.Messages[n-2].Text, "</tool_call>") {
		c.count("model: confirmed its call")
		_, calls, _ := strings.Cut(req.Messages[n-2].Text, "<tool_call>")
		return script.Say("<tool_call>" + calls)
	}
	random := c.shopper(run).dice()
	reply.Chunk = 4 + random.IntN(20)
	if healthy || random.IntN(3) > 0 {
		c.count("model: good reply")
		return reply
	}
	fault := modelFaults[random.IntN(len(modelFaults))]
	c.count("model: " + fault.name)
	return fault.spoil(reply, random)
}

// shoppingReply plays a model that knows only what the request shows. After a compaction it starts its task from the top.
func (c *campaign) shoppingReply(req script.Request) (run int, reply script.Reply) {
	run, steps := stepsLeft(req)
	if len(req.Tools) == 0 || len(steps) == 0 {
		return run, script.Say("All done.")
	}
	random := c.shopper(run).dice()
	reply.Text = []string{"", "I'll do that now."}[random.IntN(2)]
	for _, step := range steps[:min(len(steps), 1+random.IntN(4)/3)] {
		reply.Calls = append(reply.Calls, callOf(step, random))
	}
	return run, reply
}

func stepsLeft(req script.Request) (run int, steps []string) {
	var calls []script.Call
	for _, message := range req.Messages {
		if tasks := taskPattern.FindAllStringSubmatch(message.Text, -1); tasks != nil {
			task := tasks[len(tasks)-1]
			run, _ = strconv.Atoi(task[1]) // the pattern admits only digits
			steps = strings.Split(task[2], "; ")
		}
		calls = append(calls, message.Calls...)
		for _, result := range message.Results {
			i := max(0, slices.IndexFunc(calls, func(call script.Call) bool { return call.ID == result.ID }))
			if settled.MatchString(result.Text) {
				steps = slices.DeleteFunc(steps, func(step string) bool { return step == stepOf(calls[i]) })
			}
			calls = slices.Delete(calls, i, i+1)
		}
	}
	return run, steps
}

func stepOf(call script.Call) string {
	return call.Name + " " + unquote(member([]byte(call.Arguments), "order"))
}

// callOf spells a step as models do: with ids that repeat, and with a key of their own making, or none.
func callOf(step string, random *mathrand.Rand) script.Call {
	name, order, _ := strings.Cut(step, " ")
	call := script.Call{ID: []string{"", "call_0"}[random.IntN(2)], Name: name, Arguments: `{"order":` + quote(order) + `}`}
	if name == "charge" && random.IntN(2) == 0 {
		call.Arguments = fmt.Sprintf(`{"key": %q, "order": %q}`, rand.Text(), order)
	}
	return call
}

type spoiler func(script.Reply, *mathrand.Rand) script.Reply

// anywhere strikes after any number of events, or just when the calls are whole.
func anywhere(fault script.Fault) spoiler {
	return func(r script.Reply, random *mathrand.Rand) script.Reply {
		return r.Then(fault, random.IntN(20)+script.AfterCalls)
	}
}

func always(r script.Reply) spoiler {
	return func(script.Reply, *mathrand.Rand) script.Reply { return r }
}

var modelFaults = []struct {
	name  string
	spoil spoiler
}{
	{"cut", anywhere(script.Cut)},
	{"early end", anywhere(script.End)},
	{"hang", anywhere(script.Hang)},
	{"error event", anywhere(script.ErrorEvent)},
	{"empty", always(script.Reply{})},
	{"429", always(script.Reply{Status: 429, RetryAfter: 1})},
	{"5xx", func(_ script.Reply, random *mathrand.Rand) script.Reply {
		return script.Fail([]int{500, 502, 503, 529}[random.IntN(4)], "")
	}},
	{"broken call", always(script.Say(`<tool_call>{"name": "charge", "arguments": {"order": "`))},
	{"missed schema", always(script.Use("charge", `{"amount":5}`))},
	{"call as text", func(r script.Reply, _ *mathrand.Rand) script.Reply {
		for _, call := range r.Calls {
			r.Text += fmt.Sprintf("\n<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", call.Name, call.Arguments)
		}
		r.Calls = nil
		return r
	}},
	{"call made twice", func(r script.Reply, _ *mathrand.Rand) script.Reply {
		r.Calls = slices.Concat(r.Calls, r.Calls)
		return r
	}},
}
