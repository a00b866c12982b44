package live

import (
	"crypto/sha256"
	"fmt"

	"tsugi/internal/bench"
	"tsugi/internal/bench/corpus"
	"tsugi/internal/repair"
)

// A savedCase is a line of a corpus.
type savedCase struct {
	ID     string           `json:"id"`
	Tools  []bench.Function `json:"tools"`
	User   string           `json:"user"`
	Text   string           `json:"text"`
	Finish string           `json:"finish,omitzero"`
	Expect repair.Verdict   `json:"expect"`
	Calls  []corpus.Call    `json:"calls,omitzero"`
	Why    string           `json:"why"`
}

// unmended returns the texts of the requests that got no call through tsugi, once each. The direct reply is among them,
// since tsugi may have asked again and passed on only the answer to that.
func unmended(samples []Sample) (cases []savedCase) {
	type request struct {
		model string
		Axes
		n int
	}
	seen, callless := map[string]bool{}, map[request]bool{}
	for _, s := range samples {
		if s.Via == bench.ViaTsugi {
			callless[request{s.Model, s.Axes, s.N}] = s.Outcome == NoCall || s.Outcome == bench.Failed
		}
	}
	for _, s := range samples {
		if s.Outcome != NoCall || s.Text == "" || !callless[request{s.Model, s.Axes, s.N}] {
			continue
		}
		prompt := promptOf(s.Prompt, s.N)
		c := savedCase{
			ID:    fmt.Sprintf("live-%.5x", sha256.Sum256([]byte(prompt.user+s.Text))),
			Tools: tools, User: prompt.user, Text: s.Text, Expect: repair.Text,
			Why: "Written by " + s.ID + ". Labelled by rule: check that before adding it.",
		}
		if s.Cut {
			c.Finish = "length"
		}
		conv := conversation()
		conv.User = func() string { return prompt.user }
		// A reply that holds the very call that was asked for is worth mending. Any other keeps repair's own verdict.
		switch read := repair.Read(conv, s.Text, s.Cut); {
		case read.Verdict == repair.Broken:
			c.Expect = repair.Broken
		case prompt.judge(read.Calls) == Right:
			c.Expect, c.Calls = repair.Calls, []corpus.Call{{Name: prompt.tool, Arguments: read.Calls[0].Arguments}}
		}
		if !seen[c.ID] {
			seen[c.ID], cases = true, append(cases, c)
		}
	}
	return cases
}
