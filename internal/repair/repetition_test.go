package repair

import (
	"fmt"
	"strings"
	"testing"
)

func TestRepetition(t *testing.T) {
	var rows, steps strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&rows, "| item %d | pending | nobody |\n", i)
		fmt.Fprintf(&steps, "Step %d is done.\n", i)
	}
	lines := strings.Repeat(`Write it again.\n`, 9000)
	conv := Conversation{Tools: testTools(t), User: func() string { return `Print "hello" 1,000 times.` }}
	for name, c := range map[string]struct {
		text   string
		within int // bytes by which it is cut; 0 if never
	}{
		"a sentence":        {"Well. " + strings.Repeat("I will look again. ", 3000), 3000},
		"a word":            {strings.Repeat("the ", 3000), 3000},
		"Japanese":          {strings.Repeat("もう一度確認します。", 3000), 3000},
		"a paragraph":       {strings.Repeat(steps.String()[:1500], 100), 14000},
		"blank lines":       {"Hm." + strings.Repeat("\n", 20000), 10000},
		"after a call":      {"ping()\n" + strings.Repeat("Waiting. ", 3000), 3000},
		"one call":          {strings.Repeat("<tool_call>ping()</tool_call>\n", 3000), 3000},
		"an endless fence":  {"```\n" + strings.Repeat("x = 1\n", 30000), 70000},
		"like rows":         {rows.String(), 0},
		"like lines":        {steps.String(), 0},
		"equal rows":        {strings.Repeat("| n/a | n/a |\n", 500), 0},
		"data in a fence":   {"```\n" + strings.Repeat("ok ok\n", 3000) + "```", 0},
		"a rule":            {strings.Repeat("=", 4000), 0},
		"what was asked":    {strings.Repeat("Hello, ", 1000), 0},
		"a value in JSON":   {`<tool_call>{"name": "Write", "arguments": {"file_path": "a", "content": "` + lines + `"}}`, 0},
		"a value in a tag":  {"<function=Write><parameter=content>" + lines + "</parameter></function>", 0},
		"a value in Python": {`Write(file_path="a", content="` + lines + `")`, 0},
	} {
		cutAt := func(step int) int {
			r := Repetition{Conversation: conv}
			for end := step; end < len(c.text)+step; end += step {
				if _, endless := r.Find(c.text[:min(end, len(c.text))]); endless {
					return r.checked
				}
			}
			return 0
		}
		if at := cutAt(7); at > c.within || (at == 0) != (c.within == 0) || at != cutAt(len(c.text)) {
			t.Errorf("%s: cut at %d in a stream and at %d whole, want by %d", name, at, cutAt(len(c.text)), c.within)
		}
	}
}

// Each stretch that repeats makes Find read the text from its start, which allocates. So allocations count the work.
func TestRepetitionIsLinear(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	work := func(stretches int) float64 {
		text := `<tool_call>{"name": "echo", "arguments": {"z": [`
		for i := range stretches {
			text += strings.Repeat(fmt.Sprintf(`"%098d",`, i), 100)
		}
		return testing.AllocsPerRun(1, func() {
			if _, endless := (&Repetition{Conversation: conv}).Find(text); endless {
				t.Error("a value in a call was cut")
			}
		})
	}
	if small, large := work(10), work(80); large > 16*small {
		t.Errorf("8 times the text takes %.0f times the work", large/small)
	}
}
