package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"tsugi/internal/script"
)

const regionRules = `keys:
  - {name: tokyo, key: tokyo-key, policy: jp-only}
  - {name: ops, key: ops-key}
policies:
  jp-only: {regions: [jp]}
  anywhere: {regions: [jp, us]}
`

// as returns a copy of the conversation that is sent with a caller's key.
func (c *conversation) as(key string) *conversation { return c.with(bearer(key)...) }

func bearer(key string) []string { return []string{"Authorization", "Bearer " + key, "X-Api-Key", ""} }

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// anyReply returns a good reply, or one that leads to a rescue, a hand-over or a second question.
func anyReply(req script.Request) script.Reply {
	return pick(seeded(req.N+len(req.Body)),
		usePing, usePing, script.Say("Done."), script.Reply{}, script.Say(brokenCall), script.Say(unsureReply),
		script.Use("echo", "{}"), script.Say("Half of a ").Then(script.Cut, script.AfterText),
		script.Fail(http.StatusServiceUnavailable, "busy"), script.Fail(http.StatusBadRequest, "prompt is too long"),
	)
}

func TestRegionRuleAlwaysHolds(t *testing.T) {
	t.Parallel()
	const secret = "for Japan only"
	for seed := range 16 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := seeded(seed)
			regions := []string{"jp", "us", pick(random, "jp", "us", ""), ""}
			random.Shuffle(len(regions), func(i, j int) { regions[i], regions[j] = regions[j], regions[i] })
			var backends []*backend
			for _, region := range regions {
				b := answering(t, pick(random, backendWires...), anyReply).with("region: " + quote(region))
				backends = append(backends, b.withModel(fmt.Sprintf("price: {input: %d, output: 1}", 1+random.IntN(5))))
			}
			trial := answering(t, "chat", anyReply).with("region: us")
			s := serve(t, models(append(backends, trial)...)+regionRules+fmt.Sprintf(
				"routes: [{match: ['*'], models: [m1, m2, m3, m4], rank: %s, trial: {model: m5, share: 0.5}}]\n",
				pick(random, "order", "cost", "latency", "balanced")))

			for range 8 {
				// The run begins without the rule, so it may have its home abroad.
				c := talk(pick(random, clientWires...), "Anyone may read this.").as("ops-key")
				c.send(t.Context(), s.url)
				c = pick(random, c.as("tokyo-key"), c.with("X-Tsugi-Policy", "jp-only"),
					c.as("tokyo-key").with("X-Tsugi-Policy", pick(random, "anywhere", "default")))
				c.say(secret).model = pick(random, "auto", "m1", "m2", "m5")
				for range 3 {
					c.send(t.Context(), s.url)
				}
				s.fetch(t, "/v1/messages/count_tokens", talk("anthropic", secret).body(), c.header...).ok(t)
			}

			reached := map[string]bool{}
			for i, b := range append(backends, trial) {
				for _, req := range slices.Concat(b.Requests(), b.Probes()) {
					if strings.Contains(string(req.Body), secret) {
						reached[append(regions, "us")[i]] = true
					}
				}
			}
			equal(t, "the regions reached", reached, map[string]bool{"jp": true})
		})
	}
}

func TestNoFeasibleModelNamesEachReason(t *testing.T) {
	t.Parallel()
	abroad, blind := scripted(t, "chat", usePing).with("region: us"), scripted(t, "chat", usePing).with("region: jp")
	s := serve(t, chain(abroad, blind.withModel("inputs: [text]"))+regionRules)
	c := talk("anthropic", "Look.").as("tokyo-key")
	r := c.add(c.image).send(t.Context(), s.url)
	if r.status/100 != 4 {
		t.Errorf("want an error that agents do not retry, got %s", r)
	}
	holds(t, "the message", checkErrorForm(t, "anthropic", r), "m1", "region", "m2", "image")

	unknown := talk("chat", "Hello.").as("ops-key").with("X-Tsugi-Policy", "jp-olny").send(t.Context(), s.url)
	if unknown.status/100 != 4 {
		t.Errorf("a misspelt policy must not be ignored, got %s", unknown)
	}
	equal(t, "the requests", abroad.asked()+blind.asked(), 0)
}

func TestDeniedToolIsNeitherOfferedNorCalled(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		b := scripted(t, wire, usePing)
		s := serve(t, chain(b)+"policies: {default: {deny_tools: ['ec*']}}\n")
		r := talk(client, "Echo ping.").send(t.Context(), s.url)
		equal(t, "the tools offered", b.request(t, 0).Tools, []string{"write_note"})
		if r.err == nil || len(r.calls) > 0 {
			t.Errorf("want an error and no call, got %s", r)
		}
	})
}

func TestParallelRequestsCannotOverspend(t *testing.T) {
	t.Parallel()
	const requests, budget = 12, 3.5 // a reply that uses its whole limit costs a dollar
	each(t, []string{"run", "day", "month"}, func(t *testing.T, period string) {
		gate, settled := make(chan struct{}), make(chan struct{}, 2*requests)
		b := answering(t, "anthropic", func(req script.Request) script.Reply {
			settled <- struct{}{}
			limit, _ := strconv.Atoi(member(req.Body, "max_tokens"))
			return script.Reply{Text: "Dear.", Gate: gate, Usage: script.Usage{Input: 100, Output: limit}}
		}).withModel("price: {input: 1, output: 1000}")
		s := serve(t, chain(b)+fmt.Sprintf("policies: {default: {budget: {%s: %v}}}\n", period, budget))

		c, replies := talk("chat", "Write at length."), make([]reply, requests)
		var group sync.WaitGroup
		for i := range replies {
			group.Go(func() {
				replies[i] = c.send(t.Context(), s.url)
				settled <- struct{}{}
			})
		}
		for range requests {
			receive(t, settled) // each is now either refused or held at the backend
		}
		close(gate)
		group.Wait()

		spent := 0.0
		for _, r := range replies {
			if spent += s.logged(t, r).Cost; r.err != nil {
				r.fails(t, http.StatusTooManyRequests, "budget")
			}
		}
		if spent > budget || spent < budget-1 {
			t.Errorf("spent $%v of $%v", spent, budget)
		}
		s.stop(t)
		c.send(t.Context(), s.again(t).url).fails(t, http.StatusPaymentRequired, "budget")
	})
}

// Agents give up on a 402, and a lowered limit may cut a call short.
func TestAReservedBudgetIsNotASpentOne(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		gate, asked := make(chan struct{}), make(chan string, 3)
		b := answering(t, "anthropic", func(req script.Request) script.Reply {
			asked <- member(req.Body, "max_tokens")
			return script.Reply{Text: "Short.", Gate: gate}
		}).withModel("price: {input: 1, output: 100}, max_output: 1000")
		s := serve(t, chain(b)+"policies: {default: {budget: {run: 0.15}}}\n")
		c, first := talk(client, "Hello."), make(chan reply)
		go func() { first <- c.send(t.Context(), s.url) }()
		limit := receive(t, asked)

		if c.send(t.Context(), s.url).fails(t, http.StatusTooManyRequests, "budget").header.Get("Retry-After") == "" {
			t.Error("want a Retry-After")
		}
		close(gate)
		receive(t, first).ok(t)
		equal(t, "the recoveries", s.logged(t, c.next(t, s)).Recoveries, 0)
		equal(t, "the limit on the reply", receive(t, asked), limit)
	})
}

func TestUnknownPriceIsNotFree(t *testing.T) {
	t.Parallel()
	paid := scripted(t, "chat", usePing).with("preset: groq, key: sk-scripted")
	s := serve(t, chain(paid)+"policies: {default: {budget: {day: 5}}}\n")
	r := talk("chat", "Hello.").send(t.Context(), s.url)
	holds(t, "the message", checkErrorForm(t, "chat", r), "m1", "price")
	equal(t, "the requests", paid.asked(), 0)
}
