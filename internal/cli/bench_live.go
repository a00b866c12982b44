package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"tsugi/internal/bench"
	"tsugi/internal/bench/live"
)

func benchLiveCommand() *cobra.Command {
	var b live.Benchmark
	cmd := &cobra.Command{
		Use:   "live",
		Short: "Score real models on tool calls, directly and through tsugi",
		Long: "Sends the same requests to each model directly and through tsugi, and counts the replies that call the\n" +
			"right tool with the right arguments. It starts a tsugi of its own, in which no model stands in for another.\n" +
			"The same command again goes on from where it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runBenchmark(cmd, &b.Setup, &b, live.JournalFile, "requests", printLive)
		},
	}
	setupFlags(cmd, &b.Setup, "tsugi-bench", 2048)
	flags := cmd.Flags()
	flags.IntVarP(&b.Requests, "n", "n", 100, "requests in each cell")
	flags.StringSliceVar(&b.Prompts, "prompt", live.Prompts(), "the prompts")
	flags.StringSliceVar(&b.Temperatures, "temperature", []string{bench.DefaultTemperature}, "temperatures, as in 0,default")
	flags.IntSliceVar(&b.Depths, "depth", []int{0}, "numbers of earlier turns with a call, as in 0,4")
	cmd.AddCommand(benchCompareCommand())
	return cmd
}

func printLive(w io.Writer, dir string, results *live.Results) {
	fmt.Fprintf(w, "%s\n\n", printable(results.Headline()))
	printTable(w, live.CellRows(append(results.Cells, results.Totals...)))
	fmt.Fprintf(w, "\n%s\n", live.Legend)
	printSubjects(w, "Measured: ", results)
	fmt.Fprintf(w, "Wrote %s and %s in %s.\n", live.ResultsFile, live.MarkdownFile, dir)
	if results.Unmended > 0 {
		fmt.Fprintf(w, "Replies that stayed text: %d, saved as corpus cases in %s.\n",
			results.Unmended, filepath.Join(dir, live.CasesFile))
	}
}

func printSubjects(w io.Writer, prefix string, results *live.Results) {
	for _, subject := range results.Subjects {
		fmt.Fprintln(w, printable(prefix+subject.String()))
	}
}

func benchCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare two results through tsugi, the greatest fall first",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			before, err := live.ReadResults(paths[0])
			if err != nil {
				return err
			}
			after, err := live.ReadResults(paths[1])
			if err != nil {
				return err
			}
			return printResult(cmd, live.Compare(before, after), func(w io.Writer, changes []live.Change) {
				printTable(w, live.ChangeRows(changes))
				fmt.Fprintln(w)
				printSubjects(w, "Before: ", before)
				printSubjects(w, "After:  ", after)
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}
