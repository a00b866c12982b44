package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/doctor"
	"tsugi/internal/launch"
)

// A checkup is one run of tsugi doctor.
type checkup struct {
	options            serveOptions
	models             []string
	apply, yes, asJSON bool

	cmd      *cobra.Command
	findings []doctor.Finding
}

func doctorCommand() *cobra.Command {
	var c checkup
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test each model, and say what to fix",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.cmd = cmd
			return c.run(cmd.Context())
		},
	}
	configFlag(cmd, &c.options.config)
	flags := cmd.Flags()
	flags.StringVar(&c.options.upstream, "upstream", "", "the URL of a model server, in place of a config")
	flags.IntVar(&c.options.port, "port", 0, "where to look for a running tsugi (default: the config's, else 8088)")
	flags.StringArrayVar(&c.models, "model", nil, "test only this model; may be repeated")
	flags.BoolVar(&c.apply, "apply", false, "write the fixes that are settings to the config, keeping its comments")
	flags.BoolVar(&c.yes, "yes", false, "probe paid models without asking")
	flags.BoolVar(&c.asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func (c *checkup) run(ctx context.Context) error {
	cfg, err := c.options.load()
	if err != nil {
		return err
	}
	if c.apply && c.options.path() == "" {
		return errors.New("there is no config to apply fixes to; write one with `tsugi init`")
	}
	url := launch.URL(cfg.Listen)
	cfg, found := c.options.discover(ctx, cfg)
	models, err := found.Select(cfg, c.models)
	if err != nil {
		return err
	}
	if len(models) > 0 {
		fmt.Fprintln(c.cmd.ErrOrStderr(), "Each model gets a few requests, one of them long: on a CPU that takes minutes. "+
			"--model NAME tests only one.")
	}
	c.report(doctor.CheckVersion(url, launch.Running(ctx, url), version))
	c.report(doctor.CheckServers(cfg, found)...)
	for _, model := range models {
		if cfg.Paid(model) && !c.agreesToPay(ctx, model) {
			c.report(doctor.Finding{
				Subject: model.Name, Check: "all", Level: doctor.Skipped, Message: "it is paid", Fix: "add --yes to probe it",
			})
			continue
		}
		for finding := range doctor.Probe(ctx, cfg, found, model) {
			c.report(finding)
		}
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; the config is as it was")
	}
	if c.apply {
		if err := c.write(cfg, found); err != nil {
			return err
		}
	}
	return c.conclude()
}

// discover completes what load returned with what the servers say.
func (o *serveOptions) discover(ctx context.Context, loaded *config.Config) (*config.Config, discover.Result) {
	if loaded.Path == "" {
		return discover.Local(ctx, o.upstream, o.model)
	}
	return discover.FromConfig(ctx, loaded)
}

// report prints findings as they come, since a slow model takes minutes over them all.
func (c *checkup) report(findings ...doctor.Finding) {
	out := c.cmd.OutOrStdout()
	if c.asJSON {
		out = io.Discard
	}
	for _, f := range findings {
		if n := len(c.findings); n == 0 || c.findings[n-1].Subject != f.Subject {
			fmt.Fprintln(out, printable(f.Subject))
		}
		fmt.Fprintf(out, "  %-8s %-11s %s\n", f.Level, f.Check, printable(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(out, "  %20s fix: %s\n", "", printable(f.Fix))
		}
		c.findings = append(c.findings, f)
	}
}

func (c *checkup) agreesToPay(ctx context.Context, model *config.Model) bool {
	fmt.Fprintln(c.cmd.ErrOrStderr(), doctor.Cost(model))
	stdin, isFile := c.cmd.InOrStdin().(*os.File)
	if c.yes || !isFile || !term.IsTerminal(int(stdin.Fd())) {
		return c.yes
	}
	fmt.Fprint(c.cmd.ErrOrStderr(), "Go on? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(stdin).ReadString('\n') // no answer is no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

// write changes the file in place, which keeps its owner, its mode and any link to it.
func (c *checkup) write(cfg *config.Config, found discover.Result) error {
	before, err := os.ReadFile(c.options.path())
	if err != nil {
		return err
	}
	if after := doctor.Apply(before, cfg, found, c.findings); !slices.Equal(before, after) {
		return os.WriteFile(c.options.path(), after, 0o600)
	}
	return nil
}

// conclude says what to do next. The command fails if a fault is left.
func (c *checkup) conclude() (err error) {
	var text strings.Builder
	left := map[doctor.Level]int{}
	var writable, written, probed bool
	for _, f := range c.findings {
		probed = probed || f.Check == "reachable"
		switch {
		case f.Applied:
			written = true
			fmt.Fprintf(&text, "Wrote %s to %s.\n", f.Setting, c.options.path())
			continue
		case f.Setting != nil && c.apply:
			fmt.Fprintf(&text, "Not written: %s.\n", f.Fix)
		}
		left[f.Level]++
		writable = writable || f.Setting != nil && !c.apply
	}
	fmt.Fprintf(&text, "Faults: %d. Warnings: %d. ", left[doctor.Fault], left[doctor.Warning])
	flags := sourceFlags(c.options.config, c.options.upstream)
	switch {
	case writable && c.options.path() == "":
		fmt.Fprintf(&text, "To keep the fixes, run `tsugi init%s`, then `tsugi doctor --apply`.", flags)
	case writable:
		fmt.Fprintf(&text, "`tsugi doctor%s --apply` writes the fixes that are settings.", flags)
	case left[doctor.Fault] > 0:
		fmt.Fprintf(&text, "Make the fixes above, then run `tsugi doctor%s` again.", flags)
	case written:
		fmt.Fprintf(&text, "Run `tsugi doctor%s` again, to try the models with these settings.", flags)
	case !probed:
		fmt.Fprintf(&text, "No model was probed; `tsugi doctor%s --yes` probes paid ones.", flags)
	default:
		fmt.Fprintf(&text, "Next: `tsugi claude%s`, or codex, or opencode.", flags)
	}
	if c.asJSON {
		err = printJSON(c.cmd.OutOrStdout(), c.findings)
	} else {
		_, err = fmt.Fprintf(c.cmd.OutOrStdout(), "\n%s\n", &text)
	}
	if err == nil && left[doctor.Fault] > 0 {
		return exitCode(1)
	}
	return err
}

// sourceFlags repeats the user's choice of backends, for a command that they may copy.
func sourceFlags(path, upstream string) string {
	flag, value := " --config ", path
	if path == "" {
		flag, value = " --upstream ", upstream
	}
	switch {
	case value == "":
		return ""
	case strings.ContainsAny(value, " '\"`$&;|<>()[]{}*?!#\\"):
		return flag + "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	default:
		return flag + value
	}
}
