package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"tsugi/internal/bench/tasks"
)

func benchTasksCommand() *cobra.Command {
	var b tasks.Benchmark
	var routers []string
	cmd := &cobra.Command{
		Use:   "tasks",
		Short: "Count the whole tasks that real models finish, directly and through tsugi",
		Long: "Has each model do small tasks in a workspace in memory, directly and through a tsugi of its own, and counts\n" +
			"those that it finishes. Nothing that a model writes is executed. The same command again goes on from where\n" +
			"it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, router := range routers {
				if err := b.AddRouter(router); err != nil {
					return err
				}
			}
			return runBenchmark(cmd, &b.Setup, &b, tasks.JournalFile, "tasks", printTasks)
		},
	}
	setupFlags(cmd, &b.Setup, "tsugi-tasks", 512)
	flags := cmd.Flags()
	flags.StringSliceVar(&b.Select, "task", nil, "tasks by name, kind or set, as in fix,read-port or tuning (default: all)")
	flags.StringVar(&b.Fallback, "fallback", "", "a stronger model, to measure alone and behind each of the others")
	flags.StringArrayVar(&routers, "router", nil, "another router, as NAME=URL of its Chat API or its /v1/messages; may be repeated")
	flags.StringSliceVar(&b.Via, "path", nil, "the ways to the model: direct, tsugi, or a router's name (default: all)")
	flags.StringVar(&b.Temperature, "temperature", "0", "a number, or default for the server's")
	flags.IntVar(&b.MaxSteps, "max-steps", 8, "the limit of requests in a task")
	return cmd
}

func printTasks(w io.Writer, dir string, results *tasks.Results) {
	printTable(w, results.Table())
	fmt.Fprintln(w)
	for _, row := range results.Rows {
		if row.FallbackShare != nil {
			fmt.Fprintln(w, printable(fmt.Sprintf("%s, %s: the fallback had %.0f%% of the tokens; %d of %d tasks were stuck at some point",
				row.Model, row.Via, 100**row.FallbackShare, row.Stuck, row.Tasks)))
		}
	}
	for _, row := range results.Rows {
		fmt.Fprintln(w, printable(fmt.Sprintf("Measured, %s: %s", row.Via, row.Subject)))
	}
	fmt.Fprintf(w, "Each task's transcript is in %s.\n", filepath.Join(dir, tasks.JournalFile))
}
