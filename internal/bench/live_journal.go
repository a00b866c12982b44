package bench

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/repair"
)

// The files in a folder of results. All the others are made from the first.
const (
	TrialsFile   = "trials.jsonl"
	ResultsFile  = "results.json"
	MarkdownFile = "results.md"
	CasesFile    = "unmended.jsonl"
)

// A Journal is a folder of results. Each trial is appended as it ends, so a run that stops loses nothing.
type Journal struct {
	dir    string
	file   *os.File
	trials []Trial
}

// OpenJournal opens a folder of results, or makes one.
func OpenJournal(dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, TrialsFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: dir, file: file}
	if err := j.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j *Journal) read() error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	whole, number := data[:bytes.LastIndexByte(data, '\n')+1], 0
	for line := range bytes.Lines(withoutBOM(whole)) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var trial Trial
		if err := json.Unmarshal(line, &trial); err != nil {
			return fmt.Errorf("%s:%d: %w", j.file.Name(), number, err)
		}
		if !slices.Contains(LivePrompts(), trial.Prompt) || trial.N < 0 {
			return fmt.Errorf("%s:%d: this is not a trial of tsugi bench live", j.file.Name(), number)
		}
		j.trials = append(j.trials, trial)
	}
	return j.file.Truncate(int64(len(whole))) // a line with no end was cut off, and its request is made again
}

// lacking returns those of one subject's trials that are still to be made.
func (j *Journal) lacking(trials []Trial) ([]Trial, error) {
	type place struct {
		Axes
		path string
		n    int
	}
	subject, made := trials[0].Subject, map[place]bool{}
	for _, t := range j.trials {
		if t.Model != subject.Model {
			continue
		}
		if t.Subject != subject {
			return nil, fmt.Errorf("%s holds results of %s, and this is %s; give these another folder, and compare the two",
				j.dir, t.Subject, subject)
		}
		made[place{t.Axes, t.Path, t.N}] = true
	}
	return slices.DeleteFunc(trials, func(t Trial) bool { return made[place{t.Axes, t.Path, t.N}] }), nil
}

// Len returns the number of trials so far.
func (j *Journal) Len() int { return len(j.trials) }

func (j *Journal) add(trial Trial) error {
	j.trials = append(j.trials, trial)
	return writeLine(j.file, trial)
}

func writeLine(w io.Writer, value any) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// Close writes the other files from all the trials so far, and returns the results.
func (j *Journal) Close() (*LiveResults, error) {
	results, cases := summarise(j.trials), unmended(j.trials)
	results.Unmended = len(cases)
	data, err := json.Marshal(results, jsontext.WithIndent("  "), json.Deterministic(true))
	var lines bytes.Buffer
	for _, c := range cases {
		err = errors.Join(err, writeLine(&lines, c))
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(j.dir, name), data, 0o644) }
	return results, errors.Join(err, j.file.Close(),
		write(ResultsFile, append(data, '\n')), write(MarkdownFile, results.markdown()), write(CasesFile, lines.Bytes()))
}

// A savedCase is a line of a corpus.
type savedCase struct {
	ID     string         `json:"id"`
	Tools  []function     `json:"tools"`
	User   string         `json:"user"`
	Text   string         `json:"text"`
	Finish string         `json:"finish,omitzero"`
	Expect repair.Verdict `json:"expect"`
	Calls  []WrittenCall  `json:"calls,omitzero"`
	Why    string         `json:"why"`
}

// unmended returns the texts of the requests that got no call through tsugi, once each. The direct reply is among them,
// since tsugi may have asked again and passed on only the answer to that.
func unmended(trials []Trial) (cases []savedCase) {
	type request struct {
		model string
		Axes
		n int
	}
	seen, callless := map[string]bool{}, map[request]bool{}
	for _, t := range trials {
		if t.Path == Through {
			callless[request{t.Model, t.Axes, t.N}] = t.Outcome == NoCall || t.Outcome == Failed
		}
	}
	for _, t := range trials {
		if t.Outcome != NoCall || t.Text == "" || !callless[request{t.Model, t.Axes, t.N}] {
			continue
		}
		prompt := promptOf(t.Prompt, t.N)
		c := savedCase{
			ID:    fmt.Sprintf("live-%.5x", sha256.Sum256([]byte(prompt.user+t.Text))),
			Tools: liveTools, User: prompt.user, Text: t.Text, Expect: repair.Text,
			Why: "Written by " + t.ID + ". Labelled by rule: check that before adding it.",
		}
		if t.Cut {
			c.Finish = "length"
		}
		scene := liveScene()
		scene.User = func() string { return prompt.user }
		// A reply that holds the very call that was asked for is worth mending. Any other keeps repair's own verdict.
		switch read := repair.Read(scene, t.Text, t.Cut); {
		case read.Verdict == repair.Broken:
			c.Expect = repair.Broken
		case prompt.judge(read.Calls) == Right:
			c.Expect, c.Calls = repair.Calls, []WrittenCall{{prompt.tool, read.Calls[0].Arguments}}
		}
		if !seen[c.ID] {
			seen[c.ID], cases = true, append(cases, c)
		}
	}
	return cases
}
