package run

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/llm"
)

// Loops reports whether a reply makes the very calls of the last `repeats` replies, which all had the same results.
// Polling a result that changes is no loop, nor is a call that is repeated between or beside others.
func Loops(req *llm.Request, calls []llm.Call, repeats int) bool {
	if repeats < 1 || len(calls) == 0 {
		return false
	}
	var latest map[call]Hash
	history := req.Messages
	for range repeats {
		before, reply, after := LastReply(history)
		ids, same := sameCalls(reply, calls)
		if !same {
			return false
		}
		results, final := resultsOf(ids, after)
		if !final || latest != nil && !maps.Equal(results, latest) {
			return false
		}
		history, latest = before, results
	}
	return true
}

type call struct{ name, arguments string }

func callOf(name string, arguments []byte) call {
	canonical := jsontext.Value(bytes.Clone(arguments))
	if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		canonical = arguments
	}
	return call{name, string(canonical)}
}

// sameCalls reports whether a past reply made just these calls, in any order, and returns them by their ids in it.
func sameCalls(reply []llm.Message, calls []llm.Call) (map[string]call, bool) {
	var made []*llm.Block
	for block := range (&llm.Request{Messages: reply}).Blocks {
		if block.Kind == llm.BlockCall {
			made = append(made, block)
		}
	}
	if len(made) != len(calls) || !slices.ContainsFunc(made, func(b *llm.Block) bool { return b.Name == calls[0].Name }) {
		return nil, false
	}
	wanted := make(map[call]int, len(calls))
	for i := range calls {
		wanted[callOf(calls[i].Name, calls[i].Arguments)]++
	}
	ids := make(map[string]call, len(made))
	for _, block := range made {
		c := callOf(block.Name, block.Arguments)
		if wanted[c]--; wanted[c] < 0 {
			return nil, false
		}
		ids[block.ID] = c
	}
	return ids, true
}

// Codex puts a fresh id and a timing above each output, and below them says if the process has yet to end.
var (
	stamps       = regexp.MustCompile(`^(?:(?:Chunk ID|Wall time): [^\\]*\\n)+`)
	stillRunning = []byte("Process running with session ID")
)

// resultsOf hashes each call's result. It reports false if one is missing or not final.
func resultsOf(ids map[string]call, messages []llm.Message) (map[call]Hash, bool) {
	results, found, h := make(map[call]Hash, len(ids)), 0, newHasher()
	for block := range (&llm.Request{Messages: messages}).Blocks {
		c, ok := ids[block.ID]
		if block.Kind != llm.BlockResult || !ok {
			continue
		}
		for _, part := range block.Content {
			part.Text = part.Text[len(stamps.Find(part.Text)):]
			if bytes.HasPrefix(part.Text, stillRunning) {
				return nil, false
			}
			h.block(&part)
		}
		results[c] = h.sum()
		found++
	}
	return results, found >= len(ids)
}
