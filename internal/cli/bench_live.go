package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/bench"
	"tsugi/internal/config"
	"tsugi/internal/doctor"
	"tsugi/internal/launch"
	"tsugi/internal/relay"
	"tsugi/internal/server"
	"tsugi/internal/store"
)

// A liveBench is one run of tsugi bench live.
type liveBench struct {
	bench.Live
	options     serveOptions
	models      []string
	out         string
	yes, asJSON bool
}

func benchLiveCommand() *cobra.Command {
	var b liveBench
	cmd := &cobra.Command{
		Use:   "live",
		Short: "Score real models on tool calls, directly and through tsugi",
		Long: "Sends the same requests to each model directly and through tsugi, and counts the replies that call the\n" +
			"right tool with the right arguments. It starts a tsugi of its own, in which no model stands in for another.\n" +
			"The same command again goes on from where it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd) },
	}
	configFlag(cmd, &b.options.config)
	flags := cmd.Flags()
	flags.StringVar(&b.options.upstream, "upstream", "", "the URL of a model server, in place of a config")
	flags.IntVar(&b.options.port, "port", 0, "measure the tsugi that runs on this port; its key goes in "+launch.KeyVariable)
	flags.StringArrayVar(&b.models, "model", nil, "a model to measure; may be repeated (default: the one that agents get)")
	flags.IntVarP(&b.Requests, "n", "n", 100, "requests in each cell")
	flags.StringSliceVar(&b.Prompts, "prompt", bench.LivePrompts(), "the prompts")
	flags.StringSliceVar(&b.Temperatures, "temperature", []string{bench.DefaultTemperature}, "temperatures, as in 0,default")
	flags.IntSliceVar(&b.Depths, "depth", []int{0}, "numbers of earlier turns with a call, as in 0,4")
	flags.IntVar(&b.MaxTokens, "max-tokens", 2048, "the limit of each reply, reasoning included")
	flags.StringVar(&b.out, "out", "tsugi-bench", "the folder for the results")
	flags.BoolVar(&b.yes, "yes", false, "agree to the cost of paid models")
	flags.BoolVar(&b.asJSON, "json", false, "print the results as JSON")
	cmd.AddCommand(benchCompareCommand())
	return cmd
}

func (b *liveBench) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if err := b.Check(); err != nil {
		return err
	}
	cfg, err := b.choose(ctx)
	if err != nil {
		return err
	}
	if err := b.checkCost(cfg); err != nil {
		return err
	}
	if b.URL, b.Key = launch.URL(cfg.Listen), os.Getenv(launch.KeyVariable); b.options.port == 0 {
		stop, err := b.serveAlone(ctx, cfg)
		if err != nil {
			return err
		}
		defer stop()
	} else if launch.Running(ctx, b.URL) == "" {
		return fmt.Errorf("no tsugi answers at %s; start one, or leave out --port", b.URL)
	}
	journal, err := bench.OpenJournal(b.out)
	if err != nil {
		return err
	}
	if n := journal.Len(); n > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Going on from the %d results in %s. To measure afresh, give another --out.\n", n, b.out)
	}
	progress, clearLine := progressLine(cmd.ErrOrStderr())
	stopped := b.Run(ctx, journal, progress)
	clearLine()
	if ctx.Err() != nil {
		stopped = errors.New("interrupted")
	}
	results, err := journal.Close()
	switch {
	case stopped != nil:
		return errors.Join(fmt.Errorf("%w\nThe results so far are kept in %s", stopped, b.out), err)
	case err != nil:
		return err
	case b.asJSON:
		return printJSON(cmd.OutOrStdout(), results)
	}
	b.print(cmd.OutOrStdout(), results)
	return nil
}

// choose finds the models to measure.
func (b *liveBench) choose(ctx context.Context) (*config.Config, error) {
	cfg, err := b.options.load()
	if err != nil {
		return nil, err
	}
	cfg, found := b.options.discover(ctx, cfg)
	if b.models == nil {
		b.models = found.Default[:min(1, len(found.Default))]
	}
	if len(cfg.Models) == 0 {
		return nil, errors.New(found.String())
	}
	if len(b.models) == 0 {
		return nil, errors.New("no route takes every model name, so name a model with --model")
	}
	models, err := doctor.Patients(cfg, found, b.models)
	for _, model := range models {
		listing := found.Server(model.Backend).Find(model.ID)
		b.Models = append(b.Models, bench.LiveModel{
			Model: model, Backend: cfg.Backends[model.Backend], Digest: listing.Digest, Quantisation: listing.Quantisation,
		})
	}
	return cfg, err
}

func (b *liveBench) checkCost(cfg *config.Config) error {
	var costs []string
	for _, model := range b.Models {
		if cfg.Paid(model.Model) {
			costs = append(costs, b.Cost(model.Model))
		}
	}
	if b.options.port != 0 { // its config need not be this one
		costs = append(costs, "a running tsugi may hand a request to any model on its routes, a paid one too")
	}
	if len(costs) > 0 && !b.yes {
		return errors.New(strings.Join(costs, "\n") + "\nNothing was sent. Add --yes to go on")
	}
	return nil
}

// serveAlone starts a tsugi in which each model is a route by itself. Its store is thrown away, so that the requests
// stay out of the user's reports.
func (b *liveBench) serveAlone(ctx context.Context, shared *config.Config) (stop func(), err error) {
	cfg := *shared
	cfg.Keys, cfg.Routes, cfg.Effects = []config.Key{{Name: "bench", Key: rand.Text()}}, nil, nil
	for _, model := range b.Models {
		cfg.Routes = append(cfg.Routes, &config.Route{
			Name: model.Name, Match: config.Globs{model.Name}, Models: []string{model.Name}, Rank: config.RankOrder, Repair: true,
		})
	}
	dir, err := os.MkdirTemp("", "tsugi-bench")
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.DiscardHandler)
	st, err := store.Open(ctx, filepath.Join(dir, "tsugi.db"), cfg.Retention, log)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	discard := func() error { return errors.Join(st.Close(), os.RemoveAll(dir)) }
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, discard())
	}
	b.URL, b.Key = "http://"+listener.Addr().String(), cfg.Keys[0].Key
	r := relay.New(&cfg, st)
	handler := &server.Server{
		Relay: r, Store: st, Log: log, Version: version,
		Config: func() *config.Config { return &cfg }, Ready: func() error { return nil },
	}
	httpServer := &http.Server{Handler: handler.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = httpServer.Serve(listener) }() // if this fails, so does the next request
	return func() {
		_ = httpServer.Shutdown(context.WithoutCancel(ctx)) // it has no deadline to miss
		r.Close()
		_ = discard() // nothing in it is needed
	}, nil
}

// progressLine returns functions that draw and clear one line. Anywhere but on a terminal, each tenth gets a line.
func progressLine(w io.Writer) (draw func(model string, done, total int), clearLine func()) {
	if !isTerminal(w) {
		return func(model string, done, total int) {
			if done%max(10, total/10) == 0 {
				fmt.Fprintf(w, "%s: %d of %d requests done\n", printable(model), done, total)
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

func (b *liveBench) print(w io.Writer, results *bench.LiveResults) {
	fmt.Fprintf(w, "%s\n\n", printable(results.Headline()))
	printTable(w, bench.CellRows(append(results.Cells, results.Totals...)))
	fmt.Fprintf(w, "\n%s\n", bench.Legend)
	printSubjects(w, "Measured: ", results)
	fmt.Fprintf(w, "Wrote %s and %s in %s.\n", bench.ResultsFile, bench.MarkdownFile, b.out)
	if results.Unmended > 0 {
		fmt.Fprintf(w, "Replies that stayed text: %d, saved as corpus cases in %s.\n",
			results.Unmended, filepath.Join(b.out, bench.CasesFile))
	}
}

func printSubjects(w io.Writer, prefix string, results *bench.LiveResults) {
	for _, subject := range results.Subjects {
		fmt.Fprintln(w, printable(prefix+subject.String()))
	}
}

func benchCompareCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare two results through tsugi, the greatest fall first",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			before, err := bench.ReadResults(paths[0])
			if err != nil {
				return err
			}
			after, err := bench.ReadResults(paths[1])
			if err != nil {
				return err
			}
			out, changes := cmd.OutOrStdout(), bench.Compare(before, after)
			if asJSON {
				return printJSON(out, changes)
			}
			printTable(out, bench.ChangeRows(changes))
			fmt.Fprintln(out)
			printSubjects(out, "Before: ", before)
			printSubjects(out, "After:  ", after)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
