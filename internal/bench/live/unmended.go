package live

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"

	"tsugi/internal/bench"
	"tsugi/internal/bench/corpus"
	"tsugi/internal/repair"
)

// unmended returns the texts of the requests that got no call through tsugi, once each. The direct reply is among them,
// since tsugi may have asked again and passed on only the answer to that.
func unmended(samples []Sample) (cases []corpus.Case) {
	type request struct {
		model string
		Axes
		n int
	}
	declared, _ := json.Marshal(tools) // they are constants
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
		c := corpus.Case{
			ID:    fmt.Sprintf("live-%.5x", sha256.Sum256([]byte(prompt.user+s.Text))),
			Tools: declared, User: prompt.user, Text: s.Text, Expect: repair.Text,
			Unchecked: true, Why: "Written by " + s.ID + ". Labelled by rule: check that before adding it.",
		}
		if s.Cut {
			c.Finish = "length"
		}
		// A reply that holds the very call that was asked for is worth mending. Any other keeps repair's own verdict.
		switch read := repair.Read(prompt.conversation(), s.Text, s.Cut); {
		case read.Verdict == repair.Broken:
			c.Expect = repair.Broken
		case prompt.judge(read.Calls) == Right:
			c.Expect, c.Calls = repair.Calls, []corpus.Call{{Name: prompt.tool, Arguments: read.Calls[0].Arguments}}
		}
		if !seen[c.ID] {
			seen[c.ID] = true
			cases = append(cases, c)
		}
	}
	return cases
}
