//go:build linux

// Package load is the load benchmark: Anthropic in, Chat out, streamed, with tools. It sees a router only from outside,
// through a URL and /proc, and shares no code with tsugi's codecs.
package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	maxRequests = 1_000_000
	maxAtOnce   = 10_000
)

type options struct {
	tsugi                    string
	peers, starts, workloads []string
	backendPort              int

	rounds, requests, clients, streams, long int

	roundTime, timeout time.Duration
	json               bool
}

// Command returns the benchmark's command line.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "load",
		Short: "Measure the CPU, latency and memory that a router adds, beside a bare reverse proxy",
		Long: "Measure the CPU, latency and memory that a router adds, beside a bare reverse proxy.\n\n" +
			"A peer must take /v1/messages with the key " + clientKey + ", and pass the model " + model + " on to the\n" +
			"Chat backend at http://127.0.0.1:PORT/v1, where PORT is --backend-port. The exit code is 1 if a reply was wrong.",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), o.timeout, errors.New("--timeout has passed"))
			defer cancel()
			report, err := run(ctx, o, cmd.ErrOrStderr())
			if report == nil {
				return err
			}
			return errors.Join(err, report.print(cmd.OutOrStdout(), o.json), report.failures())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.tsugi, "tsugi", "", "a tsugi binary, to be started with its default settings")
	flags.StringArrayVar(&o.peers, "peer", nil, "a running router, as `NAME,URL,PID`")
	flags.StringArrayVar(&o.starts, "start", nil, "time a command until its first answer, as `NAME,URL,COMMAND`")
	flags.IntVar(&o.backendPort, "backend-port", 0, "the scripted backend's port (default: a free one)")
	flags.StringSliceVar(&o.workloads, "workloads", []string{"small", "slow", "200k", "2m", "held"}, "what to run")
	flags.IntVar(&o.rounds, "rounds", 3, "rounds of each workload and of each start; the targets take turns")
	flags.IntVar(&o.requests, "requests", 0, "requests in a round of small, 200k or 2m (default 500, 200 and 40)")
	flags.IntVar(&o.clients, "clients", 1, "conversations at once in small, 200k and 2m")
	flags.IntVar(&o.streams, "streams", 100, "streams at once in slow, such as 2000")
	flags.IntVar(&o.long, "long", 0, "last, watch tsugi's memory over this many small chats, such as 100000")
	flags.DurationVar(&o.roundTime, "round-time", 5*time.Second, "after this, a round starts no further request")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "give up after this")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	cmd.AddCommand(childCommands()...)
	cmd.CompletionOptions.DisableDefaultCmd = true
	return cmd
}

// plan returns the chosen workloads, with the counts that the flags set.
func (o options) plan() (plan []workload, err error) {
	switch {
	case min(o.rounds, o.clients, o.streams) < 1 || max(o.rounds, o.clients, o.streams) > maxAtOnce:
		return nil, fmt.Errorf("--rounds, --clients and --streams must be from 1 to %d", maxAtOnce)
	case min(o.requests, o.long) < 0 || max(o.requests, o.long) > maxRequests:
		return nil, fmt.Errorf("--requests and --long must be from 0 to %d", maxRequests)
	case o.long > 0 && o.tsugi == "":
		return nil, errors.New("--long needs --tsugi")
	}
	for _, name := range o.workloads {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("--workloads: there is none named %q", name)
		}
		w := workloads[i]
		switch {
		case w.name == "slow":
			w.requests, w.clients = o.streams, o.streams
		case !w.slow:
			if w.clients = o.clients; o.requests > 0 {
				w.requests = o.requests
			}
		}
		plan = append(plan, w)
	}
	return plan, nil
}

// parseTarget reads NAME,URL,REST. Load is only ever aimed at this machine.
func parseTarget(flag string) (t *target, rest string, err error) {
	parts := strings.SplitN(flag, ",", 3)
	if len(parts) < 3 || strings.TrimSpace(parts[2]) == "" {
		return nil, "", fmt.Errorf("%q must have three parts, with commas between them", flag)
	}
	address, err := url.Parse(parts[1])
	if err != nil || address.Scheme != "http" || !net.ParseIP(address.Hostname()).IsLoopback() {
		return nil, "", fmt.Errorf("%q is not a loopback URL such as http://127.0.0.1:4000", parts[1])
	}
	return newTarget(parts[0], strings.TrimSuffix(parts[1], "/")+"/v1/messages", readAnthropic), parts[2], nil
}

func parsePeer(flag string) (*target, error) {
	t, pid, err := parseTarget(flag)
	if err != nil {
		return nil, fmt.Errorf("--peer: %w", err)
	}
	id, _ := strconv.Atoi(pid)
	if t.process = process(id); id < 1 || t.process.memory(resident) == 0 {
		return nil, fmt.Errorf("--peer: no process has the id %q", pid)
	}
	return t, nil
}
