package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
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
	out         string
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
	flags.StringVar(&b.out, "out", out, "the folder for the results")
	flags.BoolVar(&b.yes, "yes", false, "agree to the cost of paid models")
	flags.BoolVar(&b.asJSON, "json", false, "print the results as JSON")
}

// start finds the models and, once their cost is agreed, a tsugi.
func (b *modelBench) start(ctx context.Context, cost func(*config.Model) string) (stop func(), err error) {
	cfg, err := b.choose(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.checkCost(cfg, cost); err != nil {
		return nil, err
	}
	if b.options.port == 0 {
		return b.serveAlone(ctx, cfg)
	}
	b.setup.URL, b.setup.Key = launch.URL(cfg.Listen), os.Getenv(launch.KeyVariable)
	if launch.Running(ctx, b.setup.URL) == "" {
		return nil, fmt.Errorf("no tsugi answers at %s; start one, or leave out --port", b.setup.URL)
	}
	return func() {}, nil
}

// watch shows the progress of a run that goes on from some earlier results, and says why it stopped if it did.
func (b *modelBench) watch(cmd *cobra.Command, unit string, earlier int, run func(bench.Progress) error) error {
	if earlier > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Going on from the %d results in %s. To measure afresh, give another --out.\n",
			earlier, b.out)
	}
	progress, clearLine := progressLine(cmd.ErrOrStderr(), unit)
	stopped := run(progress)
	clearLine()
	switch {
	case cmd.Context().Err() != nil:
		stopped = errors.New("interrupted")
	case stopped == nil:
		return nil
	}
	return fmt.Errorf("%s\nThe results so far are kept in %s", printable(stopped.Error()), b.out) // it may quote a server
}

// choose finds the models to measure.
func (b *modelBench) choose(ctx context.Context) (*config.Config, error) {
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
	models, err := found.Select(cfg, b.models)
	for _, model := range models {
		listing := found.Server(model.Backend).Find(model.ID)
		b.setup.Models = append(b.setup.Models, bench.LiveModel{
			Model: model, Backend: cfg.Backends[model.Backend], Digest: listing.Digest, Quantisation: listing.Quantisation,
		})
	}
	return cfg, err
}

func (b *modelBench) checkCost(cfg *config.Config, cost func(*config.Model) string) error {
	var costs []string
	for _, model := range b.setup.Models {
		if cfg.Paid(model.Model) {
			costs = append(costs, cost(model.Model))
		}
	}
	if b.options.port != 0 { // its config need not be this one
		costs = append(costs, "a running tsugi may hand a request to any model on its routes, a paid one too")
	}
	for _, name := range slices.Sorted(maps.Keys(b.setup.Routers)) {
		costs = append(costs, "the router "+name+" may hand a request to any model that it knows, a paid one too")
	}
	if len(costs) > 0 && !b.yes {
		return errors.New(strings.Join(costs, "\n") + "\nNothing was sent. Add --yes to go on")
	}
	return nil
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
