package bench

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"tsugi/internal/repair"
)

// The files in a folder of results. All the others are made from the first.
const (
	TrialsFile   = "trials.jsonl"
	ResultsFile  = "results.json"
	MarkdownFile = "results.md"
	CasesFile    = "unmended.jsonl"
)

// A Journal is a folder of trials.
type Journal struct{ *journal[Trial] }

// OpenJournal opens a folder of trials, or makes one.
func OpenJournal(dir string) (*Journal, error) {
	j, err := openJournal[Trial](dir, TrialsFile)
	return &Journal{j}, err
}

func (t Trial) place() place {
	return place{subject: t.Subject, path: t.Path, series: t.Model, item: fmt.Sprint(t.Axes, t.N)}
}

func (t Trial) check() error {
	if !slices.Contains(LivePrompts(), t.Prompt) || t.N < 0 {
		return errors.New("this is not a trial of tsugi bench live")
	}
	return nil
}

// Close writes the other files from all the trials so far, and returns the results.
func (j *Journal) Close() (*LiveResults, error) {
	results, cases := summarise(j.entries), unmended(j.entries)
	results.Unmended = len(cases)
	err := j.close(ResultsFile, results)
	var lines bytes.Buffer
	for _, c := range cases {
		err = errors.Join(err, writeLine(&lines, c))
	}
	return results, errors.Join(err, j.write(MarkdownFile, results.markdown()), j.write(CasesFile, lines.Bytes()))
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
		conv := liveScene()
		conv.User = func() string { return prompt.user }
		// A reply that holds the very call that was asked for is worth mending. Any other keeps repair's own verdict.
		switch read := repair.Read(conv, t.Text, t.Cut); {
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
