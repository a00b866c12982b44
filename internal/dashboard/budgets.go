package dashboard

import (
	"context"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/status"
	"tsugi/internal/store"
)

type budget struct {
	status.Budget
	ShortFor string // a model whose latest call it would not cover
}

// budgets goes by some requests, newest first, to see which are short. Calls stop just before the limit, and where
// depends on the prompt and the model.
func (d *Dashboard) budgets(ctx context.Context, cfg *config.Config, f frame, latest []*store.Request) (all []budget, _ error) {
	budgets, err := status.Budgets(ctx, d.Store, cfg, f.Viewer, f.Now)
	for _, b := range budgets {
		all = append(all, budget{b, shortFor(b, cfg, latest)})
	}
	return all, err
}

func shortFor(b status.Budget, cfg *config.Config, latest []*store.Request) string {
	called := map[string]bool{} // since
	for _, r := range latest {
		if !slices.ContainsFunc(status.PoliciesOf(cfg, r), func(p *config.Policy) bool { return p.Name == b.Policy }) {
			continue
		}
		for _, out := range r.Decision.RuledOut {
			if out.NeedsUSD > b.Left && !called[out.Model] {
				return out.Model
			}
		}
		for _, attempt := range r.Decision.Attempts {
			called[attempt.Model] = true
		}
	}
	return ""
}

// Problem follows its name in a sentence. It is "" if the budget stops no call.
func (b budget) Problem() string {
	switch {
	case b.UsedUp():
		return "is spent"
	case b.ShortFor != "":
		return "has too little left for " + b.ShortFor
	}
	return ""
}

// nearlySpent is the share of a budget that is gone when it is marked.
const nearlySpent = 0.9

// Tone colours its bar.
func (b budget) Tone() tone {
	switch {
	case b.Problem() != "":
		return bad
	case b.Spent >= nearlySpent*b.Limit:
		return warning
	}
	return good
}

// Widths returns how much of its bar is spent, and how much is spent or reserved, as percentages.
func (b budget) Widths() [2]float64 {
	if b.Limit <= b.Spent {
		return [2]float64{100, 100}
	}
	return [2]float64{100 * b.Spent / b.Limit, min(100, 100*(b.Spent+b.Reserved)/b.Limit)}
}
