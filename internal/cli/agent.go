package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/launch"
	"tsugi/internal/lazy"
)

func agentCommands() (commands []*cobra.Command) {
	for _, agent := range launch.Agents {
		var source app.Source
		cmd := &cobra.Command{
			Use:   agent.Command + " [flags] [-- ARGS]",
			Short: "Start " + agent.Title + " through tsugi",
			RunE:  func(cmd *cobra.Command, args []string) error { return runAgent(cmd, agent, source, args) },
		}
		serveFlags(cmd, &source)
		cmd.Flags().Lookup("model").Usage = "the model that the agent starts with, or another name for it to ask for"
		cmd.Flags().Lookup("port").Usage = "the port of a running tsugi, or the one to serve on (default: any free one)"
		cmd.Flags().String("run", "", "a name for the agent's run, as for reporting its outcome")
		cmd.Flags().SetInterspersed(false)
		cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
			return fmt.Errorf("%w; flags for %s go after --, as in: %s -- --help", err, agent.Title, cmd.CommandPath())
		})
		commands = append(commands, cmd)
	}
	return commands
}

// runName fits what every agent can send in a header, and tsugi keeps as it is.
var runName = lazy.Regexp(`^[!-~]{1,200}$`)

func runAgent(cmd *cobra.Command, agent launch.Agent, source app.Source, args []string) error {
	name, _ := cmd.Flags().GetString("run")
	if cmd.Flags().Changed("run") && !runName().MatchString(name) {
		return errors.New("--run must be 1 to 200 characters of ASCII, with no spaces")
	}
	if err := agent.Installed(); err != nil {
		return err
	}
	ctx, stderr, model := cmd.Context(), cmd.ErrOrStderr(), source.Model
	if source.Path() != "" {
		source.Model = "" // the config's routes decide what the name gets
	}
	cfg, err := source.Inspect() // a tsugi that is running has its own keys
	if err != nil {
		return err
	}

	// Whatever is on the default port may well be serving something else than the flags ask for.
	elsewhere := source.Port == 0 && cfg.Listen == config.Default().Listen && source.Config+source.Upstream != ""
	url, running := launch.URL(cfg.Listen), ""
	if !elsewhere {
		running = launch.Running(ctx, url)
	}
	summary := launched{agent: agent, source: source, started: time.Now()}
	switch {
	case running == "":
		listener, log, err := prepareServer(cmd, source)
		if err != nil {
			return err
		}
		defer log.Close()
		defer listener.Close()
		tsugi := &app.App{Version: version, Log: newLogger(log)}
		defer tsugi.Close()
		if err := tsugi.Start(ctx, source, listener); err != nil {
			return err
		}
		url = tsugi.URL
		fmt.Fprintf(stderr, "The dashboard is at %s, and the log is %s.\n", url, log.Name())
	case source.Upstream != "":
		return fmt.Errorf("a tsugi with its own backends is running at %s; leave out --upstream or --port", url)
	default:
		fmt.Fprintf(stderr, "Using the tsugi %s that is running at %s.\n", running, url)
		summary.id = rand.Text()
	}

	key, admin := launch.ChooseKey(cfg.Keys)
	target, err := launch.Resolve(ctx, url, key, model, cfg.Secrets())
	if err != nil {
		return err
	}
	target.Run, target.Launch, target.RoutesClaude = name, summary.id, cfg.StatesRouteFor("claude")
	advise(stderr, agent, target, admin)
	if caveat := agent.Caveat(ctx, target, args); caveat != "" {
		fmt.Fprintln(stderr, caveat)
	}
	releaseUnusedPages()
	code, err := agent.Run(target, args)
	if err != nil {
		return err
	}
	summary.url, summary.key = url, target.Key
	printSummary(ctx, stderr, summary)
	if code != 0 {
		return exitCode(code)
	}
	return nil
}

// advise says what the user should know before the agent takes the screen.
func advise(w io.Writer, agent launch.Agent, target launch.Target, admin string) {
	if admin != "" {
		fmt.Fprintf(w, "%s gets the admin key %q, with which it can read every caller's runs. "+
			"Give it one without `admin`, under `keys` or in %s.\n", agent.Title, admin, launch.KeyVariable)
	}
	if names := target.Withheld(); len(names) > 0 {
		fmt.Fprintf(w, "%s is not given the secrets of tsugi's config: %s.\n", agent.Title, strings.Join(names, ", "))
	}
	if target.Window > 0 && target.Window < discover.AgentWindow {
		fmt.Fprintf(w, "The model's window of %d tokens may be too small for %s. Use one of %d or more%s.\n",
			target.Window, agent.Title, discover.AgentWindow, agent.SmallWindowHint)
	}
}

// prepareServer readies a server for one agent. Unless a port is given it takes a free one, so that no other agent
// comes to depend on a server that ends with this one. It logs to a file, as the screen is the agent's.
func prepareServer(cmd *cobra.Command, source app.Source) (net.Listener, *os.File, error) {
	cfg, err := source.Load()
	if err != nil {
		return nil, nil, err
	}
	cfg, found := source.Discover(cmd.Context(), cfg)
	for _, warning := range cfg.Warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), warning)
	}
	if !cfg.Serves() {
		return nil, nil, errors.New(found.String()) // said now, before the agent's screen hides it
	}
	fmt.Fprintln(cmd.ErrOrStderr(), found)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", source.Port))
	if err != nil {
		return nil, nil, fmt.Errorf("%w; something other than tsugi has that port, so leave out --port", err)
	}
	log, err := launch.OpenLog(filepath.Dir(config.DefaultStore()))
	if err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, log, nil
}
