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
	"tsugi/internal/launch"
	"tsugi/internal/relay"
	"tsugi/internal/server"
	"tsugi/internal/store"
)

// A modelBench is what the commands that measure real models share: the models, a tsugi, and a folder.
type modelBench struct {
	setup       *bench.Setup
	options     serveOptions
	models      []string
	yes, asJSON bool
}

// addFlags adds the flags that fill in a setup, with a command's own defaults.
func (b *modelBench) addFlags(cmd *cobra.Command, setup *bench.Setup, out string, maxTokens int) {
	b.setup = setup
	configFlag(cmd, &b.options.config)
	flags := cmd.Flags()
	flags.StringVar(&b.options.upstream, "upstream", "", "the URL of a model server, in place of a config")
	flags.IntVar(&b.options.port, "port", 0, "measure the tsugi that runs on this port; its key goes in "+launch.KeyVariable)
	flags.StringArrayVar(&b.models, "model", nil, "a model to measure; may be repeated (default: the one that agents get)")
	flags.IntVar(&setup.MaxTokens, "max-tokens", maxTokens, "the limit of each reply, reasoning included")
	flags.StringVar(&setup.Dir, "out", out, "the folder for the results")
	flags.BoolVar(&b.yes, "yes", false, "agree to the cost of paid models")
	flags.BoolVar(&b.asJSON, "json", false, "print the results as JSON")
}

// A modelBenchmark is bench live or bench tasks.
type modelBenchmark[E bench.Entry, Results any] interface {
	bench.Benchmark[E]
	Check() error
	Cost(*config.Model) string
	Report([]E) (Results, error)
}

// runBenchmark goes on from the results in a journal, and prints what they all add up to.
func runBenchmark[E bench.Entry, Results any](cmd *cobra.Command, b *modelBench, benchmark modelBenchmark[E, Results],
	journalFile, unit string, printResults func(w io.Writer, dir string, results Results),
) error {
	ctx, dir := cmd.Context(), b.setup.Dir
	if err := benchmark.Check(); err != nil {
		return err
	}
	stop, err := b.start(ctx, benchmark.Cost)
	if err != nil {
		return err
	}
	defer stop()
	journal, err := bench.OpenJournal[E](b.setup, journalFile)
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
	if b.asJSON {
		return printJSON(cmd.OutOrStdout(), results)
	}
	printResults(cmd.OutOrStdout(), dir, results)
	return nil
}

// start finds the models and, once their cost is agreed, a tsugi.
func (b *modelBench) start(ctx context.Context, cost func(*config.Model) string) (stop func(), err error) {
	cfg, err := b.options.load()
	if err != nil {
		return nil, err
	}
	cfg, found := b.options.discover(ctx, cfg)
	if err := b.setup.SelectModels(cfg, found, b.models); err != nil {
		return nil, err
	}
	if b.options.port != 0 {
		b.setup.URL, b.setup.Key = launch.URL(cfg.Listen), os.Getenv(launch.KeyVariable)
	}
	if costs := b.setup.Costs(cfg, cost); len(costs) > 0 && !b.yes {
		return nil, errors.New(strings.Join(costs, "\n") + "\nNothing was sent. Add --yes to go on")
	}
	if b.options.port == 0 {
		return b.serveAlone(ctx, cfg)
	}
	if launch.Running(ctx, b.setup.URL) == "" {
		return nil, fmt.Errorf("no tsugi answers at %s; start one, or leave out --port", b.setup.URL)
	}
	return func() {}, nil
}

// serveAlone starts a tsugi in which each model is a route by itself. Its store is thrown away, so that the requests
// stay out of the user's reports.
func (b *modelBench) serveAlone(ctx context.Context, shared *config.Config) (stop func(), err error) {
	cfg := *shared
	cfg.Keys, cfg.Routes, cfg.Effects = []config.Key{{Name: "bench", Key: rand.Text()}}, nil, nil
	for _, model := range b.setup.Models {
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
	b.setup.URL, b.setup.Key, b.setup.Store = "http://"+listener.Addr().String(), cfg.Keys[0].Key, st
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
