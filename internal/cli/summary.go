package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"tsugi/internal/app"
	"tsugi/internal/launch"
	"tsugi/internal/status"
)

// A launched agent is what its summary needs to know of one.
type launched struct {
	agent    launch.Agent
	source   app.Source
	url, key string
	id       string // of its X-Tsugi-Launch; empty if it has a server of its own
	started  time.Time
}

// printSummary tells what an agent's requests have come to, once it has ended.
func printSummary(ctx context.Context, w io.Writer, l launched) {
	var summary status.Summary
	if err := launch.Ask(context.WithoutCancel(ctx), l.url, "/tsugi/v1/summary?launch="+url.QueryEscape(l.id), l.key, &summary); err != nil {
		fmt.Fprintf(w, "tsugi: There is no summary, as %v. `tsugi runs` has the costs.\n", err)
		return
	}
	flags := status.Flags{Store: shellFlag("--config", l.source.Config), Models: sourceFlags(l.source)}
	lines := summary.Lines(flags)
	if summary.Totals.Requests > 0 && isTerminal(os.Stdin) { // the command that the agent has just printed goes past tsugi
		if l.source.Port != 0 {
			flags.Models += fmt.Sprint(" --port ", l.source.Port)
		}
		lines = append(lines, fmt.Sprintf("To resume through tsugi: tsugi %s%s -- %s", l.agent.Command, flags.Models, l.agent.Resume))
	}
	if l.id != "" && summary.Since.After(l.started) {
		lines = append([]string{"The server was restarted, and this covers only the time since. `tsugi runs` has the whole."}, lines...)
	}
	for _, line := range lines {
		fmt.Fprintln(w, "tsugi:", printable(line))
	}
}
