package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/relay"
	"tsugi/internal/store"
)

type totalsReport struct {
	Since time.Time `json:"since"`
	*store.Report
	Trials   []store.Trial `json:"trials"`
	Unpriced []string      `json:"unpriced_models,omitempty"` // paid ones whose cost counts as 0
}

func reportCommand() *cobra.Command {
	var (
		source app.Source
		days   int
		caller string
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up paths, cache hits, cost and recoveries by model, route and day",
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
	cfg, st, err := openStore(cmd, source)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	report := &totalsReport{Since: time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-days)}
	if report.Report, err = st.Report(ctx, viewer, report.Since); err != nil {
		return nil, err
	}
	for _, tally := range report.Models {
		model := cfg.Models[tally.Name]
		if model != nil && model.Price == nil && cfg.Backends[model.Backend].Paid {
			report.Unpriced = append(report.Unpriced, model.Name)
		}
	}
	report.Trials, err = st.Trials(ctx, viewer, report.Since)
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
			"RUNS", "COST", "A RUN", "SWITCHES", "RECOVERED", "TIME"})
		for _, tally := range tallies {
			rows = append(rows, tallyRow(tally))
		}
	}
	part("MODEL", report.Models...)
	part("ROUTE", report.Routes...)
	part("DAY", append(report.Days, &report.Total)...)
	for _, trial := range report.Trials {
		trial.Trial.Name += " (trial)"
		trial.Incumbent.Name = cmp.Or(trial.Incumbent.Name, "none yet") + " (incumbent)"
		part("TRIAL ON "+trial.Route, &trial.Trial, &trial.Incumbent)
	}
	fmt.Fprintf(w, "Since %s, UTC. Costs have cache reads and writes priced in.\n", since)
	printTable(w, rows)
	if len(report.Unpriced) > 0 {
		fmt.Fprintf(w, "\nCosts are too low: set a price in the config for %s.\n", printable(strings.Join(report.Unpriced, ", ")))
	}
}

func tallyRow(t *store.Tally) []string {
	figure := func(format string, scale float64, value *float64) string {
		if value == nil {
			return "-"
		}
		return fmt.Sprintf(format, scale**value)
	}
	row := []string{cmp.Or(t.Name, "(none)"), strconv.Itoa(t.Requests)}
	for _, path := range []string{relay.PathNative, relay.PathText, relay.PathRepaired, relay.PathRescued, relay.PathFailed} {
		row = append(row, strconv.Itoa(t.Paths[path]))
	}
	return append(row, figure("%.0f%%", 100, t.CacheHitRate), strconv.Itoa(t.Runs), figure("$%.4f", 1, &t.Cost),
		figure("$%.4f", 1, t.CostPerRun), strconv.Itoa(t.Switches), figure("%.0f%%", 100, t.RecoveryRate),
		figure("%.1fs", 1, t.MeanSeconds))
}
