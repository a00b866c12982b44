package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/bench"
	"tsugi/internal/config"
	"tsugi/internal/launch"
)

// setupFlags adds the flags of the commands that measure real models, with a command's own defaults.
func setupFlags(cmd *cobra.Command, setup *bench.Setup, out string, maxTokens int) {
	configFlag(cmd, &setup.Source.Config)
	flags := cmd.Flags()
	flags.StringVar(&setup.Source.Upstream, "upstream", "", "the URL of a model server, in place of a config")
	flags.IntVar(&setup.Source.Port, "port", 0, "measure the tsugi that runs on this port; its key goes in "+launch.KeyVariable)
	flags.StringArrayVar(&setup.Names, "model", nil, "a model to measure; may be repeated (default: the one that agents get)")
	flags.IntVar(&setup.MaxTokens, "max-tokens", maxTokens, "the limit of each reply, reasoning included")
	flags.StringVar(&setup.Dir, "out", out, "the folder for the results")
	flags.BoolVar(&setup.AgreedToPay, "yes", false, "agree to the cost of paid models")
	flags.Bool("json", false, "print the results as JSON")
}

// A modelBenchmark is bench live or bench tasks.
type modelBenchmark[E bench.Entry, Results any] interface {
	bench.Benchmark[E]
	Check() error
	Cost(*config.Model) string
	Report([]E) (Results, error)
}

// runBenchmark goes on from the results in a journal, and prints what they all add up to.
func runBenchmark[E bench.Entry, Results any](cmd *cobra.Command, setup *bench.Setup, benchmark modelBenchmark[E, Results],
	journalFile, unit string, printText func(w io.Writer, dir string, results Results),
) error {
	ctx, dir := cmd.Context(), setup.Dir
	if err := benchmark.Check(); err != nil {
		return err
	}
	tsugi := &app.App{Version: version, Log: slog.New(slog.DiscardHandler), NoTraces: true}
	defer tsugi.Close()
	if err := setup.Start(ctx, tsugi, benchmark.Cost); err != nil {
		return err
	}
	journal, err := bench.OpenJournal[E](setup, journalFile)
	if err != nil {
		return err
	}
	if earlier := len(journal.Entries); earlier > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Going on from the %d results in %s. To measure afresh, give another --out.\n", earlier, dir)
	}
	progress, clearLine := progressLine(cmd.ErrOrStderr(), unit)
	stopped := journal.Fill(ctx, benchmark, progress)
	clearLine()
	if ctx.Err() != nil {
		stopped = errors.New("interrupted")
	}
	if stopped != nil {
		stopped = fmt.Errorf("%s\nThe results so far are kept in %s", printable(stopped.Error()), dir) // it may quote a server
	}
	results, err := benchmark.Report(journal.Entries)
	if err = errors.Join(stopped, err, journal.Close()); err != nil {
		return err
	}
	return printResult(cmd, results, func(w io.Writer, results Results) { printText(w, dir, results) })
}

// progressLine returns functions that draw and clear one line. Anywhere but on a terminal, each tenth gets a line.
func progressLine(w io.Writer, unit string) (draw bench.Progress, clearLine func()) {
	if !isTerminal(w) {
		return func(model string, done, total int) {
			if done%max(1, total/10) == 0 {
				fmt.Fprintf(w, "%s: %d of %d %s done\n", printable(model), done, total, unit)
			}
		}, func() {}
	}
	clearLine = func() { fmt.Fprint(w, "\r\x1b[K") }
	return func(model string, done, total int) {
		const width = 20
		clearLine()
		fmt.Fprintf(w, "[%-*s] %d/%d %.40s", width, strings.Repeat("=", width*done/total), done, total, printable(model))
	}, clearLine
}
