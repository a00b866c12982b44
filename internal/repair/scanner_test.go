package repair

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
)

func TestProseFlows(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for fed, held := range map[string]string{
		"Hello":                                  "",
		"Read the docs":                          "",
		"Then\nadd two numbers":                  "",
		"So a < b, and {x} or [y](z) is":         "",
		"日本語の文。続き":                               "",
		"Use `go vet":                            "",
		"'''go\nfunc main() {":                   "",
		"'''python\nimport os\nadd(a=1":          "",
		"'''json\n{\"kind\": \"Pod\", \"sp":      "",
		`{"name": "my-app", "version": "1.`:      "",
		`[{"id": 1, "type": "book", "title": "A`: "",
		"<div class=\"a":                         "",
		"For example:\n" + taggedLs + "\nThat is all there is to it": "",
		"add(a=1, b=2) is how you ask.\nIt sums":                     "",
		"Qwen opens with <tool_call>\nand th":                        "",
		" \n":                                                        " \n",
		"Rea":                                                        "Rea",
		"I'll look.\n<tool_c":                                        "<tool_c",
		"I'll look.\n" + ls + "\nMore":                               ls + "\nMore",
		"Done.<|im_end|>":                                            "<|im_end|>",
	} {
		fed = fenced(fed)
		for _, size := range []int{1, len(fed)} {
			sent, _ := stream(conv, false, inChunks(fed, size)...)
			if got, want := joined(llm.EventText, sent), strings.TrimSuffix(fed, held); got != want {
				t.Errorf("%q in chunks of %d: sent %q, want %q", fed, size, got, want)
			}
		}
	}
}

func TestFraming(t *testing.T) {
	const same = "="
	for reply, want := range map[string]struct{ reasoning, text string }{
		"<think>\nHm.\n</think>\n\nYes.":      {"Hm.\n", "Yes."},
		"\n<think>hm</think>  Yes.":           {"hm", "  Yes."},
		"<think> hm </think>Yes.":             {" hm ", "Yes."},
		"<think>\n\n</think>\n\nYes.":         {"", "Yes."},
		"<think>No end":                       {"No end", ""},
		"<think>Is `</think>` it?</think>Yes": {"Is `</think>` it?", "Yes"},
		"[THINK]Hm.[/THINK]Yes.</s>":          {"Hm.", "Yes."},
		"analysisHm.assistantfinalYes.":       {"Hm.", "Yes."},
		"Yes.<|im_end|>\n<|endoftext|>":       {"", "Yes."},
		"'''\na\n'''<|eot_id|>":               {"", "```\na\n```"},
		"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>": {"Hm.", "Yes."},

		"<think> is a tag.":                     {"", same},
		"<think> and </think> hold reasoning.":  {"", same},
		"<think>タグは推論を囲みます。":                    {"", same},
		"Models write <think>this</think> too.": {"", same},
		"It ends at </think> each time.":        {"", same},
		"It ends with:\n</think>\nand so on.":   {"", same},
		"'''\n<think>\na\n</think>\n'''":        {"", same},
		"analysisResult is a variable.":         {"", same},
		"The stop token is <|im_end|>":          {"", same},
		"It is `<|im_end|>`":                    {"", same},
		"Write<|im_end|> after each turn.":      {"", same},
		"<|im_start|>user\nhi<|im_end|>":        {"", same},
		"<s>old</s>":                            {"", same},
	} {
		if reply = fenced(reply); want.text == same {
			want.text = reply
		}
		for _, conv := range []Conversation{{}, {Tools: testTools(t)}} {
			for _, size := range []int{1, len(reply)} {
				sent, result := stream(conv, false, inChunks(reply, size)...)
				reasoning, text := joined(llm.EventReasoning, sent, result.Held), joined(llm.EventText, sent, result.Held)
				if reasoning != want.reasoning || text != want.text {
					t.Errorf("%q in chunks of %d: got %q and %q, want %q", reply, size, reasoning, text, want)
				}
			}
		}
	}
}

func TestReasoningFlows(t *testing.T) {
	if sent, _ := stream(Conversation{}, false, "<think>", "\nSo a < b", " and</thi"); joined(llm.EventReasoning, sent) != "So a < b and" {
		t.Errorf("sent %+v", sent)
	}
}

func TestLoneCloserMakesReasoningOfWhatIsUnsent(t *testing.T) {
	sent, result := stream(Conversation{Tools: testTools(t)}, false, "Maybe\n", taggedLs, "\nNo.\n</think>\n\nHello.")
	if got := joined(llm.EventText, sent, result.Held); got != "Maybe\nHello." || result.Verdict != Text {
		t.Errorf("got %s with the text %q", result.Verdict, got)
	}
	if got := joined(llm.EventReasoning, result.Held); got != taggedLs+"\nNo.\n" {
		t.Errorf("got the reasoning %q", got)
	}
}

func TestProseAroundCalls(t *testing.T) {
	for reply, want := range map[string]string{
		"\n" + taggedLs + "\n<|im_end|>":                                   "",
		"I'll look.\n'''json\n" + ls + "\n'''\nOne moment.<|im_end|>":      "I'll look.\n\nOne moment.",
		"I'll look.\n" + ls + "\nThen I'll check.\nping()\nObservation: a": "I'll look.\n\nThen I'll check.\n",
	} {
		got := Read(Conversation{Tools: testTools(t)}, fenced(reply), false)
		if prose := joined(llm.EventText, got.Prose); got.Verdict != Calls || prose != want || !strings.Contains(got.Source, ls) {
			t.Errorf("%q: got %s from %q with the prose %q, want %q", reply, got.Verdict, got.Source, prose, want)
		}
	}
}

func TestFlushGivesHeldTextBack(t *testing.T) {
	s := NewScanner(Conversation{Tools: testTools(t)})
	sent := s.Feed(nil, "I'll look.\n"+taggedLs+"\nMore.")
	if got := joined(llm.EventText, sent, s.Flush()); got != "I'll look.\n"+taggedLs+"\nMore." {
		t.Errorf("got %q", got)
	}
}

func TestCorpusSplitAnywhere(t *testing.T) {
	for _, s := range samples(t) {
		cut := s.Finish == "length"
		checkStream(t, s.conv, cut, inChunks(s.Text, 1)...)
		conv := Conversation{Tools: s.conv.Tools} // the user's words are dear to read, and are not split
		want := describe(Read(conv, s.Text, cut))
		for i := range len(s.Text) {
			if _, got := stream(conv, cut, s.Text[:i], s.Text[i:]); describe(got) != want {
				t.Fatalf("%s split at %d: got %s, want %s", s.ID, i, describe(got), want)
			}
		}
	}
}
