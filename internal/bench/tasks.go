package bench

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/config"
)

// Tasks has models do whole tasks: directly, through a tsugi, and through other routers.
type Tasks struct {
	Setup
	Select      []string // names, kinds and sets of tasks; none for all
	Paths       []string // none for all
	Temperature string
	MaxSteps    int // requests in a task

	tasks []*task
}

// AddRouter takes NAME=URL, where the URL is the root of an OpenAI-compatible API, or a host that has one at /v1.
func (b *Tasks) AddRouter(given string) error {
	name, address, _ := strings.Cut(given, "=")
	root, err := url.Parse(strings.TrimRight(address, "/"))
	if name == "" || err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" {
		return fmt.Errorf("the router %q is not NAME=URL, as in other=http://127.0.0.1:4000/v1", given)
	}
	if slices.Contains(b.allPaths(), name) {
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

func (b *Tasks) allPaths() []string {
	return append([]string{Direct, Through}, slices.Sorted(maps.Keys(b.Routers))...)
}

// Check says what is wrong with the settings, and settles which tasks run by which paths.
func (b *Tasks) Check() (err error) {
	if b.MaxSteps < 1 || b.MaxTokens < 1 {
		return fmt.Errorf("the steps in a task (%d) and the tokens in a reply (%d) must be 1 or more", b.MaxSteps, b.MaxTokens)
	}
	if b.Paths = distinct(b.Paths); b.Paths == nil {
		b.Paths = b.allPaths()
	}
	for _, path := range b.Paths {
		if !slices.Contains(b.allPaths(), path) {
			return fmt.Errorf("there is no path %q; the paths are: %s", path, strings.Join(b.allPaths(), ", "))
		}
	}
	if b.Temperature, err = spellTemperature(b.Temperature); err != nil {
		return err
	}
	b.tasks, err = selectTasks(b.Select)
	return err
}

// Cost says what a paid model would take if every task ran to its limits.
func (b *Tasks) Cost(model *config.Model) string {
	request, input := newRequest(Subject{}, declaredTools(), b.Temperature, 1), 0
	for _, t := range b.tasks {
		request.Messages = t.opening()
		input += b.MaxSteps*request.tokens() + b.MaxSteps*(b.MaxSteps-1)/2*b.MaxTokens // each reply is sent back
	}
	return model.Name + " is paid: at most " + b.cost(model, len(b.Paths)*len(b.tasks)*b.MaxSteps, len(b.Paths)*input)
}

// plan keeps a path's tasks together, for the model's cache.
func (b *Tasks) plan(subject Subject) (runs []TaskRun) {
	subject.Settings = fmt.Sprintf("up to %d steps, temperature %s", b.MaxSteps, b.Temperature)
	for _, path := range b.Paths {
		run := TaskRun{Subject: subject, Path: path}
		if path != Through { // so these results hold for any tsugi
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
func (b *Tasks) taskOf(run *TaskRun) *task {
	for _, t := range b.tasks {
		if t.name == run.Task && t.revision() == run.Revision {
			return t
		}
	}
	return nil
}

// Run does the tasks that the journal does not have yet. It stops when a server is down, since that says nothing of
// a model.
func (b *Tasks) Run(ctx context.Context, journal *TaskJournal, progress Progress) error {
	pool := backend.New()
	defer pool.Close()
	for _, model := range b.Models {
		subject, err := b.label(ctx, model)
		if err != nil {
			return err
		}
		err = journal.fill(b.plan(subject), progress, func(run *TaskRun) error {
			return b.work(ctx, b.connect(pool, model, run.Path), b.taskOf(run), run)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
