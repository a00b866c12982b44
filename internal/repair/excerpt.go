package repair

import (
	"bytes"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

// Excerpt returns as little of a conversation as makes a reply read as it does in the whole, and that reading's verdict.
// That is the tools which the reply names and the user's words. Others, and results, come only if they matter.
func Excerpt(conv Conversation, reply string, cut bool) (Conversation, Verdict) {
	whole, lower := Read(conv, reply, cut), strings.ToLower(reply)
	unnamed := func(name string) bool {
		found, _ := findName(lower, name)
		return !found
	}
	named := slices.DeleteFunc(slices.Clone(conv.Tools), func(tool llm.Tool) bool { return unnamed(tool.Name) })
	if len(named) == 0 && whole.Verdict != Text { // with no tool at all, nothing is looked for
		named = conv.Tools[:min(1, len(conv.Tools))]
	}
	user := conv.user()
	least := conv
	least.Tools, least.Disallowed = named, slices.DeleteFunc(slices.Clone(conv.Disallowed), unnamed)
	least.User, least.Results = func() string { return strings.ToValidUTF8(bothEnds(user, window), "") }, nil
	readsAlike := func() bool { return Read(least, reply, cut).Alike(whole) }
	if readsAlike() {
		return least, whole.Verdict
	}
	const mostTried = 32 // each costs a reading, while a client waits
	results := conv.results()
	least.User = conv.User
	for _, tools := range [][]llm.Tool{named, conv.Tools} {
		if least.Tools, least.Results = tools, nil; readsAlike() {
			return least, whole.Verdict
		}
		for _, result := range results[max(0, len(results)-mostTried):] {
			if least.Results = func() []string { return []string{result} }; readsAlike() {
				return least, whole.Verdict
			}
		}
	}
	return conv, whole.Verdict
}

// Alike reports whether two readings have the same verdict and the same calls.
func (r Result) Alike(other Result) bool {
	return r.Verdict == other.Verdict && slices.EqualFunc(r.Calls, other.Calls, sameBytes)
}

func sameBytes(a, b llm.Call) bool { return a.Name == b.Name && bytes.Equal(a.Arguments, b.Arguments) }

// NamesTool reports whether a reply has a tool's name as more than a word of a sentence. One that does not can hold no
// call, in any dialect that repair might learn.
func NamesTool(conv Conversation, reply string) bool {
	lower := strings.ToLower(reply)
	for _, tool := range conv.Tools {
		if found, plainly := findName(lower, tool.Name); plainly || found && hasParameter(tool, reply) {
			return true
		}
	}
	return false
}

// findName looks for a tool's name in lower-case text, and says whether it is plainly that, and no word of a sentence.
func findName(text, tool string) (found, plainly bool) {
	name := strings.ToLower(tool)
	if !isWord(tool) {
		found = name != "" && strings.Contains(text, name)
		return found, found
	}
	for at := 0; ; {
		i := strings.Index(text[at:], name)
		if i < 0 {
			return found, false
		}
		before, after := text[:at+i], text[at+i+len(name):]
		at += i + len(name)
		inWord := before != "" && isNameByte(before[len(before)-1]) || after != "" && isNameByte(after[0])
		found = found || !inWord
		marked := before != "" && strings.IndexByte("@#$%|~^[", before[len(before)-1]) >= 0 // as a dialect of its own may do
		if strings.HasSuffix(before, namespaces[0]) ||
			!inWord && (marked || asSyntax(before, after) || strings.HasPrefix(strings.TrimLeft(after, "`*"), " tool")) {
			return true, true
		}
	}
}

// isWord reports whether a name could be an ordinary word, as Read or bash is, and read_file or TodoWrite is not.
func isWord(name string) bool {
	return name != "" && !strings.ContainsFunc(name[1:], func(c rune) bool { return c < 'a' || c > 'z' })
}

// hasParameter reports whether the text gives one of the tool's parameters as a key, or has a name that is no word.
func hasParameter(tool llm.Tool, text string) bool {
	for key := range schema.Load(tool.Schema).Names() {
		if key != "" && (hasKey(text, key) || !isWord(key) && strings.Contains(text, key)) {
			return true
		}
	}
	return false
}
