// Package cli has one file for each command. It takes flags in and prints what the other packages return.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
)

// version is set by the linker in a release.
var version = "0.1.0-dev"

// A build from a clone is told from the next by its commit.
func init() {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(version, "-dev") {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				version += fmt.Sprintf("+%.7s", setting.Value)
			}
		}
	}
}

// An exitCode is the error of a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Run runs a command line, and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd() // now, as it keeps the output that is set
	refuseUnknown(root)
	nameArguments(root)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		fmt.Fprintln(stderr, "tsugi:", inPlainWords(err))
		return 1
	}
	return 0
}

// refuseUnknown makes a wrong word after a group of commands an error. Cobra would print the help, and exit with 0.
func refuseUnknown(root *cobra.Command) {
	for _, group := range root.Commands() {
		if !group.Runnable() {
			group.Args = cobra.NoArgs
			group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tsugi",
		Short:         "Keep a coding agent's run going: mend tool calls, route, and recover",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tsugi {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", badFlag(err), cmd.CommandPath())
	})
	bench := &cobra.Command{Use: "bench", Short: "Score repair on a corpus, or real models through tsugi"}
	bench.AddCommand(benchRepairCommand(), benchLiveCommand(), benchTasksCommand())
	root.AddCommand(
		serveCommand(),
		initCommand(),
		doctorCommand(),
		statusCommand(),
		repairCommand(),
		replayCommand(),
		runsCommand(),
		explainCommand(),
		reportCommand(),
		demoCommand(),
		bench,
	)
	root.AddCommand(agentCommands()...)
	completeModels(root)
	return root
}

// completeModels has the shell offer the config's models, and not files, after --model. It asks no server.
func completeModels(parent *cobra.Command) {
	offer := func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		source := app.Source{Config: cmd.Flag("config").Value.String()}
		if cfg, err := source.Inspect(); err == nil {
			names = slices.Sorted(maps.Keys(cfg.Models))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	for _, cmd := range parent.Commands() {
		_ = cmd.RegisterFlagCompletionFunc("model", offer) // it fails on a command without that flag
		completeModels(cmd)
	}
}
