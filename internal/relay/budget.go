package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// reservedRetry is how long a client is asked to wait for other calls to give their reservations back.
const reservedRetry = 5 * time.Second

// PeriodAccounts returns a policy's budgets for the day and the month of a time.
func PeriodAccounts(policy *config.Policy, at time.Time) (accounts []store.Account) {
	year, month, day := at.UTC().Date()
	add := func(period string, limit *float64, day int, layout string) {
		if start := time.Date(year, month, day, 0, 0, 0, 0, time.UTC); limit != nil {
			accounts = append(accounts, store.Account{
				Name: period + "/" + policy.Name + start.Format(layout), Title: "the " + period + "'s budget of " + policy.Name,
				Limit: *limit, Since: start, Callers: policy.Callers, Everyone: policy.Name == config.DefaultPolicy,
			})
		}
	}
	add("day", policy.Budget.Day, day, "/2006-01-02")
	add("month", policy.Budget.Month, 1, "/2006-01")
	return accounts
}

// A budget is the money that one request may draw on.
type budget struct {
	store    *store.Store
	accounts []store.Account
	left     float64 // USD of the tightest account, or +Inf
	tightest store.Account
	share    float64 // the share of that account which is left
	err      error   // why the store could not be asked
}

// readBudget finds what is left. Reservations do not count here: they are far above what calls cost, and would cut
// replies short and move runs. A budget that cannot be read has nothing left, and free models go on.
func readBudget(ctx context.Context, st *store.Store, req *Request, record *store.Request) budget {
	b := budget{store: st, accounts: Accounts(req.Policies, req.Run, req.Time), left: math.Inf(1), share: 1}
	if len(b.accounts) == 0 {
		return b
	}
	var balances []store.Balance
	balances, b.err = st.Balances(ctx, b.accounts)
	if slices.ContainsFunc(req.Policies, func(policy *config.Policy) bool { return policy.Budget.Run != nil }) {
		b.err = cmp.Or(b.err, req.rootErr)
	}
	if b.err != nil {
		record.Note(NoteBudgetUnread, b.err.Error())
		b.left, b.share = 0, 0
		return b
	}
	for i, account := range b.accounts {
		if left := max(0, account.Limit-balances[i].Spent); left < b.left {
			if b.left, b.share, b.tightest = left, 0, account; left > 0 {
				b.share = left / account.Limit
			}
		}
	}
	return b
}

// Accounts returns those that a run draws on at a time, under some policies. Subagents draw on their root's.
func Accounts(policies []*config.Policy, id run.Identity, at time.Time) (accounts []store.Account) {
	var runLimits []float64
	for _, policy := range policies {
		accounts = append(accounts, PeriodAccounts(policy, at)...)
		if policy.Budget.Run != nil {
			runLimits = append(runLimits, *policy.Budget.Run)
		}
	}
	if runLimits != nil {
		accounts = append(accounts, store.Account{Name: store.RunAccount(id), Title: "the run's budget", Limit: slices.Min(runLimits)})
	}
	return accounts
}

// applies reports whether a call that may cost so much needs a reservation.
func (b *budget) applies(usd float64) bool { return usd > 0 && len(b.accounts) > 0 }

// reserve sets the highest cost of a call aside. The reservation is nil if none is needed.
func (b *budget) reserve(ctx context.Context, usd float64) (*store.Reservation, *llm.Fault) {
	if !b.applies(usd) {
		return nil, nil
	}
	reservation, err := b.store.Reserve(ctx, b.accounts, usd)
	if errors.Is(err, store.ErrOverBudget) { // it was covered when the request was planned
		fault := llm.Faultf(llm.OverBudget, "it may cost $%.4f, and parallel requests hold too much of the budget", usd)
		fault.RetryAfter = reservedRetry
		return nil, fault
	} else if err != nil {
		b.err = err
		return nil, llm.Faultf(llm.Refused, "its cost cannot be reserved: %v", err)
	}
	return reservation, nil
}

// settle books a call's cost. It can have one without a reservation, if the provider charges for what its price makes free.
func (b *budget) settle(ctx context.Context, reservation *store.Reservation, usd float64) {
	if reservation == nil && b.applies(usd) {
		reservation, b.err = b.store.Reserve(context.WithoutCancel(ctx), b.accounts, 0)
	}
	b.store.Settle(reservation, usd)
}

// explain names the budget that ran out. It replaces a fault that only the store's failure caused: agents give up on a
// spent budget, and this may not be.
func (b *budget) explain(fault *llm.Fault) *llm.Fault {
	if b.err != nil && (fault.Kind == llm.OverBudget || fault.Kind == llm.Refused) {
		return llm.Faultf(llm.Down, "the budget cannot be checked: %v", b.err)
	}
	if fault.Kind == llm.OverBudget {
		fault.Message = fault.Message.Map(func(why string) string { return fmt.Sprintf("%s (%s is $%g)", why, b.tightest.Title, b.tightest.Limit) })
	}
	return fault
}
