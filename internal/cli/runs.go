package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/store"
	"tsugi/internal/wire"
	"tsugi/internal/wire/wires"
)

type runsOptions struct {
	source app.Source
	caller string
}

func runsCommand() *cobra.Command {
	var limit int
	o := new(runsOptions)
	list := o.command("runs", "List the latest runs; show, stop, export or delete one; make a case of a bad reply", cobra.NoArgs,
		func(cmd *cobra.Command, st *store.Store, _ string) error {
			runs, err := st.Runs(cmd.Context(), viewerOf(o.caller), limit)
			if err != nil {
				return err
			}
			return printResult(cmd, runs, o.printList)
		})
	list.Flags().IntVar(&limit, "limit", 50, "how many to list; 0 for all")
	show := o.command("show RUN", "Show a run's requests and effects", cobra.ExactArgs(1),
		func(cmd *cobra.Command, st *store.Store, id string) error {
			run, err := st.Run(cmd.Context(), viewerOf(o.caller), id)
			if err != nil {
				return err
			}
			return printResult(cmd, run, printRun)
		})
	jsonFlag(list)
	jsonFlag(show)
	remove := o.command("delete RUN", "Delete a run and its subagents, with their messages and effects", cobra.ExactArgs(1),
		func(cmd *cobra.Command, st *store.Store, id string) error {
			err := st.Delete(cmd.Context(), viewerOf(o.caller), id)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Deleted %s.\n", printable(id))
			}
			return err
		})
	stop := o.command("stop RUN", "End the turn of a run and its subagents, until its user sends a new message", cobra.ExactArgs(1),
		func(cmd *cobra.Command, st *store.Store, id string) error {
			_, err := st.Stop(cmd.Context(), viewerOf(o.caller), id, store.Viewer{}.Through("`tsugi runs stop`"))
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Stopped %s. A new message from its user lifts the stop.\n", printable(id))
			}
			return err
		})
	list.AddCommand(show, stop, o.exportCommand(), o.caseCommand(), remove)
	return list
}

// openStore opens the config's store, and leaves retention to the server.
func openStore(cmd *cobra.Command, source app.Source) (*store.Store, error) {
	cfg, err := source.Inspect()
	if err != nil {
		return nil, err
	}
	return store.Open(cmd.Context(), cfg.Store, config.Retention{}, newLogger(cmd.ErrOrStderr()))
}

// viewerOf sees one caller's runs, or with none named every run, as whoever can open the store can.
func viewerOf(caller string) store.Viewer { return store.Viewer{Caller: caller, Admin: caller == ""} }

// command returns a command that works on the store, and on the run that its argument names.
func (o *runsOptions) command(
	use, short string, args cobra.PositionalArgs, work func(cmd *cobra.Command, st *store.Store, id string) error,
) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		st, err := openStore(cmd, o.source)
		if err != nil {
			return err
		}
		defer st.Close()
		id := cmp.Or(args...)
		switch err := work(cmd, st, id); {
		case errors.Is(err, store.ErrNotFound):
			return fmt.Errorf("the store has no run %q; `tsugi runs` lists them", id)
		case errors.Is(err, store.ErrAmbiguous):
			return fmt.Errorf("%w; choose one with --caller", err)
		case errors.Is(err, store.ErrNoCheckpoint):
			return fmt.Errorf("run %q: %w", id, err)
		default:
			return err
		}
	}}
	configFlag(cmd, &o.source.Config)
	cmd.Flags().StringVar(&o.caller, "caller", "", "only the runs of the key with this name")
	return cmd
}

func (o *runsOptions) exportCommand() *cobra.Command {
	var target wire.Target
	var wireName, say string
	names := wires.Names()
	choices := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	cmd := o.command("export RUN", "Print a run's latest checkpoint as a request that any model can take", cobra.ExactArgs(1),
		func(cmd *cobra.Command, st *store.Store, id string) error {
			req, err := st.Export(cmd.Context(), viewerOf(o.caller), id)
			if err != nil {
				return err
			}
			target.Wire, target.Model = wires.Named(cmp.Or(wireName, req.Wire)), cmp.Or(target.Model, req.Model)
			if target.Wire == nil {
				return fmt.Errorf("--wire must be %s, not %q", choices, wireName)
			}
			// A request that ends with the model's own words is a prefill, which providers refuse.
			if say != "" {
				req = req.With(llm.Say(llm.User, say))
			}
			for last := len(req.Messages) - 1; last >= 0 && req.Messages[last].Role == llm.Assistant; last-- {
				req.Messages = req.Messages[:last]
			}
			req.Wire = "" // there is no source to pass through, and no provider's signature is of use to another
			_, err = cmd.OutOrStdout().Write(append(target.Wire.Backend.Encode(nil, wire.Fit(req, target, nil)), '\n'))
			return err
		})
	cmd.Long = "Prints the body of the run's latest request, ready to send. With --say, the reply that it got and your\n" +
		"message follow, so that the conversation goes on from there."
	cmd.Flags().StringVar(&wireName, "wire", "", choices+" (default: the client's)")
	cmd.Flags().StringVar(&target.Model, "model", "", "the model to name (default: the one that the client named)")
	cmd.Flags().StringVar(&say, "say", "", "a message to add after the latest reply")
	return cmd
}

func (o *runsOptions) printList(w io.Writer, runs []store.Summary) {
	switch {
	case len(runs) > 0:
		printTable(w, runRows(runs...))
	case o.caller != "":
		fmt.Fprintf(w, "No runs of a key named %q.\n", o.caller)
	default:
		fmt.Fprintln(w, "No runs yet. Start an agent through tsugi, as with `tsugi claude`.")
	}
}

func runRows(runs ...store.Summary) [][]string {
	rows := [][]string{{
		"RUN", "CALLER", "UPDATED", "MODEL", "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST", "SWITCHES", "RECOVERIES", "OUTCOME",
	}}
	anyStopped := slices.ContainsFunc(runs, func(r store.Summary) bool { return r.Stop != nil })
	if anyStopped {
		rows[0] = append(rows[0], "STATE")
	}
	for _, r := range runs {
		cached := "?"
		if r.CacheRead != nil {
			cached = strconv.Itoa(*r.CacheRead)
		}
		row := []string{
			r.ID, cmp.Or(r.Caller, "-"), r.Updated.Local().Format(time.DateTime), cmp.Or(r.AnsweredBy, r.Model), strconv.Itoa(r.Count),
			strconv.Itoa(r.Input), cached, strconv.Itoa(r.Output), r.Cost.String(),
			strconv.Itoa(r.Switches), strconv.Itoa(r.Recoveries), r.Outcome.String(),
		}
		if r.Stop != nil {
			row = append(row, "stopped")
		} else if anyStopped {
			row = append(row, "-")
		}
		rows = append(rows, row)
	}
	return rows
}

func printRun(w io.Writer, run *store.Run) {
	printTable(w, runRows(run.Summary))
	requests := [][]string{{"REQUEST", "TIME", "MODEL", "PATH", "INPUT", "OUTPUT", "COST", "NOTE"}}
	for _, r := range run.Requests {
		usage, note := r.Decision.Usage(), cmp.Or(r.Error.String(), cmp.Or(r.NoteTexts()...))
		if step := r.Decision.Progress; step != "" {
			note += " (" + string(step) + ")"
		}
		requests = append(requests, []string{
			r.ID, r.Time.Local().Format(time.DateTime), r.Model, r.Path, strconv.Itoa(usage.Input), strconv.Itoa(usage.Output),
			costCell(r.Decision.Cost, r.Decision.Estimated()), note,
		})
	}
	effects := [][]string{{"EFFECT", "TIME", "OUTCOME", "RELEASES", "KEY", "ARGUMENTS"}}
	for _, e := range run.Effects {
		effects = append(effects, []string{
			e.Tool, e.Time.Local().Format(time.DateTime), string(e.State), strconv.Itoa(e.Releases), cmp.Or(e.Key, "-"),
			runewidth.Truncate(e.Arguments, 60, "…"),
		})
	}
	printSections(w, requests, effects)
}
