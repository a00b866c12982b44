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

// readBudget tells the router what is left. A budget that cannot be read has nothing left, and free models go on.
func (x *exchange) readBudget(ask *route.Ask) {
	if x.accounts = x.budgets(); len(x.accounts) == 0 {
		return
	}
	spent, err := x.store.Spent(x.ctx, x.accounts)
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
	case errors.Is(err, store.ErrOverBudget):
		outcome.Fault = llm.Faultf(llm.OverBudget, "the budget does not cover the $%.4f that it may cost", attempt.Reserve)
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
