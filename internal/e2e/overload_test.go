package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tsugi/internal/script"
)

// together runs a function so many times at once.
func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

func TestAHungBackendsQueueMovesOnTogether(t *testing.T) {
	t.Parallel()
	each(t, backendWires, func(t *testing.T, wire string) {
		hung := scripted(t, wire, script.Reply{Fault: script.Hang}).
			with("concurrency: 1, timeouts: {first_token: 1s}").withModel("price: {input: 1000, output: 1000}")
		s := serve(t, chain(hung, scripted(t, "chat", usePing)))
		replies := make([]reply, 6)
		together(len(replies), func(i int) {
			c := talk(clientWires[i%len(clientWires)], fmt.Sprint("Task ", i))
			c.whole = i%2 == 0
			replies[i] = c.send(t.Context(), s.url)
		})
		paid := 0
		for _, r := range replies {
			if s.logged(t, r.is(t, "", ping)).Cost > 0 {
				paid++
			}
		}
		equal(t, "the calls of the hung backend", hung.asked(), 1)
		if paid > 1 {
			t.Errorf("%d requests were booked for one call", paid)
		}
	})
}

func TestOneStallFailsNobodyWhoHasNoOtherModel(t *testing.T) {
	t.Parallel()
	only := scripted(t, "chat", script.Reply{Fault: script.Hang}, usePing).with("concurrency: 1, timeouts: {first_token: 1s}")
	s := serve(t, chain(only))
	var answered atomic.Int32
	together(6, func(i int) {
		if r := talk("chat", fmt.Sprint("Task ", i)).send(t.Context(), s.url); sameCalls(r.calls, []script.Call{ping}) {
			answered.Add(1)
		}
	})
	equal(t, "the answers to those behind the call that hung", answered.Load(), 5)
}

func TestOneModelsFaultLeavesItsSiblingsTheirPlace(t *testing.T) {
	t.Parallel()
	each(t, backendWires, func(t *testing.T, wire string) {
		shared := scripted(t, wire, script.Reply{Status: http.StatusForbidden, Error: "no access to this model", RetryAfter: 60}, usePing)
		other := scripted(t, "chat", usePing)
		s := serve(t, models(shared, other)+"  sibling: {backend: b1, id: sibling}\nroutes: [{models: [m1, sibling, m2], rank: order}]\n")
		for i := range 2 {
			r := talk("anthropic", fmt.Sprint("Task ", i)).next(t, s).is(t, "", ping)
			equal(t, "X-Tsugi-Model", r.header.Get("X-Tsugi-Model"), "sibling")
		}
		equal(t, "the requests to each", [2]int{shared.asked(), other.asked()}, [2]int{3, 0})
		holds(t, "the metrics", s.fetch(t, "/metrics", "").raw,
			`tsugi_model_up{backend="b1",model="m1"} 0`, `tsugi_model_up{backend="b1",model="sibling"} 1`)
	})
}

func TestEndlessRepliesFailWhileOthersGoOn(t *testing.T) {
	heavy(t)
	const replies = 16
	begun := make(chan struct{}, replies)
	endless := handMade(t, func(w http.ResponseWriter, _ *http.Request) {
		begun <- struct{}{}
		flood(w, chatEvent(`"content":"`+strings.Repeat("word ", 200)+`"`))
	})
	// Well under a sixteenth of the room, or it may itself be among the largest when the others grow evenly.
	file := script.Call{Name: ping.Name, Arguments: `{"message":"` + strings.Repeat("word ", 100_000) + `"}`}
	honest := scripted(t, "chat", script.Reply{Calls: []script.Call{file}})
	s := serve(t, models(endless, honest)+"routes: [{match: [m1], models: [m1], repair: false}, {models: [m2]}]\n")
	together(replies+1, func(i int) {
		c := talk("anthropic", fmt.Sprint("Task ", i))
		if i == replies {
			<-begun
			if r := c.send(t.Context(), s.url); !sameCalls(r.calls, []script.Call{file}) {
				t.Errorf("an honest reply got %d and %v", r.status, r.err)
			}
			return
		}
		c.model, c.whole = "m1", i%2 == 0
		resp, err := http.Post(s.url+c.path, "application/json", strings.NewReader(c.body()))
		if err != nil {
			t.Error(err)
			return
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body) // an SDK would take minutes to join it
		holds(t, "the reply's end", string(body[max(0, len(body)-1000):]), `"type":"error"`, " MiB")
	})
	s.staysUnder(t, 700*mib)
}

func TestACallIsBoundedByWhatItCosts(t *testing.T) {
	heavy(t)
	file := func(megabytes int) string { return `{"message":"` + strings.Repeat("word ", megabytes*200_000) + `"}` }
	written := func(arguments string) script.Reply {
		return script.Say(`<tool_call>{"name":"` + ping.Name + `","arguments":` + arguments + `}</tool_call>`)
	}
	for _, tc := range []struct {
		reply script.Reply
		fits  bool
	}{
		{script.Use(ping.Name, file(5)), true},
		{written(file(5)), true},
		{written(file(10)), false},
		{script.Use(ping.Name, `{"message":"","more":[`+strings.Repeat("0,", 5_000_000)+`0]}`), false},
	} {
		s := serve(t, chain(scripted(t, "chat", tc.reply, usePing)))
		c := talk("chat", "Write it.")
		c.whole = true
		if r := c.send(t.Context(), s.url); (len(r.calls) == 1) != tc.fits {
			t.Errorf("got %d calls, and %v", len(r.calls), r.err)
		} else if !tc.fits {
			holds(t, "the error", r.raw, "too long for the limit")
		}
		s.staysUnder(t, 400*mib)
	}
}
