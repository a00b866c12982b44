// Package repair turns tool calls that a model wrote as text into structured calls, and never makes a call that was
// only shown.
//
// A Scanner splits a reply into prose, reasoning and blocks. A block is a run of envelope markers and
// calls; dialects.go lists the markers, and two readers (literal.go and raw.go) read what is inside them. The guard
// then weighs each block's place (guard.go), the words before and after it (lead.go, tail.go) and the user's words
// (user.go, copy.go). "Repair" in docs/reference.md has the rules.
package repair

import (
	"slices"

	"tsugi/internal/llm"
)

// A Conversation is what repair knows of the request: its tools, and what was said before the reply.
type Conversation struct {
	Tools      []llm.Tool // callable here: declared, and allowed by policy and tool_choice
	Disallowed []string   // declared but not allowed now: never assembled
	Forced     bool       // tool_choice demands a call

	// Working, if set, reports whether the model has made calls since the user's last words, which were then a task.
	Working func() bool

	// User returns the user's last words, and Results the recent tool results and earlier user text. Most replies need
	// neither. Either may be nil.
	User    func() string
	Results func() []string
}

func (conv *Conversation) tool(name string) *llm.Tool {
	for i := range conv.Tools {
		if conv.Tools[i].Name == name {
			return &conv.Tools[i]
		}
	}
	return nil
}

func (conv *Conversation) user() string {
	if conv.User == nil {
		return ""
	}
	return conv.User()
}

func (conv *Conversation) results() []string {
	if conv.Results == nil {
		return nil
	}
	return conv.Results()
}

func (conv *Conversation) working() bool { return conv.Working != nil && conv.Working() }

func (conv *Conversation) declares(name string) bool {
	return conv.tool(name) != nil || slices.Contains(conv.Disallowed, name)
}

// A Verdict says what a reply with no structured call amounts to.
type Verdict string

// The verdicts.
const (
	Calls  Verdict = "calls"  // the reply makes these calls
	Text   Verdict = "text"   // it makes none
	Unsure Verdict = "unsure" // it holds sound calls that may only be shown: ask the model
	Broken Verdict = "broken" // it tries to make a call that cannot be read whole and in one way
)

// A Result is what repair makes of a reply. Its events hold only what Feed has not already returned.
type Result struct {
	Verdict     Verdict
	Calls       []llm.Call   // for Calls and Unsure; converted and checked
	Prose       []llm.Event  // to send if the calls are made: no payloads, envelopes, stop tokens or invented results
	Held        []llm.Event  // to send if no call is made: the text byte for byte, and reasoning as reasoning
	Source      string       // the text that the calls came from
	Doubted     bool         // for Unsure: something speaks against the calls, where otherwise nothing speaks for them
	Shown       bool         // for Text: it holds what looks like a call, and Reason says why that is not made
	BrokenCalls []BrokenCall // for Broken: every call that it tries to make
	Reason      string       // for Broken, in words that the model can act on
}

// Read judges a whole reply. cut says that it ended on a token limit.
func Read(conv Conversation, reply string, cut bool) Result {
	return scanned(conv, reply).End(cut)
}
