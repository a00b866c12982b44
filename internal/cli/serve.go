package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/config"
	"tsugi/internal/dashboard"
	"tsugi/internal/relay"
	"tsugi/internal/server"
	"tsugi/internal/store"
)

type serveOptions struct {
	config, upstream, model string
	port                    int
}

func (o *serveOptions) flags(cmd *cobra.Command) {
	configFlag(cmd, &o.config)
	cmd.Flags().IntVar(&o.port, "port", 0, "the port to serve on; 0 for any (default: the config's, else 8088)")
	cmd.Flags().StringVar(&o.upstream, "upstream", "", "the URL of a model server, in place of a config")
	cmd.Flags().StringVar(&o.model, "model", "", "the model for requests that name none of the server's")
}

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "", "the config file (default: tsugi/tsugi.yaml in your config folder)")
}

// path returns the config file in use, or "" if there is none.
func (o *serveOptions) path() string {
	if o.config != "" || o.upstream != "" {
		return o.config
	}
	path := config.DefaultPath()
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return path
}

// load returns the file's config, or the defaults. It asks no server.
func (o *serveOptions) load() (*config.Config, error) { return o.read(config.Load) }

// inspect is load for a command that needs no key.
func (o *serveOptions) inspect() (*config.Config, error) { return o.read(config.Inspect) }

// openStore opens the config's store, and leaves retention to the server.
func (o *serveOptions) openStore(cmd *cobra.Command) (*config.Config, *store.Store, error) {
	cfg, err := o.inspect()
	if err != nil {
		return nil, nil, err
	}
	st, err := store.Open(cmd.Context(), cfg.Store, config.Retention{}, newLogger(cmd.ErrOrStderr()))
	return cfg, st, err
}

func (o *serveOptions) read(load func(path string) (*config.Config, error)) (*config.Config, error) {
	if o.port < 0 || o.port > 65535 {
		return nil, fmt.Errorf("--port %d is not a port", o.port)
	}
	cfg, path := config.Default(), o.path()
	if path != "" {
		if o.upstream != "" || o.model != "" {
			return nil, fmt.Errorf("--upstream and --model are for serving without a config; set backends and routes in %s", path)
		}
		var err error
		if cfg, err = load(path); err != nil {
			return nil, err
		}
	}
	if o.port != 0 {
		cfg.Listen = atPort(cfg.Listen, o.port)
	}
	return cfg, nil
}

func atPort(listen string, port int) string {
	host, _, _ := net.SplitHostPort(listen) // loading has checked it
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func serveCommand() *cobra.Command {
	var options serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve agents on 127.0.0.1:8088",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := options.load()
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("port") {
				cfg.Listen = atPort(cfg.Listen, options.port) // to load, 0 is no flag at all
			}
			listener, err := net.Listen("tcp", cfg.Listen)
			if err != nil {
				return fmt.Errorf("%w; if something else has that port, choose another with --port", err)
			}
			defer listener.Close()
			stop, err := startServer(cmd.Context(), options, listener, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			<-cmd.Context().Done()
			newLogger(cmd.ErrOrStderr()).Info("stopping once the replies under way have ended; a second signal stops at once")
			stop()
			return nil
		},
	}
	options.flags(cmd)
	return cmd
}

// startServer serves on a listener until stop is called, which lets the streams that are under way finish.
func startServer(ctx context.Context, options serveOptions, listener net.Listener, out io.Writer) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	log := newLogger(out)
	watch, err := newWatcher(ctx, options, log)
	if err != nil {
		return nil, err
	}
	cfg := watch.config()
	st, err := store.Open(ctx, cfg.Store, cfg.Retention, log)
	if err != nil {
		return nil, err
	}
	r := relay.New(cfg, st)
	watch.start(r.Configure)

	handler := &server.Server{Relay: r, Store: st, Log: log, Version: version, Config: watch.config, Ready: watch.ready}
	pages := &dashboard.Dashboard{Store: st, Version: version, Config: watch.config, Health: r.Health, Live: handler.Live}
	handler.Dashboard = pages.Serve
	if handler.Tracer, err = server.NewTracer(version, log); err != nil {
		log.Warn("traces are off: " + err.Error()) // the variables may be meant for another program
	}
	httpServer := &http.Server{
		Handler:           handler.Handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	log.Info("listening on http://"+listener.Addr().String(), "version", version)
	go func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err.Error())
		}
	}()
	return func() {
		_ = httpServer.Shutdown(ctx) // it has no deadline to miss
		cancel()
		r.Close()
		handler.Tracer.Close()
		if err := st.Close(); err != nil {
			log.Error(err.Error())
		}
	}, nil
}
