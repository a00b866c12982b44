package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/launch"
)

func agentCommands() (commands []*cobra.Command) {
	for _, agent := range launch.Agents {
		var options serveOptions
		cmd := &cobra.Command{
			Use:   agent.Command + " [flags] [-- ARGS]",
			Short: "Start " + agent.Title + " through tsugi",
			RunE:  func(cmd *cobra.Command, args []string) error { return runAgent(cmd, agent, options, args) },
		}
		options.flags(cmd)
		cmd.Flags().Lookup("model").Usage = "the model name that the agent asks for"
		cmd.Flags().Lookup("port").Usage = "the port of a running tsugi, or the one to serve on (default: any free one)"
		cmd.Flags().SetInterspersed(false)
		cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
			return fmt.Errorf("%w; flags for %s go after --, as in: %s -- --help", err, agent.Title, cmd.CommandPath())
		})
		commands = append(commands, cmd)
	}
	return commands
}

func runAgent(cmd *cobra.Command, agent launch.Agent, options serveOptions, args []string) error {
	if err := agent.Installed(); err != nil {
		return err
	}
	ctx, stderr, model := cmd.Context(), cmd.ErrOrStderr(), options.model
	if options.path() != "" {
		options.model = "" // the config's routes decide what the name gets
	}
	cfg, err := options.inspect() // a tsugi that is running has its own keys
	if err != nil {
		return err
	}

	// Whatever is on the default port may well be serving something else than the flags ask for.
	elsewhere := options.port == 0 && cfg.Listen == config.Default().Listen && options.config+options.upstream != ""
	url, running := launch.URL(cfg.Listen), ""
	if !elsewhere {
		running = launch.Running(ctx, url)
	}
	switch {
	case running == "":
		var stop func()
		if url, stop, err = serveAgent(cmd, options); err != nil {
			return err
		}
		defer stop()
	case options.upstream != "":
		return fmt.Errorf("a tsugi with its own backends is running at %s; leave out --upstream or --port", url)
	default:
		fmt.Fprintf(stderr, "Using the tsugi %s that is running at %s.\n", running, url)
	}

	key := os.Getenv(launch.KeyVariable)
	if len(cfg.Keys) > 0 {
		key = cmp.Or(key, cfg.Keys[0].Key)
	}
	target, err := launch.Resolve(ctx, url, key, model)
	if err != nil {
		return err
	}
	if target.Window > 0 && target.Window < discover.AgentWindow {
		fmt.Fprintf(stderr, "The model's window of %d tokens may be too small for %s. Use one of %d or more%s.\n",
			target.Window, agent.Title, discover.AgentWindow, agent.Slimmer)
	}
	code, err := agent.Run(target, args)
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// serveAgent starts a server for one agent. Unless a port is given it takes a free one, so that no other agent comes
// to depend on a server that ends with this one. It logs to a file, as the screen is the agent's.
func serveAgent(cmd *cobra.Command, options serveOptions) (url string, stop func(), err error) {
	cfg, err := options.load()
	if err != nil {
		return "", nil, err
	}
	cfg, found := options.discover(cmd.Context(), cfg)
	if len(cfg.Models) == 0 {
		return "", nil, errors.New(found.String()) // said now, before the agent's screen hides it
	}
	fmt.Fprintln(cmd.ErrOrStderr(), found)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", options.port))
	if err != nil {
		return "", nil, fmt.Errorf("%w; something other than tsugi has that port, so leave out --port", err)
	}
	log, err := openAgentLog()
	if err != nil {
		listener.Close()
		return "", nil, err
	}
	stopServer, err := startServer(cmd.Context(), options, listener, log)
	if err != nil {
		listener.Close()
		log.Close()
		return "", nil, err
	}
	url = launch.URL(listener.Addr().String())
	fmt.Fprintf(cmd.ErrOrStderr(), "The dashboard is at %s, and the log is %s.\n", url, log.Name())
	return url, func() { stopServer(); log.Close() }, nil
}

// openAgentLog keeps one earlier log, so that the state folder does not grow without end.
func openAgentLog() (*os.File, error) {
	const largest = 16 << 20
	path := filepath.Join(filepath.Dir(config.DefaultStore()), "agent.log")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		_ = os.Rename(path, path+".1") // at worst the log goes on growing
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
