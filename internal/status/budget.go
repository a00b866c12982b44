package status

import (
	"context"
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/relay"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// A Budget is one limit on spending, in USD.
type Budget struct {
	Period    string  `json:"period"`          // run, day or month; the last two are of UTC
	Policy    string  `json:"policy,omitzero"` // a run has the lowest limit of all its policies, so its budget names none
	Limit     float64 `json:"limit_usd"`
	Spent     float64 `json:"spent_usd"`
	Unsettled float64 `json:"unsettled_usd,omitzero"` // the part of that for calls whose process was killed, at the most that they can cost
	Reserved  float64 `json:"reserved_usd"`           // for calls in flight, at the most that they can cost
	Left      float64 `json:"left_usd"`               // the limit less what is spent
}

// UsedUp reports whether nothing is left.
func (b Budget) UsedUp() bool { return b.Left <= 0 }

// Budgets returns the daily and monthly budgets that a viewer draws on, or for an admin all.
func Budgets(ctx context.Context, st *store.Store, cfg *config.Config, viewer store.Viewer, now time.Time) ([]Budget, error) {
	return readBudgets(ctx, st, cfg.PoliciesOf(viewer.Caller, viewer.Admin), nil, now)
}

// RunBudget returns that of a run, under the policies of one of its requests, or nil if it has none.
func RunBudget(ctx context.Context, st *store.Store, cfg *config.Config, id run.Identity, r *store.Request) (*Budget, error) {
	budgets, err := readBudgets(ctx, st, PoliciesOf(cfg, r), &id, time.Now())
	if err != nil || len(budgets) == 0 || budgets[0].Period != "run" {
		return nil, err
	}
	return &budgets[0], nil
}

// PoliciesOf returns those of a request's caller, and any that its header asked for.
func PoliciesOf(cfg *config.Config, r *store.Request) []*config.Policy {
	policies := cfg.PoliciesOf(r.Run.Caller, false)
	for _, name := range r.Policies {
		if policy := cfg.Policies[name]; policy != nil && !slices.Contains(policies, policy) {
			policies = append(policies, policy)
		}
	}
	return policies
}

// readBudgets includes a run's own, as the first, unless that run is nil.
func readBudgets(ctx context.Context, st *store.Store, policies []*config.Policy, id *run.Identity, now time.Time) ([]Budget, error) {
	budgets := []Budget{}
	var accounts []store.Account
	add := func(policy string, account store.Account) {
		period, _, _ := strings.Cut(account.Name, "/")
		accounts, budgets = append(accounts, account), append(budgets, Budget{Period: period, Policy: policy, Limit: account.Limit})
	}
	if id != nil {
		all := relay.Accounts(policies, *id, now)
		if i := slices.IndexFunc(all, func(a store.Account) bool { return a.Name == store.RunAccount(*id) }); i >= 0 {
			add("", all[i])
		}
	}
	for _, policy := range policies {
		for _, account := range relay.PeriodAccounts(policy, now) {
			add(policy.Name, account)
		}
	}
	balances, err := st.Balances(ctx, accounts)
	for i, balance := range balances {
		b := &budgets[i]
		b.Spent, b.Unsettled, b.Reserved, b.Left = balance.Spent, balance.Unsettled, balance.Reserved, max(0, b.Limit-balance.Spent)
	}
	return budgets, err
}
