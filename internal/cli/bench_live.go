package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"tsugi/internal/bench"
)

// A liveBench is one run of tsugi bench live.
type liveBench struct {
	bench.Live
	modelBench
}

func benchLiveCommand() *cobra.Command {
	var b liveBench
	cmd := &cobra.Command{
		Use:   "live",
		Short: "Score real models on tool calls, directly and through tsugi",
		Long: "Sends the same requests to each model directly and through tsugi, and counts the replies that call the\n" +
			"right tool with the right arguments. It starts a tsugi of its own, in which no model stands in for another.\n" +
			"The same command again goes on from where it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd) },
	}
	b.addFlags(cmd, &b.Setup, "tsugi-bench", 2048)
	flags := cmd.Flags()
	flags.IntVarP(&b.Requests, "n", "n", 100, "requests in each cell")
	flags.StringSliceVar(&b.Prompts, "prompt", bench.LivePrompts(), "the prompts")
	flags.StringSliceVar(&b.Temperatures, "temperature", []string{bench.DefaultTemperature}, "temperatures, as in 0,default")
	flags.IntSliceVar(&b.Depths, "depth", []int{0}, "numbers of earlier turns with a call, as in 0,4")
	cmd.AddCommand(benchCompareCommand())
	return cmd
}

func (b *liveBench) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if err := b.Check(); err != nil {
		return err
	}
	stop, err := b.start(ctx, b.Cost)
	if err != nil {
		return err
	}
	defer stop()
	journal, err := bench.OpenJournal(b.out)
	if err != nil {
		return err
	}
	stopped := b.watch(cmd, "requests", journal.Len(), func(p bench.Progress) error { return b.Run(ctx, journal, p) })
	results, err := journal.Close()
	if err = errors.Join(stopped, err); err != nil {
		return err
	}
	if b.asJSON {
		return printJSON(cmd.OutOrStdout(), results)
	}
	b.print(cmd.OutOrStdout(), results)
	return nil
}

func (b *liveBench) print(w io.Writer, results *bench.LiveResults) {
	fmt.Fprintf(w, "%s\n\n", printable(results.Headline()))
	printTable(w, bench.CellRows(append(results.Cells, results.Totals...)))
	fmt.Fprintf(w, "\n%s\n", bench.Legend)
	printSubjects(w, "Measured: ", results)
	fmt.Fprintf(w, "Wrote %s and %s in %s.\n", bench.ResultsFile, bench.MarkdownFile, b.out)
	if results.Unmended > 0 {
		fmt.Fprintf(w, "Replies that stayed text: %d, saved as corpus cases in %s.\n",
			results.Unmended, filepath.Join(b.out, bench.CasesFile))
	}
}

func printSubjects(w io.Writer, prefix string, results *bench.LiveResults) {
	for _, subject := range results.Subjects {
		fmt.Fprintln(w, printable(prefix+subject.String()))
	}
}

func benchCompareCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare two results through tsugi, the greatest fall first",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			before, err := bench.ReadResults(paths[0])
			if err != nil {
				return err
			}
			after, err := bench.ReadResults(paths[1])
			if err != nil {
				return err
			}
			out, changes := cmd.OutOrStdout(), bench.Compare(before, after)
			if asJSON {
				return printJSON(out, changes)
			}
			printTable(out, bench.ChangeRows(changes))
			fmt.Fprintln(out)
			printSubjects(out, "Before: ", before)
			printSubjects(out, "After:  ", after)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
