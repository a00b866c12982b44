package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/cost"
	"tsugi/internal/relay"
	"tsugi/internal/store"
)

type totalsReport struct {
	Since time.Time `json:"since"`
	*store.Report
	Trials   []store.Trial `json:"trials"`
	Unpriced []string      `json:"unpriced_models,omitempty"` // those with an attempt whose cost is unknown
}

func reportCommand() *cobra.Command {
	var (
		source app.Source
		days   int
		caller string
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up paths, cache hits, cost and recoveries by model, route, caller and day, and judge trials",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const century = 36500
			if days < 1 || days > century {
				return errors.New("--days must be from 1, which is today, to " + strconv.Itoa(century))
			}
			report, err := readReport(cmd, source, viewerOf(caller), days)
			if err != nil {
				return err
			}
			return printResult(cmd, report, printReport)
		},
	}
	configFlag(cmd, &source.Config)
	cmd.Flags().IntVar(&days, "days", 30, "how many days of UTC to cover, today included")
	cmd.Flags().StringVar(&caller, "caller", "", "cover only the requests of the key with this name")
	jsonFlag(cmd)
	return cmd
}

func readReport(cmd *cobra.Command, source app.Source, viewer store.Viewer, days int) (*totalsReport, error) {
	ctx := cmd.Context()
	st, err := openStore(cmd, source)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	report := &totalsReport{Since: time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-days)}
	if report.Report, err = st.Report(ctx, viewer, report.Since); err != nil {
		return nil, err
	}
	for _, tally := range report.Models {
		if tally.Cost.Unknown {
			report.Unpriced = append(report.Unpriced, tally.Name)
		}
	}
	report.Trials, err = st.Trials(ctx, viewer, report.Since)
	if err != nil {
		return nil, err
	}
	cfg, err := source.Inspect()
	for i := 0; i < len(report.Trials) && err == nil; i++ {
		report.Trials[i].NoteIfIdle(cfg.Routes)
	}
	return report, err
}

func printReport(w io.Writer, report *totalsReport) {
	since := report.Since.Format(time.DateOnly)
	if report.Total.Requests == 0 {
		fmt.Fprintf(w, "No requests since %s. Start an agent with `tsugi claude`, or look further back with --days.\n", since)
		return
	}
	// One table, so that the columns of all its parts line up.
	var rows [][]string
	part := func(title string, tallies ...*store.Tally) {
		rows = append(rows, nil, []string{title, "REQUESTS", "NATIVE", "TEXT", "REPAIRED", "RESCUED", "FAILED", "CACHED",
			"RUNS", "COST", "A RUN", "SWITCHES", "RECOVERED", "TIME", "ATTEMPTS", "FAILURES", "FINISHED"})
		for _, tally := range tallies {
			rows = append(rows, tallyRow(tally))
		}
	}
	unnamed := func(t *store.Tally) bool { return t.Name == "" }
	part("MODEL", slices.DeleteFunc(slices.Clone(report.Models), unnamed)...)
	part("ROUTE", slices.DeleteFunc(slices.Clone(report.Routes), unnamed)...)
	if slices.ContainsFunc(report.Callers, func(t *store.Tally) bool { return t.Name != "" }) {
		part("CALLER", report.Callers...)
	}
	part("DAY", append(report.Days, &report.Total)...)
	for _, trial := range report.Trials {
		trial.Trial.Name, trial.Incumbent.Name = sideNames(&trial)
		part("TRIAL ON "+trial.Route, &trial.Trial, &trial.Incumbent)
	}
	fmt.Fprintf(w, "Since %s, UTC. Costs have cache reads and writes priced in.\n", since)
	printTable(w, rows)
	if i := slices.IndexFunc(report.Models, unnamed); i >= 0 {
		own := report.Models[i]
		fmt.Fprintf(w, "\nRequests that reached no model, and count under none: %d that tsugi answered with a stop, %d that failed.\n",
			own.Requests-own.Errors, own.Errors)
	}
	var failed []string
	for _, model := range report.Models {
		if model.Attempts > 0 && model.Failures == model.Attempts && model.Errors == model.Requests {
			failed = append(failed, model.Name)
		}
	}
	remark := func(format string, models []string) {
		if len(models) > 0 {
			fmt.Fprintf(w, format, printable(strings.Join(models, ", ")))
		}
	}
	remark("\nEvery attempt failed on %s.\n", failed)
	remark("\nThe cost is unknown where a model had no price: %s. A `price` in the config counts from then on.\n", report.Unpriced)
	for _, trial := range report.Trials {
		printVerdict(w, &trial)
	}
}

func tallyRow(t *store.Tally) []string {
	figure := func(format string, scale float64, value *float64) string {
		if value == nil {
			return "-"
		}
		return fmt.Sprintf(format, scale**value)
	}
	row := []string{cmp.Or(t.Name, "(no key)"), strconv.Itoa(t.Requests)}
	for _, path := range []string{relay.PathNative, relay.PathText, relay.PathRepaired, relay.PathRescued, relay.PathFailed} {
		row = append(row, strconv.Itoa(t.Paths[path]))
	}
	perRun := "-"
	if t.Runs > 0 {
		perRun = cost.Amount{USD: t.Cost.USD / float64(t.Runs), Unknown: t.Cost.Unknown}.String()
	}
	finished := "-"
	if judged := t.Finished + t.Unfinished; judged > 0 {
		finished = fmt.Sprintf("%d/%d", t.Finished, judged)
	}
	return append(row, figure("%.0f%%", 100, t.CacheHitRate), strconv.Itoa(t.Runs), t.Cost.String(), perRun,
		strconv.Itoa(t.Switches), figure("%.0f%%", 100, t.RecoveryRate), figure("%.1fs", 1, t.MeanSeconds),
		strconv.Itoa(t.Attempts), strconv.Itoa(t.Failures), finished)
}
