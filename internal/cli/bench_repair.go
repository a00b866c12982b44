package cli

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"tsugi/internal/bench/corpus"
)

func benchRepairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair [FILE...]",
		Short: "Score repair on files of labelled replies",
		Long: "Scores repair on corpus files, or on the built-in corpus, by class and with the worst class first.\n" +
			"Exits with 1 on a wrong call, a false positive or a broken reply executed.",
		RunE: func(cmd *cobra.Command, files []string) error {
			cases, err := corpus.Load(files...)
			if err != nil {
				return err
			}
			score := corpus.Score(cases)
			if err := printResult(cmd, score, printCorpusScore); err != nil {
				return err
			}
			if t := score.Total; t.Faults() > 0 {
				return fmt.Errorf("wrong calls: %d, false positives: %d, broken replies executed: %d; each must be 0",
					t.WrongCalls, t.FalsePositives, t.BrokenExecuted)
			}
			return nil
		},
	}
	cmd.Flags().Bool("json", false, "print JSON, with every miss")
	return cmd
}

func printCorpusScore(w io.Writer, score corpus.Report) {
	of := func(n, all int) string { return fmt.Sprintf("%d/%d", n, all) }
	rows := [][]string{{
		"CLASS", "RECALL", "CALLS", "ASKED", "TEXTS", "ASKED", "BROKEN", "WRONG CALLS", "FALSE POSITIVES", "BROKEN EXECUTED",
	}}
	for _, s := range append(score.Classes, score.Total) {
		recall := "-"
		if s.Calls.Cases > 0 {
			recall = fmt.Sprintf("%.1f%%", 100*s.Recall)
		}
		rows = append(rows, []string{
			s.Class, recall,
			of(s.Calls.Calls, s.Calls.Cases), strconv.Itoa(s.Calls.Unsure),
			of(s.Text.Text, s.Text.Cases), strconv.Itoa(s.Text.Unsure),
			of(s.Broken.Broken, s.Broken.Cases),
			strconv.Itoa(s.WrongCalls), strconv.Itoa(s.FalsePositives), strconv.Itoa(s.BrokenExecuted),
		})
	}
	printTable(w, rows)
	const most = 20
	rows = [][]string{{"CASE", "EXPECTED", "GOT", "REASON"}}
	for _, m := range score.Misses[:min(most, len(score.Misses))] {
		rows = append(rows, []string{m.ID, string(m.Expect), string(m.Verdict), m.Reason})
	}
	printSections(w, rows)
	if more := len(score.Misses) - most; more > 0 {
		fmt.Fprintf(w, "and %d more, which --json lists\n", more)
	}
	if score.Unchecked > 0 {
		fmt.Fprintf(w, "\nCases marked \"unchecked\": %d. Their labels are guesses, so a pass proves nothing.\n", score.Unchecked)
	}
}
