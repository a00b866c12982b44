//go:build linux

package load

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A runner is one run of the benchmark.
type runner struct {
	options
	progress io.Writer
	dir      string
	upstream string
	children []*exec.Cmd
	targets  []*target // direct, the bare proxy, then tsugi if there is one, then the peers
	report   report
}

// run returns what was measured so far, also beside an error, unless it could not begin.
func run(ctx context.Context, o options, progress io.Writer) (*report, error) {
	plan, err := o.plan()
	if err != nil {
		return nil, err
	}
	r := &runner{options: o, progress: progress}
	if r.dir, err = os.MkdirTemp("", "tsugi-load"); err != nil {
		return nil, err
	}
	defer r.close()
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	if err := r.timeStarts(ctx); err != nil {
		return nil, err
	}
	for _, w := range plan {
		if err := r.measure(ctx, w); err != nil {
			return &r.report, err
		}
	}
	if o.long > 0 {
		err = r.watchMemory(ctx, r.targets[2])
	}
	return &r.report, err
}

func (r *runner) close() {
	for _, child := range r.children {
		kill(child)
	}
	os.RemoveAll(r.dir)
}

func (r *runner) setUp(ctx context.Context) (err error) {
	if r.upstream, err = r.addServer(direct, r.backendPort, "backend"); err != nil {
		return err
	}
	r.targets[0].process = 0 // the backend's own cost is not measured
	if _, err := r.addServer(bare, 0, "proxy", r.upstream); err != nil {
		return err
	}
	if r.tsugi != "" {
		if err := r.addTsugi(); err != nil {
			return err
		}
	}
	for _, flag := range r.peers {
		peer, err := parsePeer(flag)
		if err != nil {
			return err
		}
		r.targets = append(r.targets, peer)
	}
	for _, t := range r.targets[1:] {
		if err := t.firstAnswer(ctx); err != nil {
			return err
		}
		t.process.settledCPU(ctx)
		r.report.Idle = append(r.report.Idle, idleRow{t.name, t.process.memory(resident)})
	}
	return nil
}

// add starts a target's command, which runs until the benchmark ends.
func (r *runner) add(cmd *exec.Cmd, t *target) error {
	if err := start(cmd); err != nil {
		return err
	}
	t.process = process(cmd.Process.Pid)
	r.targets, r.children = append(r.targets, t), append(r.children, cmd)
	return nil
}

func (r *runner) addTsugi() error {
	cmd, t, err := r.tsugiCommand()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(r.dir, "tsugi.log")) // writing the log is part of a request's cost
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	return r.add(cmd, t)
}

// measure runs a workload's rounds. The targets take turns, so that a busy spell of the machine falls on them all.
func (r *runner) measure(ctx context.Context, w workload) error {
	openings, turns := make([]stats, len(r.targets)), make([]stats, len(r.targets))
	rounds := r.rounds
	if w.name == "held" {
		rounds = 1 // a peak needs no averaging
	}
	for round := range rounds {
		fmt.Fprintf(r.progress, "%s, round %d of %d\n", w.name, round+1, rounds)
		for i, t := range r.targets {
			if err := t.round(ctx, w, r.roundTime, &openings[i], &turns[i]); err != nil {
				return err
			}
		}
	}
	if w.turns > 0 {
		r.report.add(w.name+" opening", w.clients, r.targets, openings)
	}
	r.report.add(w.name, w.clients, r.targets, turns)
	return nil
}

// timeStarts times tsugi and each given command from its start until a good reply.
func (r *runner) timeStarts(ctx context.Context) error {
	var commands []func() (*exec.Cmd, *target, error)
	if r.tsugi != "" {
		commands = append(commands, r.tsugiCommand)
	}
	for _, flag := range r.starts {
		commands = append(commands, func() (*exec.Cmd, *target, error) {
			t, line, err := parseTarget(flag)
			if err != nil {
				return nil, nil, fmt.Errorf("--start: %w", err)
			}
			args := strings.Fields(line)
			return exec.Command(args[0], args[1:]...), t, nil
		})
	}
	for _, command := range commands {
		var name string
		var times []time.Duration
		for range r.rounds {
			cmd, t, err := command()
			if err != nil {
				return err
			}
			took, err := timeStart(ctx, cmd, t)
			if err != nil {
				return err
			}
			name, times = t.name, append(times, took)
		}
		r.report.Starts = append(r.report.Starts, startRow{name, milliseconds(percentile(times, 50))})
	}
	return nil
}

func timeStart(ctx context.Context, cmd *exec.Cmd, t *target) (time.Duration, error) {
	began := time.Now()
	if err := start(cmd); err != nil {
		return 0, err
	}
	defer kill(cmd)
	err := t.firstAnswer(ctx)
	return time.Since(began), err
}

// watchMemory notes the memory after each tenth of a long run. Every request is a new conversation, which is the
// worst case for whatever a router remembers.
func (r *runner) watchMemory(ctx context.Context, t *target) error {
	const steps, clients = 10, 4
	var total stats
	for step := 1; step <= steps && ctx.Err() == nil; step++ {
		fmt.Fprintf(r.progress, "long run, step %d of %d\n", step, steps)
		inParallel(r.long*step/steps-total.requests(), clients, func(int) {
			_ = t.send(ctx, workloads[0].newConversation(), &total) // the stats have it
		})
		if total.failure != nil {
			return fmt.Errorf("%d replies of the long run were wrong, the first with: %w", total.failed, total.failure)
		}
		r.report.Long = append(r.report.Long, longRow{total.requests(), t.process.memory(resident)})
	}
	return context.Cause(ctx)
}
