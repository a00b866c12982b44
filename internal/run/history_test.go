package run

import (
	"fmt"
	"slices"
	"testing"

	"tsugi/internal/llm"
)

func historyOf(messages ...llm.Message) History {
	req := &llm.Request{Messages: messages}
	return HistoryOf("me", req, Prefixes("me", req))
}

func TestStepsAreWhatARetryKeeps(t *testing.T) {
	const note = "\n<system-reminder>Be brief.</system-reminder>"
	call, thought := calling("1", `{}`), llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockReasoning}}}
	base := historyOf(user("a"), call, result("1", "ok"), user("b")).Steps(1, 4)
	for name, c := range map[string]struct {
		after []llm.Message
		same  bool
	}{
		"notes":           {[]llm.Message{call, result("1", "ok"+note), user(note + "b"), user(note)}, true},
		"reasoning":       {[]llm.Message{thought, call, result("1", "ok"), user("b")}, true},
		"a system note":   {[]llm.Message{call, result("1", "ok"), user("b"), llm.Say(llm.System, "s")}, true},
		"a prefill":       {[]llm.Message{call, result("1", "ok"), user("b"), assistant("{")}, true},
		"other arguments": {[]llm.Message{calling("1", `{"a":1}`), result("1", "ok"), user("b")}, false},
		"another result":  {[]llm.Message{call, result("1", "no"), user("b")}, false},
		"other words":     {[]llm.Message{call, result("1", "ok"), user("c")}, false},
	} {
		h := historyOf(append([]llm.Message{user("a")}, c.after...)...)
		if got := h.Steps(1, h.Len()); slices.Equal(got, base) != c.same {
			t.Errorf("%s: got %x, beside %x", name, got, base)
		}
	}
}

func TestAnEndingOutlastsRewriting(t *testing.T) {
	ending := func(messages ...llm.Message) int64 { return historyOf(messages...).Ending(len(messages)) }
	call := calling("1", `{}`)
	words, results := ending(user("a"), call, result("1", "ok"), assistant("b"), user("a\nA reminder.")), ending(user("a"), call, result("1", "ok"))
	got := []bool{
		words == ending(llm.Say(llm.System, "s"), user("a"), assistant("Reworded."), user("a")),
		results == ending(user("a"), call, result("1", "[pruned]")),
		words != ending(user("Another."), assistant("b"), user("a")),
		words != ending(user("a"), assistant("b"), user("c")),
		words != ending(user("a")),
		results != ending(user("a"), call, result("2", "ok")),
	}
	if slices.Contains(got, false) {
		t.Errorf("got %v", got)
	}
}

func TestStoredHashesNeverChange(t *testing.T) {
	h := historyOf(user("a"), calling("1", `{}`), result("1", "ok"))
	mark, steps := h.Mark([]llm.Message{calling("2", `{"a": 1}`)}), h.Steps(1, 3)
	got := fmt.Sprintf("%x %x %x\n%x %s", mark, h.Said(3), h.Ending(3), steps, Place{"run", 1}.Fork(steps[0]).Run)
	if got != "-f9c966a775b0d3b -791bff7175c5f159 -31d89e964d2bad1a\n"+
		"[056d0d4fb6b8f73c 068c343a31dea0f5] run_04cffca607aa402ff4457df6" {
		t.Errorf("got %q", got)
	}
}
