package relay

import (
	"errors"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// heldRetry is how long a client is asked to wait for other calls to give their reservations back.
const heldRetry = 5 * time.Second

// PeriodAccounts returns a policy's budgets for the day and the month of a time.
func PeriodAccounts(policy *config.Policy, at time.Time) (accounts []store.Account) {
	if limit := policy.Budget.Day; limit != nil {
		accounts = append(accounts, store.Account{Name: "day/" + policy.Name + at.UTC().Format("/2006-01-02"), Limit: *limit})
	}
	if limit := policy.Budget.Month; limit != nil {
		accounts = append(accounts, store.Account{Name: "month/" + policy.Name + at.UTC().Format("/2006-01"), Limit: *limit})
	}
	return accounts
}

// budgets returns the accounts that a job draws on. Subagents draw on their root's.
func (j *Job) budgets() (accounts []store.Account) {
	var runLimits []float64
	for _, policy := range j.Policies {
		accounts = append(accounts, PeriodAccounts(policy, j.Time)...)
		if policy.Budget.Run != nil {
			runLimits = append(runLimits, *policy.Budget.Run)
		}
	}
	if runLimits != nil {
		accounts = append(accounts, store.Account{Name: "run/" + j.scoped(j.Run.Root), Limit: slices.Min(runLimits)})
	}
	return accounts
}

// readBudget tells the router what is left. Reservations do not count here: they are far above what calls cost, and
// would cut replies short and move runs. A budget that cannot be read has nothing left, and free models go on.
func (x *exchange) readBudget(ask *route.Ask) {
	if x.accounts = x.budgets(); len(x.accounts) == 0 {
		return
	}
	spent, err := x.store.Settled(x.ctx, x.accounts)
	if err != nil {
		x.note("the budget cannot be read: " + err.Error())
		ask.Budget, ask.BudgetShare, x.unaudited = 0, 0, err
		return
	}
	for i, account := range x.accounts {
		if left := max(0, account.Limit-spent[i]); left < ask.Budget {
			if ask.Budget, ask.BudgetShare = left, 0; left > 0 {
				ask.BudgetShare = left / account.Limit
			}
		}
	}
}

// paying makes a call with its highest cost set aside, and then reports how it went and what it did cost.
func (x *exchange) paying(attempt route.Attempt, call func() route.Outcome) *llm.Fault {
	var reservation *store.Reservation
	var err error
	if attempt.Reserve > 0 && len(x.accounts) > 0 {
		reservation, err = x.store.Reserve(x.ctx, x.accounts, attempt.Reserve)
	}
	var outcome route.Outcome
	switch start := time.Now(); {
	case errors.Is(err, store.ErrOverBudget): // it was covered when the trip was planned
		outcome.Fault = llm.Faultf(llm.OverBudget, "it may cost $%.4f, and parallel requests hold too much of the budget",
			attempt.Reserve)
		outcome.Fault.RetryAfter = heldRetry
	case err != nil:
		outcome.Fault, x.unaudited = llm.Faultf(llm.Refused, "its cost cannot be reserved: %v", err), err
	default:
		outcome = call()
		outcome.Elapsed = time.Since(start)
	}
	cost := x.trip.Report(outcome, time.Now())
	if reservation != nil {
		x.store.Settle(reservation, cost)
	}
	x.record.Cost += cost
	x.record.Usage.Add(outcome.Usage)
	return outcome.Fault
}
