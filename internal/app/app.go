// Package app builds tsugi's parts and joins them, keeps their config up to date, and shuts them down. Every command
// that serves does so through it.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/dashboard"
	"tsugi/internal/relay"
	"tsugi/internal/server"
	"tsugi/internal/status"
	"tsugi/internal/store"
	"tsugi/internal/telemetry"
)

// An App is one tsugi. Set its first fields, call Start or StartTemporary, and call Close whether or not that failed.
type App struct {
	Version  string
	Log      *slog.Logger
	NoTraces bool // whatever the OTEL_ variables say

	// Starting sets the rest.
	URL     string
	Store   *store.Store
	relay   *relay.Relay
	closers []func() // of the parts, in the order that they were started
}

// Start serves on a listener, and follows the source's config as it changes. The context's end does not stop it.
func (a *App) Start(ctx context.Context, source Source, listener net.Listener) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	a.onClose(cancel)
	w, err := newWatcher(ctx, source, a.Log)
	if err != nil {
		return err
	}
	if err := a.open(ctx, w.config()); err != nil {
		return err
	}
	w.start(a.relay.Configure)
	a.serve(ctx, listener, w.config, w.ready, w.refused.Load)
	return nil
}

// StartTemporary serves a fixed config on a free loopback port, with a store that Close throws away.
func (a *App) StartTemporary(ctx context.Context, cfg config.Config) error {
	dir, err := os.MkdirTemp("", "tsugi")
	if err != nil {
		return err
	}
	a.onClose(func() { _ = os.RemoveAll(dir) }) // nothing in it is needed
	cfg.Store = filepath.Join(dir, "tsugi.db")
	if err := a.open(ctx, &cfg); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	a.serve(ctx, listener, func() *config.Config { return &cfg }, func() error { return nil }, func() *dashboard.Refusal { return nil })
	return nil
}

// Close lets the replies that are under way finish, and then stops each part.
func (a *App) Close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

func (a *App) onClose(closer func()) { a.closers = append(a.closers, closer) }

// open starts the store and the relay.
func (a *App) open(ctx context.Context, cfg *config.Config) (err error) {
	if a.Store, err = store.Open(ctx, cfg.Store, cfg.Retention, a.Log); err != nil {
		return err
	}
	a.onClose(func() {
		if err := a.Store.Close(); err != nil {
			a.Log.Error(err.Error())
		}
	})
	a.relay = relay.New(cfg, a.Store)
	a.onClose(a.relay.Close)
	return nil
}

// serve starts the parts that face clients and operators.
func (a *App) serve(ctx context.Context, listener net.Listener, cfg func() *config.Config, ready func() error, refused func() *dashboard.Refusal) {
	s := &server.Server{Relay: a.relay, Store: a.Store, Launches: status.NewLaunches(), Version: a.Version, Config: cfg, Ready: ready}
	pages := &dashboard.Dashboard{Store: a.Store, Version: a.Version, Config: cfg, Health: a.relay.Health, Refused: refused}
	s.Dashboard, s.SignInPage = pages.Serve, dashboard.SignIn
	s.Telemetry = &telemetry.Reporter{
		Version: a.Version, Log: a.Log, Metrics: telemetry.NewMetrics(a.Version, s.InFlight, a.relay.Health),
	}
	if !a.NoTraces {
		var err error
		if s.Telemetry.Tracer, err = telemetry.NewTracer(ctx, a.Version, a.Log); err != nil {
			a.Log.Warn("traces are off: " + err.Error()) // the variables may be meant for another program
		}
		a.onClose(s.Telemetry.Tracer.Close)
	}

	a.onClose(s.Close)

	httpServer := &http.Server{
		Handler:           s.Handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelError),
	}
	a.URL = "http://" + listener.Addr().String()
	a.Log.Info("listening on "+a.URL, "version", a.Version)
	go func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.Log.Error(err.Error())
		}
	}()
	a.onClose(func() { _ = httpServer.Shutdown(context.Background()) }) // it has no deadline to miss
}
