package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/doctor"
)

type initOptions struct {
	config, upstream, model string
	paid                    []string
}

func initCommand() *cobra.Command {
	var options initOptions
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a config from the model servers that are running",
		Example: "  tsugi init\n  tsugi init --paid anthropic/claude-sonnet-4-6",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return options.run(cmd) },
	}
	flags := cmd.Flags()
	configFlag(cmd, &options.config)
	flags.StringVar(&options.upstream, "upstream", "", "the URL of a model server (default: OLLAMA_HOST, or the usual ports)")
	flags.StringVar(&options.model, "model", "", "the model to put first")
	flags.StringArrayVar(&options.paid, "paid", nil, "add a paid fallback, as `provider/model`; may be repeated")
	return cmd
}

func (o initOptions) run(cmd *cobra.Command) error {
	path, flag := cmp.Or(o.config, config.DefaultPath()), sourceFlags(o.config, "")
	if path == "" {
		return errors.New("you have no config folder; name a file with --config")
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and was left as it is. Check it with `tsugi doctor%s`, "+
			"or write another file with --config", path, flag)
	}
	out := cmd.OutOrStdout()
	cfg, found := discover.Local(cmd.Context(), o.upstream, o.model)
	if found.Err != nil {
		return found.Err
	}
	fmt.Fprintln(out, found)
	if keys := doctor.KeysInEnv(); keys != nil && o.paid == nil {
		fmt.Fprintf(out, "Found %s. A paid model is added only with --paid PROVIDER/MODEL.\n", strings.Join(keys, ", "))
	}
	text, err := doctor.Propose(cfg, found, o.paid)
	if err != nil {
		return fmt.Errorf("wrote nothing: %w", err)
	}
	if err := doctor.WriteProposal(path, text); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nWrote %s.\n", path)
	fmt.Fprintf(out, "Next: `tsugi doctor%s` tests the models, and `tsugi claude%[1]s` starts Claude Code on them.\n", flag)
	return nil
}
