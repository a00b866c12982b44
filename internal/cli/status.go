package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/config"
	"tsugi/internal/launch"
	"tsugi/internal/run"
	"tsugi/internal/status"
	"tsugi/internal/store"
)

type statusOptions struct {
	source      app.Source
	run, caller string
	line        bool
}

func statusCommand() *cobra.Command {
	o := new(statusOptions)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say which model has the run, what it costs, and what is going on now",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.run = cmp.Or(o.run, os.Getenv(launch.RunVariable)); o.line {
				o.printLine(cmd)
				return nil
			}
			now, err := o.read(cmd)
			if err != nil {
				return err
			} else if now.Run == nil && o.run != "" {
				return fmt.Errorf("there is no run %q; `tsugi runs` lists them", o.run)
			}
			return printResult(cmd, now, func(w io.Writer, now *status.Status) { printTable(w, now.Rows()) })
		},
	}
	configFlag(cmd, &o.source.Config)
	jsonFlag(cmd)
	cmd.Flags().IntVar(&o.source.Port, "port", 0, "the port of a running tsugi")
	cmd.Flags().StringVar(&o.run, "run", "", "the run's id (default: TSUGI_RUN, else the run that was last active)")
	cmd.Flags().StringVar(&o.caller, "caller", "", "only the runs of the key with this name")
	cmd.Flags().BoolVar(&o.line, "line", false, "print a status line; Claude Code's JSON on stdin may name the run")
	cmd.MarkFlagsMutuallyExclusive("line", "json")
	return cmd
}

// read asks a tsugi if there is one to ask, as that has the freshest answer, and otherwise the store.
func (o *statusOptions) read(cmd *cobra.Command) (*status.Status, error) {
	ctx, key := cmd.Context(), strings.TrimSpace(os.Getenv(launch.KeyVariable))
	if address := os.Getenv(launch.URLVariable); address != "" && o.source == (app.Source{}) {
		return o.ask(ctx, strings.TrimRight(address, "/"), key)
	}
	cfg, err := o.source.Inspect()
	if err != nil {
		return nil, err
	}
	// Whatever is on the default port may well be serving another config.
	address, mayAsk := launch.URL(cfg.Listen), key != "" || len(cfg.Keys) == 0
	if o.source.Port != 0 || mayAsk && cfg.Listen != config.Default().Listen && launch.Running(ctx, address) != "" {
		return o.ask(ctx, address, key)
	}
	st, err := openStore(cmd, o.source)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	time.Sleep(100 * time.Millisecond) // for a server to write the record of a reply that has just ended
	now, err := status.Read(ctx, st, cfg, viewerOf(o.caller), run.Printable(o.run))
	if errors.Is(err, store.ErrAmbiguous) {
		err = fmt.Errorf("%w; choose one with --caller", err)
	}
	return now, err
}

func (o *statusOptions) ask(ctx context.Context, address, key string) (*status.Status, error) {
	query := url.Values{"run": {o.run}}
	if o.caller != "" {
		query.Set("caller", o.caller)
	}
	now := new(status.Status)
	return now, launch.Ask(ctx, address, "/tsugi/v1/status?"+query.Encode(), key, now)
}

// printLine also prints an error as the line, since Claude Code shows nothing for a command that fails.
func (o *statusOptions) printLine(cmd *cobra.Command) {
	if o.run == "" && !isTerminal(os.Stdin) {
		var session struct {
			ID string `json:"session_id"`
		}
		_ = json.UnmarshalRead(cmd.InOrStdin(), &session) // without one, it is the run that was last active
		o.run = session.ID
	}
	var parts []string
	if now, err := o.read(cmd); err != nil {
		parts = []string{err.Error()}
	} else {
		parts = now.Line()
	}
	columns, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	fmt.Fprintln(cmd.OutOrStdout(), joinWithin(columns, parts))
}

// joinWithin starts a new line for a part that the width would cut off. A width of 0 is unknown.
func joinWithin(columns int, parts []string) string {
	const between, margin = " · ", 6 // Claude Code indents the line
	lines := []string{"tsugi: " + printable(parts[0])}
	for _, part := range parts[1:] {
		last := &lines[len(lines)-1]
		if longer := *last + between + printable(part); columns == 0 || runewidth.StringWidth(longer) <= columns-margin {
			*last = longer
		} else {
			lines = append(lines, printable(part))
		}
	}
	return strings.Join(lines, "\n")
}
