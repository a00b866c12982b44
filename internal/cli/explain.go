package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/cost"
	"tsugi/internal/progress"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

func explainCommand() *cobra.Command {
	var source app.Source
	cmd := &cobra.Command{
		Use:   "explain REQUEST",
		Short: "Show why a request went where it did",
		Long: "Shows which models were ruled out and why, the parts of each score, and each attempt.\n" +
			"A request's id is in its log line, and in the X-Tsugi-Request header of its reply.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			st, err := openStore(cmd, source)
			if err != nil {
				return err
			}
			defer st.Close()
			request, err := awaitRequest(cmd.Context(), st, store.Viewer{Admin: true}, args[0])
			if err != nil {
				return err
			}
			return printResult(cmd, request, printExplanation)
		},
	}
	configFlag(cmd, &source.Config)
	jsonFlag(cmd)
	return cmd
}

// awaitRequest gives a server the moment that it takes to write a request which has just ended.
func awaitRequest(ctx context.Context, st *store.Store, viewer store.Viewer, id string) (*store.Request, error) {
	for start := time.Now(); ; {
		request, err := st.Request(ctx, viewer, id)
		if !errors.Is(err, store.ErrNotFound) {
			return request, err
		}
		if time.Since(start) > 500*time.Millisecond {
			return nil, fmt.Errorf("the store has no request %q; `tsugi runs show RUN` lists those of a run", id)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func printExplanation(w io.Writer, r *store.Request) {
	d := &r.Decision
	facts := [][]string{
		{"request", fmt.Sprintf("%s, for the model %q", r.ID, r.Requested)},
		{"run", fmt.Sprintf("%s (%s)", r.Run.ID, r.Run.Role)},
	}
	if d.Route != "" {
		home := fmt.Sprintf("%s before, %s after (%s)", cmp.Or(d.Home, "none"), cmp.Or(d.State.Home, "none"), d.Result)
		if d.Side {
			home = cmp.Or(d.State.Home, "none") + ", which a side request neither uses nor changes"
		}
		facts = append(facts, []string{"route", d.Route + ", ranked by " + d.Rank},
			[]string{"home", fmt.Sprintf("%s; switches %d, recoveries %d", home, d.State.Switches, d.State.Recoveries)})
	}
	if d.Progress != "" {
		facts = append(facts, []string{"stuck", "the step taken: " + string(d.Progress)})
	}
	if len(d.Ranked) > 0 && d.Progress != progress.Stop {
		facts = append(facts, []string{"choice", d.Ranked[0].Model + ", as " + d.Why})
	}
	learnt := d.Learnt()
	for _, model := range slices.Sorted(maps.Keys(learnt)) {
		for _, q := range learnt[model] {
			facts = append(facts, []string{"quirk", fmt.Sprintf("%s of %s, learnt from a refusal", q, model)})
		}
	}
	for _, note := range r.NoteTexts() {
		facts = append(facts, []string{"note", note})
	}
	outcome := fmt.Sprintf("%s, from %s", r.Path, cmp.Or(r.Model, "tsugi itself"))
	if r.Failed() {
		outcome = fmt.Sprintf("HTTP %d: %s", r.Status, r.Error)
	}
	printTable(w, append(facts, []string{"reply", outcome}, []string{"cost", costCell(d.Cost, d.Estimated())}))

	ruledOut := [][]string{{"RULED OUT", "BECAUSE"}}
	for _, out := range d.RuledOut {
		ruledOut = append(ruledOut, []string{out.Model, out.Reason.String()})
	}
	printSections(w, ruledOut, scoreRows(d), attemptRows(d))
}

func scoreRows(d *route.Decision) [][]string {
	rows := [][]string{{"RANKED", "SCORE", "TOKENS", "CACHED", "THIS CALL", fmt.Sprintf("RUN OF %.3g", d.Horizon),
		"P95", "PREFILL", "QUEUE", "GOOD", "NOTES"}}
	for _, s := range d.Ranked {
		var notes []string
		if s.Region != "" {
			notes = append(notes, "region "+s.Region)
		}
		if s.Resting {
			notes = append(notes, "resting")
		}
		if s.Effort != "" {
			notes = append(notes, "effort "+s.Effort)
		}
		p95 := "untimed"
		if s.P95 > 0 {
			p95 = fmt.Sprintf("%.2fs", s.P95)
		}
		rows = append(rows, []string{s.Model, fmt.Sprintf("%.4g", s.Total), strconv.Itoa(s.Tokens), strconv.Itoa(s.Cached),
			cost.Amount{USD: s.RequestUSD, Unknown: s.PriceUnknown}.String(),
			cost.Amount{USD: s.RunUSD, Unknown: s.PriceUnknown}.String(), p95,
			fmt.Sprintf("%.2fs", s.Prefill), fmt.Sprintf("%.2fs", s.Queue), fmt.Sprintf("%.0f%%", 100*s.Good),
			strings.Join(notes, ", ")})
	}
	return rows
}

func attemptRows(d *route.Decision) [][]string {
	rows := [][]string{{"ATTEMPT", "WHY", "INPUT", "CACHED", "OUTPUT", "COST", "TIME", "RESULT"}}
	for _, step := range d.Attempts {
		cached, result := "unknown", "ok"
		if step.Usage.CacheKnown {
			cached = strconv.Itoa(step.Usage.CacheRead)
		}
		if step.Fault != nil {
			result = step.Result() + ": " + step.Fault.Message.String()
		}
		rows = append(rows, []string{step.Model, string(step.Why), strconv.Itoa(step.Usage.Input), cached,
			strconv.Itoa(step.Usage.Output), costCell(step.Cost, step.Estimated),
			fmt.Sprintf("%dms", step.ElapsedMS), result})
	}
	return rows
}

// costCell says so if a cost, and the counts beside it, rest on an estimate.
func costCell(amount cost.Amount, estimated bool) string {
	if estimated {
		return amount.String() + " (estimated)"
	}
	return amount.String()
}
