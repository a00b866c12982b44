package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"tsugi/internal/bench"
)

// A tasksBench is one run of tsugi bench tasks.
type tasksBench struct {
	bench.Tasks
	modelBench
	routers []string
}

func benchTasksCommand() *cobra.Command {
	var b tasksBench
	cmd := &cobra.Command{
		Use:   "tasks",
		Short: "Count the whole tasks that real models finish, directly and through tsugi",
		Long: "Has each model do small tasks in a workspace in memory, directly and through a tsugi of its own, and counts\n" +
			"those that it finishes. Nothing that a model writes is executed. The same command again goes on from where\n" +
			"it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd) },
	}
	b.addFlags(cmd, &b.Setup, "tsugi-tasks", 512)
	flags := cmd.Flags()
	flags.StringSliceVar(&b.Select, "task", nil, "tasks by name, kind or set, as in fix,read-port or tuning (default: all)")
	flags.StringArrayVar(&b.routers, "router", nil, "another router, as NAME=URL of its Chat API or its /v1/messages; may be repeated")
	flags.StringSliceVar(&b.Paths, "path", nil, "the ways to the model: direct, tsugi, or a router's name (default: all)")
	flags.StringVar(&b.Temperature, "temperature", "0", "a number, or default for the server's")
	flags.IntVar(&b.MaxSteps, "max-steps", 8, "the limit of requests in a task")
	return cmd
}

func (b *tasksBench) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	for _, router := range b.routers {
		if err := b.AddRouter(router); err != nil {
			return err
		}
	}
	if err := b.Check(); err != nil {
		return err
	}
	stop, err := b.start(ctx, b.Cost)
	if err != nil {
		return err
	}
	defer stop()
	journal, err := bench.OpenTaskJournal(b.out)
	if err != nil {
		return err
	}
	stopped := b.watch(cmd, "tasks", journal.Len(), func(p bench.Progress) error { return b.Run(ctx, journal, p) })
	results, err := journal.Close(&b.Tasks)
	if err = errors.Join(stopped, err); err != nil {
		return err
	}
	if b.asJSON {
		return printJSON(cmd.OutOrStdout(), results)
	}
	b.print(cmd.OutOrStdout(), results)
	return nil
}

func (b *tasksBench) print(w io.Writer, results *bench.TaskResults) {
	printTable(w, results.Table())
	fmt.Fprintln(w)
	for _, row := range results.Rows {
		fmt.Fprintln(w, printable(fmt.Sprintf("Measured, %s: %s", row.Path, row.Subject)))
	}
	fmt.Fprintf(w, "Each task's transcript is in %s.\n", filepath.Join(b.out, bench.TaskRunsFile))
}
