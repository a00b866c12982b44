package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tsugi/internal/script"
	"tsugi/internal/store/pgtest"
)

var (
	fullCampaign = flag.Bool("campaign.full", false, "run the fault campaigns at full size, which takes minutes")
	campaignSeed = flag.Uint64("campaign.seed", 1, "the seed of the fault campaigns")
)

func campaignSize(short, full int) int {
	if *fullCampaign {
		return full
	}
	return short
}

// parallel is how many clients are at work at once.
const parallel = 16

const campaignRules = `effects:
  - {tools: [charge], key_argument: key, failed: ^declined}
  - {tools: [mail], failed: ^declined}
`

// A campaign is many runs, which pay and send mail or push and deploy through tsugi while everything around them fails.
type campaign struct {
	t        *testing.T
	play     func(run int)
	replicas []atomic.Pointer[server]
	rough    bool         // tsugi or its database is being killed, so errors are to be expected
	outages  atomic.Int32 // odd while the database is down
	next     atomic.Int64 // the replica of the next request

	mu       sync.Mutex
	counts   map[string]int
	shoppers map[int]*shopper
}

func newCampaign(t *testing.T, replicas int, config string) *campaign {
	c := &campaign{t: t, replicas: make([]atomic.Pointer[server], replicas), counts: map[string]int{}}
	c.shoppers, c.play = map[int]*shopper{}, func(run int) { c.newShopper(run).shop() }
	config = chain(c.backends()...) + "limits: {attempts: 24}\n" + config
	for i := range c.replicas {
		c.replicas[i].Store(serve(t, config))
	}
	return c
}

func (c *campaign) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[what]++
}

func (c *campaign) replica() *server { return c.replicas[int(c.next.Add(1))%len(c.replicas)].Load() }

func (c *campaign) restart(replica int) {
	old := c.replicas[replica].Load()
	old.kill()
	c.replicas[replica].Store(old.again(c.t))
	c.count("kill -9")
}

// run lets shoppers go until there have been that many, and havoc has returned.
func (c *campaign) run(runs int, havoc func()) {
	c.rough = havoc != nil
	var started atomic.Int64
	var calm atomic.Bool
	var workers sync.WaitGroup
	for range parallel {
		workers.Go(func() {
			for !c.t.Failed() {
				n := int(started.Add(1))
				if n > runs && calm.Load() {
					return
				}
				c.play(n)
			}
		})
	}
	defer workers.Wait()
	defer calm.Store(true)
	if c.rough {
		havoc()
	}
}

// judge checks what the services saw against what was ordered, and against the ledger.
func (c *campaign) judge() {
	for _, s := range c.shoppers {
		s.audit()
		for _, receipt := range s.unrecorded() {
			c.count("LOST from the ledger")
			s.faults = append(s.faults, "the ledger has lost "+receipt)
		}
	}
	c.report()
	shown := map[string]bool{}
	for _, s := range c.shoppers {
		if kind := fmt.Sprint(s.faults); s.faults != nil && !shown[kind] && len(shown) < 8 {
			shown[kind] = true
			c.t.Errorf("run %s: %s\n%s", s.name, kind, strings.Join(s.diary, "\n"))
		}
	}
}

func (c *campaign) report() {
	var lines strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c.counts)) {
		fmt.Fprintf(&lines, "\n%7d %s", c.counts[what], what)
	}
	c.t.Logf("seed %d, %d runs:%s", *campaignSeed, len(c.shoppers), lines.String())
}

// unrecorded returns the receipts that tsugi took in and that its ledger does not hold.
func (s *shopper) unrecorded() (lost []string) {
	if s.acknowledged == nil {
		return nil
	}
	server := s.replica()
	r := server.fetch(s.t, "/tsugi/v1/runs/"+s.name, "")
	if r.status == http.StatusNotFound && s.rough { // a kill took its records, so give it one to be found by
		s.summary().next(s.t, server)
		r = server.fetch(s.t, "/tsugi/v1/runs/"+s.name, "")
	}
	var run struct {
		Effects []struct{ State, Result string }
	}
	must(s.t, json.Unmarshal([]byte(r.ok(s.t).raw), &run))
	for _, receipt := range s.acknowledged {
		if !slices.Contains(run.Effects, struct{ State, Result string }{"succeeded", receipt}) {
			lost = append(lost, receipt)
		}
	}
	return lost
}

func TestCampaign(t *testing.T) {
	c := newCampaign(t, 1, campaignRules)
	c.run(campaignSize(200, 10_000), nil)
	c.judge()
	for _, fault := range modelFaults {
		if c.counts["model: "+fault.name] == 0 {
			t.Errorf("no model ever had the fault %q", fault.name)
		}
	}
}

func TestCampaignFindsDoubleChargesWithoutTheLedger(t *testing.T) {
	c := newCampaign(t, 1, "")
	c.run(campaignSize(50, 1000), nil)
	for _, s := range c.shoppers {
		s.audit()
	}
	if c.report(); c.counts["DOUBLE charge"] == 0 || c.counts["DOUBLE mail"] == 0 {
		t.Error("the campaign is too gentle to prove anything")
	}
}

// moment waits for a random time, which is what a kill at a random moment takes.
func moment(random *rand.Rand) { time.Sleep(time.Duration(20+random.IntN(300)) * time.Millisecond) }

func TestCampaignWithKills(t *testing.T) {
	c, random := newCampaign(t, 1, campaignRules), rand.New(rand.NewPCG(*campaignSeed, 0))
	c.run(campaignSize(100, 1000), func() {
		for range campaignSize(15, 200) {
			moment(random)
			c.restart(0)
		}
	})
	c.judge()
}

func startPostgres(t *testing.T) (server *pgtest.Server, config string) {
	server, err := pgtest.Start()
	pgtest.Check(t, err)
	t.Cleanup(server.Close)
	return server, "store: " + quote(server.Database(t)) + "\n"
}

func TestCampaignOnTwoReplicas(t *testing.T) {
	database, config := startPostgres(t)
	c, random := newCampaign(t, 2, config+campaignRules), rand.New(rand.NewPCG(*campaignSeed, 0))
	c.run(campaignSize(100, 1000), func() {
		for range campaignSize(1, 5) {
			for replica := range 4 {
				moment(random)
				c.restart(replica % 2)
			}
			moment(random)
			c.outages.Add(1)
			must(t, database.Crash())
			must(t, database.Up())
			time.Sleep(1500 * time.Millisecond) // until no pool has a dead connection that it has yet to try
			c.outages.Add(1)
			c.count("database crash")
		}
	})
	c.judge()
}

func TestBudgetHoldsAcrossReplicas(t *testing.T) {
	const budget, price = 2.0, 0.01 // a reply is 1,000 tokens, at $10 a million
	database, config := startPostgres(t)
	reply := script.Reply{Text: "Yes.", Usage: script.Usage{Input: 10, Output: 1000}}
	quarter, half := make(chan struct{}), make(chan struct{})
	b := answering(t, "chat", func(req script.Request) script.Reply {
		switch req.N {
		case int(budget / price / 4):
			close(quarter)
		case int(budget / price / 2):
			close(half)
		}
		return reply
	}).withModel("price: {input: 0, output: 10}")
	config += chain(b) + fmt.Sprintf("policies: {default: {budget: {month: %v}}}\n", budget)
	c := &campaign{t: t, replicas: make([]atomic.Pointer[server], 2), counts: map[string]int{}}
	for i := range c.replicas {
		c.replicas[i].Store(serve(t, config))
	}
	var clients sync.WaitGroup
	for range parallel {
		clients.Go(func() {
			for b.asked() < 2*budget/price && t.Context().Err() == nil {
				r := talk("chat", "Hello.").send(t.Context(), c.replica().url)
				if r.status == http.StatusPaymentRequired {
					return
				}
				if r.err != nil {
					time.Sleep(backOff)
				}
			}
		})
	}
	receive(t, quarter)
	killed := time.Now()
	c.restart(0)
	receive(t, half)
	must(t, database.Crash())
	must(t, database.Up())
	clients.Wait()
	spent, most := float64(b.asked())*price, budget
	if time.Since(killed) > 10*time.Second { // the reservations of the calls that died with their replica may have lapsed
		most += parallel * price
	}
	if t.Logf("spent $%.2f of $%.2f", spent, budget); spent > most || spent < 0.75*budget {
		t.Error("the budget was passed, or refused much too early")
	}
}
