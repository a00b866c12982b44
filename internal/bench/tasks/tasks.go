// Package tasks counts the small whole tasks that real models finish as agents: tsugi bench tasks.
package tasks

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"tsugi/internal/bench"
	"tsugi/internal/config"
)

// A Benchmark has models do whole tasks: directly, through a tsugi, and through other routers.
type Benchmark struct {
	bench.Setup
	Select      []string // names, kinds and sets of tasks; none for all
	Via         []string // direct, tsugi, or routers by name; none for all
	Temperature string
	MaxSteps    int // requests in a task

	tasks []*task
}

// AddRouter takes NAME=URL, where the URL is the root of an OpenAI-compatible API, or a host that has one at /v1.
func (b *Benchmark) AddRouter(given string) error {
	name, address, _ := strings.Cut(given, "=")
	root, err := url.Parse(strings.TrimRight(address, "/"))
	if name == "" || err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" {
		return fmt.Errorf("the router %q is not NAME=URL, as in other=http://127.0.0.1:4000/v1", given)
	}
	if slices.Contains(b.allVias(), name) {
		return fmt.Errorf("there is a path named %q already; give the router another name", name)
	}
	if root.Path == "" {
		root.Path = "/v1"
	}
	if b.Routers == nil {
		b.Routers = map[string]string{}
	}
	b.Routers[name] = root.String()
	return nil
}

func (b *Benchmark) allVias() []string {
	return append([]string{bench.Direct, bench.ViaTsugi}, slices.Sorted(maps.Keys(b.Routers))...)
}

// Check says what is wrong with the settings, and settles which tasks run via what.
func (b *Benchmark) Check() (err error) {
	if b.MaxSteps < 1 || b.MaxTokens < 1 {
		return fmt.Errorf("the steps in a task (%d) and the tokens in a reply (%d) must be 1 or more", b.MaxSteps, b.MaxTokens)
	}
	if b.Via = bench.Distinct(b.Via); b.Via == nil {
		b.Via = b.allVias()
	}
	for _, via := range b.Via {
		if !slices.Contains(b.allVias(), via) {
			return fmt.Errorf("there is no path %q; the paths are: %s", via, strings.Join(b.allVias(), ", "))
		}
	}
	if b.Temperature, err = bench.ParseTemperature(b.Temperature); err != nil {
		return err
	}
	b.tasks, err = selectTasks(b.Select)
	return err
}

// Cost says what a paid model would take if every task ran to its limits.
func (b *Benchmark) Cost(model *config.Model) string {
	request := bench.NewRequest(bench.Subject{}, declaredTools(), b.Temperature, 1)
	var prompts []int
	for _, t := range b.tasks {
		request.Messages = t.firstMessages()
		first := request.Tokens()
		for step := range b.MaxSteps {
			prompts = append(prompts, first+step*b.MaxTokens) // each reply is sent back
		}
	}
	passes := len(b.vias(model.Name))
	if model.Name == b.Fallback && slices.Contains(b.Via, bench.ViaTsugi) {
		passes += b.Measured() - 1
	}
	return model.Name + " is paid: at most " + b.Estimate(model, slices.Repeat(prompts, passes))
}

// vias returns the ways to a model. Where that is tsugi, it is also tsugi with the fallback.
func (b *Benchmark) vias(model string) []string {
	if b.Fallback == "" || b.Fallback == model || !slices.Contains(b.Via, bench.ViaTsugi) {
		return b.Via
	}
	return append(slices.Clip(b.Via), b.ViaFallback())
}

// Plan keeps a router's tasks together, for the model's cache.
func (b *Benchmark) Plan(subject bench.Subject) (runs []Transcript) {
	subject.Settings = fmt.Sprintf("up to %d steps, temperature %s", b.MaxSteps, b.Temperature)
	for _, via := range b.vias(subject.Model) {
		run := Transcript{Subject: subject, Via: via}
		if !b.Through(via) { // so these results hold for any tsugi
			run.Tsugi, run.Tools = "", config.ToolsNative
		}
		for _, t := range b.tasks {
			run.Task, run.Kind, run.Set, run.Revision = t.name, t.kind, t.set(), t.revision()
			runs = append(runs, run)
		}
	}
	return runs
}

// taskOf returns the selected task that a run is of, or nil.
func (b *Benchmark) taskOf(run *Transcript) *task {
	for _, t := range b.tasks {
		if t.name == run.Task && t.revision() == run.Revision {
			return t
		}
	}
	return nil
}
