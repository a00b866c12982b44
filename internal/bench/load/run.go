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

// A bench is one run of the benchmark.
type bench struct {
	options
	progress io.Writer
	dir      string
	upstream string
	children []child
	targets  []*target // direct, the bare proxy, then tsugi if there is one, then the peers
	report   report
}

// run returns what was measured so far, also beside an error, unless it could not begin.
func run(ctx context.Context, o options, progress io.Writer) (*report, error) {
	plan, err := o.plan()
	if err != nil {
		return nil, err
	}
	b := &bench{options: o, progress: progress}
	if b.dir, err = os.MkdirTemp("", "tsugi-load"); err != nil {
		return nil, err
	}
	defer b.close()
	if err := b.setUp(ctx); err != nil {
		return nil, err
	}
	if err := b.timeStarts(ctx); err != nil {
		return nil, err
	}
	for _, w := range plan {
		if err := b.measure(ctx, w); err != nil {
			return &b.report, err
		}
	}
	if o.long > 0 {
		err = b.watchMemory(ctx, b.targets[2])
	}
	return &b.report, err
}

func (b *bench) close() {
	for _, c := range b.children {
		c.kill()
	}
	os.RemoveAll(b.dir)
}

func (b *bench) setUp(ctx context.Context) error {
	const chatPath = "/v1/chat/completions"
	backend, upstream, err := startServer(b.backendPort, "backend")
	if err != nil {
		return err
	}
	b.upstream, b.children = upstream, append(b.children, backend)
	b.targets = append(b.targets, newTarget(direct, upstream+chatPath, readChat))

	proxy, url, err := startServer(0, "proxy", upstream)
	if err != nil {
		return err
	}
	b.add(newTarget(bare, url+chatPath, readChat), proxy)
	if b.tsugi != "" {
		if err := b.addTsugi(); err != nil {
			return err
		}
	}
	for _, flag := range b.peers {
		peer, err := parsePeer(flag)
		if err != nil {
			return err
		}
		b.targets = append(b.targets, peer)
	}
	for _, t := range b.targets[1:] {
		if err := t.firstAnswer(ctx); err != nil {
			return err
		}
		t.process.settledCPU(ctx)
		b.report.Idle = append(b.report.Idle, idleRow{t.name, t.process.memory(resident)})
	}
	return nil
}

func (b *bench) add(t *target, c child) {
	t.process = c.process()
	b.targets, b.children = append(b.targets, t), append(b.children, c)
}

func (b *bench) addTsugi() error {
	cmd, t, err := tsugiCommand(b.tsugi, b.upstream, b.dir)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(b.dir, "tsugi.log")) // writing the log is part of a request's cost
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	c, err := start(cmd)
	if err == nil {
		b.add(t, c)
	}
	return err
}

// measure runs a workload's rounds. The targets take turns, so that a busy spell of the machine falls on them all.
func (b *bench) measure(ctx context.Context, w workload) error {
	openings, turns := make([]tally, len(b.targets)), make([]tally, len(b.targets))
	rounds := b.rounds
	if w.name == "held" {
		rounds = 1 // a peak needs no averaging
	}
	for round := range rounds {
		fmt.Fprintf(b.progress, "%s, round %d of %d\n", w.name, round+1, rounds)
		for i, t := range b.targets {
			if err := t.round(ctx, w, b.roundTime, &openings[i], &turns[i]); err != nil {
				return err
			}
		}
	}
	if w.turns > 0 {
		b.report.add(w.name+" opening", w.clients, b.targets, openings)
	}
	b.report.add(w.name, w.clients, b.targets, turns)
	return nil
}

// timeStarts times tsugi and each given command from its start until a good reply.
func (b *bench) timeStarts(ctx context.Context) error {
	var commands []func() (*exec.Cmd, *target, error)
	if b.tsugi != "" {
		commands = append(commands, func() (*exec.Cmd, *target, error) { return tsugiCommand(b.tsugi, b.upstream, b.dir) })
	}
	for _, flag := range b.starts {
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
		for range b.rounds {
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
		b.report.Starts = append(b.report.Starts, startRow{name, milliseconds(percentile(times, 50))})
	}
	return nil
}

func timeStart(ctx context.Context, cmd *exec.Cmd, t *target) (time.Duration, error) {
	began := time.Now()
	c, err := start(cmd)
	if err != nil {
		return 0, err
	}
	defer c.kill()
	err = t.firstAnswer(ctx)
	return time.Since(began), err
}

// watchMemory notes the memory after each tenth of a long run. Every request is a new conversation, which is the
// worst case for whatever a router remembers.
func (b *bench) watchMemory(ctx context.Context, t *target) error {
	const steps, clients = 10, 4
	var sum tally
	for step := 1; step <= steps && ctx.Err() == nil; step++ {
		fmt.Fprintf(b.progress, "long run, step %d of %d\n", step, steps)
		inParallel(b.long*step/steps-sum.requests(), clients, func(int) {
			_ = t.send(ctx, workloads[0].newConversation(), &sum) // the tally has it
		})
		if sum.failure != nil {
			return fmt.Errorf("%d replies of the long run were wrong, the first with: %w", sum.failed, sum.failure)
		}
		b.report.Long = append(b.report.Long, longRow{sum.requests(), t.process.memory(resident)})
	}
	return context.Cause(ctx)
}
