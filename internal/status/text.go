package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// Rows returns the status as labels and their texts. The texts may hold whatever a backend or a client has sent.
func (s *Status) Rows() (rows [][]string) {
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	if r := s.Run; r == nil {
		add("Run", "none yet; start an agent through tsugi, as with `tsugi claude`")
	} else {
		add("Run", r.ID+", last active "+s.lastActive())
		add("Model", s.model())
		if t := r.InPlaceOf; t != nil && t.Kind != "" && !slices.ContainsFunc(s.Failing, func(f Trouble) bool { return f.Model == t.Model }) {
			add("Why", t.Model+": "+t.reason())
		}
		for _, activity := range s.Now {
			add("Now", subject(activity)+" is "+Doing(activity, s.Time))
		}
		if len(s.Now) == 0 {
			add("Now", cmp.Or(r.state(), "idle"))
		}
		if r.Error != "" && len(s.Now) == 0 {
			add("Error", brief(r.Error))
		}
		add("This run", r.Totals.sentence())
	}
	if s.Others > 0 {
		add("Other runs", english.Plural(s.Others, "request", "")+" in flight")
	}
	add("Today (UTC)", s.Today.sentence())
	for _, budget := range s.Budgets {
		add("Budget", budget.sentence())
	}
	if len(s.Budgets) == 0 {
		add("Budget", "none is set")
	}
	for _, t := range s.Failing {
		calls := "its last call"
		if t.Failures > 1 {
			calls = fmt.Sprintf("its last %d calls", t.Failures)
		}
		add("Failing", fmt.Sprintf("%s failed %s, %s: %s", t.Model, calls, ago(t.Time, s.Time), t.reason()))
	}
	return rows
}

// Line returns the parts of a status line, the most pressing first.
func (s *Status) Line() []string {
	parts := []string{s.model()}
	if len(s.Now) > 0 {
		doing := Doing(s.lead(), s.Time)
		if role := s.lead().Role; role != run.Main {
			doing = subject(s.lead()) + " is " + doing
		}
		if more := len(s.Now) - 1; more > 0 {
			doing += fmt.Sprintf(" +%d more", more)
		}
		parts = append(parts, doing)
	}
	var totals Totals
	if r := s.Run; r != nil {
		if totals = r.Totals; len(s.Now) == 0 && r.state() != "" {
			parts = append(parts, r.state())
		}
		parts = append(parts, "run "+Dollars(totals.Cost))
	}
	parts = append(parts, "today "+Dollars(s.Today.Cost))
	if len(s.Budgets) > 0 {
		parts = append(parts, slices.MinFunc(s.Budgets, func(a, b Budget) int { return cmp.Compare(a.Left, b.Left) }).brief())
	}
	return append(parts, totals.counts(false)...)
}

// lead returns the request in flight that the user is waiting for: the run's own, if it has one.
func (s *Status) lead() store.Activity {
	return s.Now[max(0, slices.IndexFunc(s.Now, func(a store.Activity) bool { return a.Role == run.Main }))]
}

// model names the one that is working for the run, or else the last that did, with what the user should know of it.
func (s *Status) model() string {
	r := cmp.Or(s.Run, new(Run))
	model, paid, instead, escalated := r.Model, r.Paid, r.InPlaceOf, r.Escalated
	if len(s.Now) > 0 {
		if now := s.lead(); now.Model != "" && now.Model != model && (now.Role == run.Main || model == "") {
			if model, paid, instead, escalated = now.Model, now.Paid, nil, false; now.Failed != "" {
				instead = &Trouble{Model: now.Failed, Failures: 1}
			}
		}
	}
	if model == "" {
		return "no reply yet"
	}
	name := marked(model, paid)
	switch {
	case escalated:
		return name + ", which took over a stuck turn"
	case instead != nil:
		return name + " in place of " + instead.Model + instead.clause()
	case slices.ContainsFunc(s.Failing, func(t Trouble) bool { return t.Model == model && t.Failures > 1 }):
		return name + ", which is failing"
	}
	return name
}

func (s *Status) lastActive() string {
	if len(s.Now) > 0 {
		return "now"
	}
	return ago(s.Run.Updated, s.Time)
}

// state says why a run is at rest, unless that is as it should be.
func (r *Run) state() string {
	switch {
	case r.Stopped:
		return "stopped until a new message"
	case r.Error != "":
		return "the last request failed"
	case r.Stuck:
		return "stuck: it repeats itself"
	}
	return ""
}

func marked(model string, paid bool) string {
	if paid {
		return model + " (paid)"
	}
	return model
}

// subject names a request's model, and whom it works for.
func subject(a store.Activity) string {
	name := marked(cmp.Or(a.Model, "tsugi"), a.Paid)
	switch a.Role {
	case run.Subagent:
		return name + ", for a subagent,"
	case run.Side:
		return name + ", for a side request,"
	}
	return name
}

// clause follows the model's name.
func (t Trouble) clause() string {
	switch {
	case t.Kind == llm.OverBudget:
		return ", which is over budget"
	case t.Kind == llm.TooLong:
		return ", whose window is too small"
	case t.RuledOut:
		return ", which was ruled out"
	case t.Failures > 0:
		return ", which failed"
	}
	return ""
}

func (t Trouble) reason() string { return cmp.Or(brief(t.Message), string(t.Kind)) }

// brief keeps a backend's long error, or its page of HTML, to a line.
func brief(text string) string { return clip(text, 200) }

func clip(text string, width int) string {
	return runewidth.Truncate(strings.Join(strings.Fields(text), " "), width, "…")
}

func ago(then, now time.Time) string {
	if now.Sub(then) < 2*time.Second {
		return "just now"
	}
	return humanize.RelTime(then, now, "ago", "")
}

func (t Totals) sentence() string {
	if t.Requests == 0 {
		return "no request has ended"
	}
	return strings.Join(append([]string{t.spending()}, t.counts(true)...), ", ")
}

func (t Totals) spending() string {
	return Dollars(t.Cost) + " for " + english.Plural(t.Requests, "request", "")
}

// counts leaves out what is zero or unknown, unless all are asked for.
func (t Totals) counts(all bool) (parts []string) {
	if t.CacheHitRate != nil {
		parts = append(parts, fmt.Sprintf("%.0f%% cached", 100**t.CacheHitRate))
	} else if all {
		parts = append(parts, "cache hits unknown")
	}
	if all || t.Repairs > 0 {
		parts = append(parts, english.Plural(t.Repairs, "repair", ""))
	}
	if all || t.Rescues > 0 {
		parts = append(parts, english.Plural(t.Rescues, "rescue", ""))
	}
	if t.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", t.Failed))
	}
	return parts
}

func usd(dollars float64) string { return Dollars(cost.Amount{USD: dollars}) }

var periods = map[string]string{"run": "for this run", "day": "today", "month": "this month"}

// When names its period.
func (b Budget) When() string { return periods[b.Period] }

func (b Budget) brief() string {
	if b.UsedUp() {
		return "no budget left " + b.When()
	}
	return usd(b.Left) + " left " + b.When()
}

func (b Budget) sentence() string {
	text := b.brief() + ", of " + usd(b.Limit)
	if b.Policy != "" && b.Policy != config.DefaultPolicy {
		text += " for " + b.Policy
	}
	if b.Unsettled > 0 {
		text += "; " + usd(b.Unsettled) + " is counted for calls whose process was killed"
	}
	if b.Reserved > 0 {
		text += "; calls in flight may take up to " + usd(b.Reserved)
	}
	return text
}
