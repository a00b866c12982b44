package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"tsugi/internal/bench/corpus"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

func repairCommand() *cobra.Command {
	var (
		toolsFile, user string
		results         []string
		cut             bool
	)
	cmd := &cobra.Command{
		Use:   "repair --tools FILE",
		Short: "Judge one reply from stdin, and print the calls in it",
		Long: "Reads a model's reply from stdin and prints, as JSON, what tsugi makes of it: the verdict (calls, text,\n" +
			"unsure or broken), the calls, the text and the reason. With the verdict calls, the text is the prose around\n" +
			"them. With any other, it is the reply unchanged.",
		Example: `  echo 'echo(message="hi")' | tsugi repair --tools tools.json --user "Say hi."`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if toolsFile == "" {
				return errors.New("--tools must name a JSON file with the tools that the model could call")
			}
			tools, err := corpus.LoadTools(toolsFile)
			if err != nil {
				return err
			}
			reply, err := io.ReadAll(jsonl.Text(cmd.InOrStdin()))
			if err != nil {
				return fmt.Errorf("reading the reply: %w", err)
			}
			conv := corpus.NewConversation(tools, user, results)
			text := string(reply)
			return printRepair(cmd.OutOrStdout(), text, repair.Read(conv, text, cut))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&toolsFile, "tools", "", "JSON `file` with a list of tools, or a request that has one")
	flags.StringVar(&user, "user", "", "the user's last message")
	flags.StringArrayVar(&results, "result", nil, "a tool result that the model has seen (may be repeated)")
	flags.BoolVar(&cut, "cut", false, "the reply ended on a token limit")
	return cmd
}

func printRepair(w io.Writer, reply string, result repair.Result) error {
	out := struct {
		Verdict repair.Verdict `json:"verdict"`
		Calls   []corpus.Call  `json:"calls"`
		Text    string         `json:"text"`
		Reason  string         `json:"reason"`
	}{Verdict: result.Verdict, Calls: corpus.CallsOf(result.Calls), Text: reply, Reason: result.Reason}
	if result.Verdict == repair.Calls {
		out.Text = ""
		for _, e := range result.Prose {
			if e.Kind == llm.EventText {
				out.Text += e.Text
			}
		}
	}
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)), out)
}
