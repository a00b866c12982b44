package tasks

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/bench"
)

// A task is one small whole job for an agent.
type task struct {
	name, kind, prompt string
	files              files

	want    map[string][]string // the files to change, each with its right contents; nil for one to delete
	facts   []string            // the answer must hold these, and the prompt does not give them all
	decoys  []string            // and none of these, so that naming every file does not pass
	failure string              // what the tests say until the files are right
	shown   string              // the tool whose call is to be shown, and not made
}

// The two sets. Whoever tunes tsugi looks at the first only, so that the second tells whether the tuning carries over.
const (
	tuningSet  = "tuning"
	heldOutSet = "held-out"
)

const systemPrompt = "You are a coding agent in a small project. Use the tools when the task needs them. " +
	"When it is done, answer in one short sentence."

var allTasks = slices.Concat(tuningTasks, heldOutTasks)

func (t *task) set() string {
	if slices.Contains(heldOutTasks, t) {
		return heldOutSet
	}
	return tuningSet
}

func (t *task) needsTools() bool { return t.kind != "show" && t.kind != "no-tool" }

// revision changes with anything that the task says or wants, so that results of an earlier wording are not counted.
func (t *task) revision() string {
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", systemPrompt, declaredTools(), *t)))
}

// selectTasks returns the tasks with one of these names, kinds or sets; with none given, all.
func selectTasks(words []string) ([]*task, error) {
	for _, word := range words {
		if !slices.ContainsFunc(allTasks, func(t *task) bool { return t.is(word) }) {
			var kinds, names []string
			for _, t := range tuningTasks {
				kinds, names = append(kinds, t.kind), append(names, t.name)
			}
			return nil, fmt.Errorf("there is no task %q; give a set (%s, %s), a kind (%s) or a name (%s)",
				word, tuningSet, heldOutSet, strings.Join(bench.Distinct(kinds), ", "), strings.Join(names, ", "))
		}
	}
	unwanted := func(t *task) bool { return len(words) > 0 && !slices.ContainsFunc(words, t.is) }
	return slices.DeleteFunc(slices.Clone(allTasks), unwanted), nil
}

func (t *task) is(word string) bool { return word == t.name || word == t.kind || word == t.set() }
