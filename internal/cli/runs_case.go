package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"tsugi/internal/badreply"
	"tsugi/internal/store"
)

func (o *runsOptions) caseCommand() *cobra.Command {
	var options badreply.Options
	cmd := o.command("case REQUEST", "Turn a reply that went wrong into a corpus case, without keys and addresses", cobra.ExactArgs(1),
		func(cmd *cobra.Command, st *store.Store, id string) error {
			cfg, err := o.source.Inspect()
			if err != nil {
				return err
			}
			record, err := awaitRequest(cmd.Context(), st, viewerOf(o.caller), id)
			if err != nil {
				return err
			}
			made, err := badreply.Case(record, cfg.Secrets().Values, options)
			if err != nil {
				return err
			}
			if _, err := cmd.OutOrStdout().Write(made.Line); err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.ErrOrStderr(), "\n", made.Explain())
			return err
		})
	cmd.Long = "Prints a request's bad reply as one line for `tsugi bench repair`: the text, the tools that it names and the\n" +
		"user's last words, with keys, addresses and home paths replaced. What that would share is shown on stderr.\n" +
		"It sends nothing. Unless you give the label, it is tsugi's guess, and the case is marked unchecked."
	cmd.Example = "  tsugi runs case REQUEST --expect text > case.jsonl\n  tsugi bench repair case.jsonl"
	flags := cmd.Flags()
	flags.StringVar(&options.Expect, "expect", "", "what the reply should have been: calls, text or broken")
	flags.StringVar(&options.Calls, "calls", "", "the calls that were meant, as `JSON`: {\"name\": ..., \"arguments\": {...}}, or a list")
	flags.IntVar(&options.Attempt, "attempt", 0, "the attempt whose reply to take, from 1 (default: the first that went wrong)")
	return cmd
}
