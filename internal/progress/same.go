package progress

import (
	"bytes"
	"hash/maphash"
	"regexp"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/shell"
)

// This file says when two calls, or two results, are the same.

var seed = maphash.MakeSeed()

// callIDs has one for each block of a message.
type callIDs []uint64

func appendCalls(calls []call, message *llm.Message, after []llm.Message, parser *rawjson.Parser) []call {
	ids := rawjson.Once(message.Source, func(rawjson.Value) callIDs {
		ids := make(callIDs, len(message.Blocks))
		for i := range message.Blocks {
			if b := &message.Blocks[i]; b.Kind == llm.BlockCall {
				ids[i] = callID(b, parser)
			}
		}
		return ids
	})
	for i := range message.Blocks {
		if b := &message.Blocks[i]; b.Kind == llm.BlockCall {
			calls = append(calls, call{block: b, id: ids[i], after: after})
		}
	}
	return calls
}

// isComment reports whether an argument only says what a command or a subagent is for, which a model words anew each time.
func isComment(tool string, argument rawjson.String) bool {
	return (argument.Is("description") || argument.Is("justification")) &&
		(shell.IsTool(tool) || tool == "Agent" || strings.EqualFold(tool, "task"))
}

func callID(b *llm.Block, parser *rawjson.Parser) uint64 {
	arguments, _ := parser.Parse(b.Arguments) // a history's are valid
	id := maphash.String(seed, b.Name)
	for name, value := range arguments.Members() {
		if !isComment(b.Name, name) {
			id += pair(maphash.Bytes(seed, name), valueID(value))
		}
	}
	return id
}

// valueID is the same for any spacing, and any order of members.
func valueID(v rawjson.Value) (id uint64) {
	switch v.Kind() {
	case rawjson.KindObject:
		for name, value := range v.Members() {
			id += pair(maphash.Bytes(seed, name), valueID(value))
		}
	case rawjson.KindArray:
		for item := range v.Items() {
			id = pair(id, valueID(item))
		}
	default:
		id = maphash.Bytes(seed, v.Raw())
	}
	return id
}

func pair(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// noise is what differs in a result each time, though nothing has changed. The text is still escaped, as in JSON. Each
// pattern starts with a literal, which makes the search fast.
var noise = compile(
	// Codex, Claude Code and opencode:
	`Chunk ID: \w+`, `Wall time:? [\d.]+`, `"chunk_id\\?": ?\\?"\w+`, `_seconds\\?": ?[\d.e-]+`,
	`\\n\\n<system-reminder>.*?</system-reminder>(\\n)*`, `/tool-results/[\w-]+`, `background with ID: \w+`, `/tasks/\w+\.output`,
	`agentId: [^\\]*`, `<usage>.*?</usage>`,
	`/tool-output/\w+`, `<task id=\\"\w+`,
	// How long tests took:
	`passed`+took, `failed`+took, `skipped`+took, `selected`+took, `errors?`+took, `warnings?`+took, `tests?`+took, `inished`+took,
	`files took [\d.]+`, `\(\d+(\.\d+ ?s|\.?\d* ?ms)\)`, `\\t\d+\.\d+s`, `Time:  +[\d.]+ ?m?s(, estimated \d+ s)?`,
	`duration_ms:? [\d.]+`, `Duration  [^\\]*`, `Start at  [\d:]+`,
	// Where things lay:
	` at 0x[0-9a-f]+`, `/_logs/[\w-]+`, `/pytest-\d+`,
)

const took = ` in [\d.]+ ?m?s( \([\d:]+\))?`

// unknown is what stands for a result that an agent has lost, or has cleared to make room.
var unknown = [][]byte{[]byte(llm.NoResult), []byte("[Old tool result content cleared]")}

func compile(patterns ...string) (list []func() *regexp.Regexp) {
	for _, pattern := range patterns {
		list = append(list, lazy.Regexp(pattern))
	}
	return list
}

// resultID is 0 if the result is not known.
func (c *call) resultID() uint64 {
	result := c.resultBlock()
	if result == nil {
		return 0
	}
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, result.IsError)
	for i := range result.Content {
		part := &result.Content[i]
		text := []byte(part.Text)
		for _, standIn := range unknown {
			if bytes.Equal(text, standIn) {
				return 0
			}
		}
		for _, pattern := range noise {
			if pattern().Match(text) {
				text = pattern().ReplaceAllLiteral(text, nil)
			}
		}
		_, _ = h.Write(text)
		writeMedia(&h, part)
	}
	for _, message := range c.after { // where a wire's results are text, their images come after them
		for i := range message.Blocks {
			writeMedia(&h, &message.Blocks[i])
		}
	}
	return h.Sum64()
}

func writeMedia(h *maphash.Hash, b *llm.Block) {
	if b.Media != nil {
		_, _ = h.Write(b.Media.Data)
		_, _ = h.Write(b.Media.URL)
	} else if b.Kind == llm.BlockOpaque {
		_, _ = h.Write(b.Source.Raw())
	}
}
