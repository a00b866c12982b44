package badreply

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"tsugi/internal/bench/corpus"
	"tsugi/internal/repair"
	"tsugi/internal/store"
)

var stories = map[string]string{
	"text":     "It stayed text.",
	"unsure":   "tsugi was unsure whether its call was meant.",
	"repaired": "tsugi made calls of it.",
	"broken":   "tsugi found it broken.",
	"empty":    "tsugi found it empty.",
	"missed":   "Its call missed the tool's schema.",
	"cut":      "It broke off.",
}

// story says what became of a reply.
func story(r store.KeptReply) string {
	if r.Native {
		return stories[r.Became] + " Its calls were structured, and are written out here."
	}
	return stories[r.Became]
}

// Explain shows what the case would share, what was replaced and what to do next. It names what was replaced, but for
// keys, so it is for the request's caller alone. It holds nothing that drives a terminal.
func (m *Made) Explain() string {
	var out strings.Builder
	section := func(title, body string) {
		fmt.Fprintf(&out, "\n%s:\n  %s\n", title, strings.ReplaceAll(cmp.Or(body, "(nothing)"), "\n", "\n  "))
	}
	c := &m.Case
	fmt.Fprintf(&out, "Request %s, attempt %d. %s\nNothing has been sent. This is what the case would share.\n", m.request, m.reply.Attempt, c.Why)
	section("The user's last words", c.User)
	for _, result := range c.Results {
		section("A tool's result or earlier text, without which the reply reads differently", result)
	}
	section("The reply", c.Text)
	var tools, replaced []string
	for _, tool := range c.Conversation().Tools {
		tools = append(tools, tool.Name+" "+string(tool.Schema))
	}
	for _, name := range c.Disallowed {
		tools = append(tools, name+" (not allowed here)")
	}
	section("Tools", strings.Join(tools, "\n"))
	for _, r := range m.replaced {
		replaced = append(replaced, fmt.Sprintf("%s: %s -> %s", r.Kind, cmp.Or(r.Was, "(not shown)"), r.StandIn))
	}
	section("Replaced", strings.Join(replaced, "\n"))
	section("The label", m.verdicts())
	section("Next", strings.Join(m.steps(), "\n"))
	return strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			return ' '
		}
		return c
	}, out.String())
}

// verdicts sets the label beside what repair makes of the case.
func (m *Made) verdicts() string {
	c := &m.Case
	text := "expect: " + string(c.Expect)
	if c.Unchecked {
		text += " (unchecked)"
	}
	for _, call := range c.Calls {
		text += "\n  " + call.Name + " " + string(call.Arguments)
	}
	text += fmt.Sprintf("\nRepair reads the case as %s: %s.", m.reading.Verdict, m.reading.Reason)
	if m.reading.Verdict != m.reply.Verdict {
		text += fmt.Sprintf("\nIt read the live reply as %s. A replacement or a change in tsugi makes the difference, "+
			"so the case may not show what you saw.", m.reply.Verdict)
	}
	if len(corpus.Score([]corpus.Case{*c}).Misses) == 0 {
		return text + "\nWith this label the case passes, so it shows no fault in repair."
	}
	return text + "\nWith this label the case is a miss."
}

func (m *Made) steps() (steps []string) {
	if m.guessed {
		steps = append(steps, "Say what the reply should have been: --expect calls, text or broken.")
	}
	if m.Case.Unchecked && m.Case.Expect == repair.Calls {
		steps = append(steps, `Give the calls that were meant: --calls '{"name": "TOOL", "arguments": {...}}'.`)
	}
	for _, other := range m.others {
		steps = append(steps, fmt.Sprintf("--attempt %d gives another reply to this request, by %s. %s", other.Attempt, other.Model, story(other)))
	}
	return append(steps,
		"Read it all. Names, code and other private words are not replaced, and a key of an unusual form may be missed.",
		"Save it with tsugi runs case "+m.request+" > case.jsonl, keeping any flags, and score it with tsugi bench repair case.jsonl",
		"To send it in, put that line in an issue or a pull request, as corpus/README.md in tsugi's repository says.")
}
