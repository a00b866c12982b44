package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tsugi/internal/script"
)

// backOff is how long a client waits after an error.
const backOff = 25 * time.Millisecond

// A shopper is one run: an agent loop with the faults of real clients, and the services behind its tools.
type shopper struct {
	*campaign
	number  int
	name    string
	random  *rand.Rand
	rolls   atomic.Uint64
	turnIDs bool

	talk  *conversation
	task  string
	older []*conversation // requests that may come again, late

	ordered, done map[string]int    // by step
	receipts      map[string]string // by key: the payment service honours them
	unsent        []string          // receipts that no answered request has carried yet
	acknowledged  []string
	outagesAtAsk  int32
	inOutage      bool
	diary, faults []string
}

func (c *campaign) newShopper(number int) *shopper {
	s := &shopper{
		campaign: c, number: number, name: fmt.Sprint("shopper-", number),
		random:  rand.New(rand.NewPCG(*campaignSeed, uint64(number))),
		ordered: map[string]int{}, done: map[string]int{}, receipts: map[string]string{},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shoppers[number] = s
	return s
}

func (c *campaign) shopper(number int) *shopper {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shoppers[number]
}

// dice returns the chance behind the next reply of any model in this run.
func (s *shopper) dice() *rand.Rand {
	return rand.New(rand.NewPCG(*campaignSeed, uint64(s.number)<<32|s.rolls.Add(1)))
}

func (s *shopper) note(format string, args ...any) {
	s.diary = append(s.diary, fmt.Sprintf(format, args...))
}

// suffers decides, one time in n, that the client has a fault.
func (s *shopper) suffers(n int, fault string) bool {
	if s.random.IntN(n) > 0 {
		return false
	}
	s.count("client: " + fault)
	s.note("client: %s", fault)
	return true
}

func (s *shopper) shop() {
	outages := s.outages.Load()
	defer func() { s.inOutage = outages%2 == 1 || outages != s.outages.Load() }()
	wire := clientWires[s.random.IntN(len(clientWires))]
	s.talk = talk(wire, "").with("X-Tsugi-Run", s.name)
	s.talk.history, s.talk.whole = nil, s.random.IntN(4) == 0
	s.talk.tools = []tool{stringTool("charge", "order", "key"), stringTool("mail", "order"), stringTool("look", "order")}
	s.turnIDs = s.random.IntN(2) == 0
	s.note("%s, whole %t, turn ids %t", wire, s.talk.whole, s.turnIDs)
	for turn := range 1 + s.random.IntN(2) {
		// Every turn pays the same fee, which is a new effect each time.
		steps := []string{"charge fee", fmt.Sprint("charge item", turn), fmt.Sprint("mail ", turn), fmt.Sprint("look ", turn)}
		s.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		steps = steps[:2+s.random.IntN(3)]
		for _, step := range steps {
			s.ordered[step]++
		}
		if s.turnIDs {
			s.talk = s.talk.with("X-Claude-Code-Session-Id", s.name, "X-Claude-Code-Prompt-Id", fmt.Sprint("turn-", turn))
		}
		s.task = fmt.Sprintf("Task %d: %s.", s.number, strings.Join(steps, "; "))
		s.note("user: %s", s.task)
		s.talk.say(s.task)
		if !s.work() {
			s.faults = append(s.faults, "it never ended")
			return
		}
	}
}

// work runs the agent loop of one turn, and reports whether that ended with the model's answer.
func (s *shopper) work() bool {
	for range 60 {
		if s.suffers(8, "compaction") {
			s.compact()
		}
		if len(s.older) > 0 && s.suffers(12, "late retry") {
			s.runTools(s.ask(s.older[s.random.IntN(len(s.older))]))
		}
		s.older = append(s.older, s.talk.with())
		if !s.talk.whole && s.suffers(12, "hung up at the first text") {
			s.hangUp()
		}
		r := s.ask(s.talk)
		s.acknowledge()
		switch {
		case s.suffers(10, "lost the reply"):
		case len(r.calls) == 0 && strings.Contains(r.text, "</tool_call>"):
			s.count("unsure call left as text, and asked for again")
		case len(r.calls) > 0 && s.suffers(10, "ran the calls and lost the results"):
			s.runTools(r)
		case len(r.text) > 4 && s.suffers(12, "kept half of the reply"):
			s.talk.add(`{"role":"assistant","content":` + quote(r.text[:4]) + `}`).say("Resume.")
		case len(r.calls) == 0:
			s.talk.add(r.entries...)
			if !strings.Contains(r.text, "done.") {
				s.note("%s", s.replica().fetch(s.t, "/tsugi/v1/requests/"+r.header.Get("X-Tsugi-Request"), "").raw)
			}
			return strings.Contains(r.text, "done.")
		default:
			s.talk.add(r.entries...)
			for i, result := range s.runTools(r) {
				s.talk.add(fmt.Sprintf(s.talk.result, quote(r.calls[i].ID), quote(result)))
				if strings.HasPrefix(result, "receipt") && r.calls[i].Name != "look" {
					s.unsent = append(s.unsent, result)
				}
			}
		}
	}
	return false
}

// acknowledge is called when a request has been answered. With its database down, tsugi answers but takes nothing in.
func (s *shopper) acknowledge() {
	if s.outages.Load() == s.outagesAtAsk && s.outagesAtAsk%2 == 0 {
		s.acknowledged = append(s.acknowledged, s.unsent...)
	}
	s.unsent = nil
}

// ask retries as agents do. Unless something is being killed, a healthy model means that it never has to.
func (s *shopper) ask(c *conversation) (r reply) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && s.t.Context().Err() == nil; time.Sleep(backOff) {
		s.outagesAtAsk = s.outages.Load()
		if r = c.send(s.t.Context(), s.replica().url); r.err == nil {
			s.count("requests answered")
			s.note("reply: %q %v", r.text, r.calls)
			return r
		}
		s.count("requests that failed")
		if s.note("error: %v", r.err); !s.rough {
			s.faults = append(s.faults, "an error reached the client")
		}
	}
	s.t.Errorf("run %s got no reply: %s", s.name, r)
	return r
}

func (s *shopper) hangUp() {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	c := s.talk.with()
	c.heard = cancel
	c.send(ctx, s.replica().url)
}

func (s *shopper) summary() *conversation {
	c := s.talk.with().say("Summarise.")
	c.tools = nil
	return c
}

// compact asks for a summary and then forgets every call, in the manner of Claude Code or of opencode.
func (s *shopper) compact() {
	summary := s.ask(s.summary())
	s.acknowledge()
	s.talk.history = nil
	if s.random.IntN(2) == 0 {
		s.talk.say("What did we do so far?").add(summary.entries...)
	}
	s.talk.say(fmt.Sprintf("Summary %d. %s", len(s.diary), s.task))
}

func (s *shopper) runTools(r reply) (results []string) {
	for _, call := range r.calls {
		results = append(results, s.serve(call))
		s.note("ran %s: %s", stepOf(call), results[len(results)-1])
	}
	return results
}

func (s *shopper) serve(call script.Call) string {
	key := member([]byte(call.Arguments), "key")
	if receipt, seen := s.receipts[key]; seen && key != "" {
		s.count("service: repeat stopped by its key")
		return receipt
	}
	if s.random.IntN(8) == 0 {
		s.count("service: declined")
		return fmt.Sprint("declined ", len(s.diary))
	}
	s.count("service: " + call.Name)
	s.done[stepOf(call)]++
	s.receipts[key] = fmt.Sprint("receipt ", len(s.diary))
	return s.receipts[key]
}

// audit wants every charge made exactly as often as it was ordered, and no mail sent more often.
func (s *shopper) audit() {
	for step, done := range s.done {
		if tool := strings.Fields(step)[0]; done > s.ordered[step] && tool != "look" {
			s.count("DOUBLE " + tool)
			s.faults = append(s.faults, step+" happened twice")
		}
	}
	for step, ordered := range s.ordered {
		switch tool := strings.Fields(step)[0]; {
		case s.done[step] >= ordered:
		case tool == "mail" && slices.ContainsFunc(s.diary, lostSomething):
			s.count("mail held back, its outcome unknown")
		case s.inOutage && s.done[step] > 0:
			s.count("second fee held back, the turn's end unrecorded")
		default:
			s.count("MISSED " + tool)
			s.faults = append(s.faults, step+" never happened")
		}
	}
}

func lostSomething(entry string) bool {
	return strings.HasPrefix(entry, "error: ") || strings.HasPrefix(entry, "client: ") && entry != "client: compaction"
}
