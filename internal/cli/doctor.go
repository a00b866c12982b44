package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
	"tsugi/internal/doctor"
	"tsugi/internal/launch"
)

// A doctorRun holds the flags of tsugi doctor, and its findings so far.
type doctorRun struct {
	source             app.Source
	models             []string
	apply, yes, asJSON bool

	cmd      *cobra.Command
	findings []doctor.Finding
}

func doctorCommand() *cobra.Command {
	var c doctorRun
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test each model, and say what to fix",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.cmd = cmd
			return c.run(cmd.Context())
		},
	}
	configFlag(cmd, &c.source.Config)
	flags := cmd.Flags()
	flags.StringVar(&c.source.Upstream, "upstream", "", "the URL of a model server, in place of a config")
	flags.IntVar(&c.source.Port, "port", 0, "where to look for a running tsugi (default: the config's, else 8088)")
	flags.StringArrayVar(&c.models, "model", nil, "test only this model; may be repeated")
	flags.BoolVar(&c.apply, "apply", false, "write the fixes that are settings to the config, keeping its comments")
	flags.BoolVar(&c.yes, "yes", false, "probe paid models without asking")
	flags.BoolVar(&c.asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func (c *doctorRun) run(ctx context.Context) error {
	cfg, err := c.source.Load()
	if err != nil {
		return err
	}
	if c.apply && c.source.Path() == "" {
		return errors.New("there is no config to apply fixes to; write one with `tsugi init`")
	}
	url := launch.URL(cfg.Listen)
	cfg, found := c.source.Discover(ctx, cfg)
	models, err := found.Select(cfg, c.models)
	if err != nil {
		return err
	}
	if len(models) > 0 {
		fmt.Fprintln(c.cmd.ErrOrStderr(), "Each model gets a few requests, one of them long: on a CPU that takes minutes. "+
			"--model NAME tests only one.")
	}
	running := launch.Running(ctx, url)
	c.report(doctor.CheckVersion(url, running, version))
	doctor.CheckStore(ctx, cfg, models, running != "", c.report)
	doctor.Run(ctx, cfg, found, models, c.agreesToPay, c.report)
	if ctx.Err() != nil {
		return errors.New("interrupted; the config is as it was")
	}
	if c.apply {
		if err := doctor.Apply(c.source.Path(), cfg, found, c.findings); err != nil {
			return err
		}
	}
	return c.printSummary()
}

// report prints a finding as it comes, since a slow model takes minutes over them all.
func (c *doctorRun) report(f doctor.Finding) {
	out := c.cmd.OutOrStdout()
	if c.asJSON {
		out = io.Discard
	}
	if n := len(c.findings); n == 0 || c.findings[n-1].Subject != f.Subject {
		fmt.Fprintln(out, printable(f.Subject))
	}
	fmt.Fprintf(out, "  %-8s %-11s %s\n", f.Level, f.Check, printable(f.Message))
	if f.Fix != "" {
		fmt.Fprintf(out, "  %20s fix: %s\n", "", printable(f.Fix))
	}
	c.findings = append(c.findings, f)
}

func (c *doctorRun) agreesToPay(cost string) bool {
	fmt.Fprintln(c.cmd.ErrOrStderr(), cost)
	stdin := c.cmd.InOrStdin()
	if c.yes || !isTerminal(stdin) {
		return c.yes
	}
	answer := strings.ToLower(ask(c.cmd.Context(), bufio.NewReader(stdin), c.cmd.ErrOrStderr(), "Go on? [y/N] "))
	return answer == "y" || answer == "yes"
}

// printSummary says what to do next. The command fails if a fault is left.
func (c *doctorRun) printSummary() (err error) {
	summary, faults := doctor.Summary(c.findings, c.source.Path(), sourceFlags(c.source), c.apply)
	if c.asJSON {
		err = printJSON(c.cmd.OutOrStdout(), c.findings)
	} else {
		_, err = fmt.Fprintf(c.cmd.OutOrStdout(), "\n%s\n", summary)
	}
	if err == nil && faults > 0 {
		return exitCode(1)
	}
	return err
}
