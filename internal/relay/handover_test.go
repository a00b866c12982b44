package relay

import (
	"strings"
	"testing"

	"tsugi/internal/script"
)

// What the client has after each way of failing and going on. Without a |, it got an error.
func TestHandOver(t *testing.T) {
	say := script.Say
	cut := func(text string) script.Reply { return say(text).Then(script.Cut, script.AfterText) }
	cutInCall := func(text string) script.Reply {
		return script.Reply{Text: text, Calls: read.Calls}.Then(script.Cut, script.AfterCalls)
	}
	times := func(n int, reply script.Reply) (all replies) {
		for range n {
			all = append(all, reply)
		}
		return all
	}
	down := script.Fail(500, "down")
	const found, block = "The bug is in the parser.", "Run:\n```sh\nmake all\n"
	for _, c := range []struct {
		name             string
		a, b             replies
		attempts, client string // the attempts after "A first, B fallback"
	}{
		{"a text that seems whole stands after a reminder", replies{cut(found)}, replies{say(found), say("DONE")}, ", B reminder", found + "|"},
		{"which may bring a call", replies{cut("Next, the tests.")}, replies{say("Next, the tests."), read},
			", B reminder", "Next, the tests.|" + readCall},
		{"next to nothing gets it too", replies{cut(found)}, replies{say("OK"), read}, ", B reminder", found + " OK|" + readCall},
		{"and so does an open block", replies{cut(block)}, replies{say("make test\n"), say("DONE")}, ", B reminder", block + "make test\n|"},
		{"the end of a word costs nothing more", replies{cut("It is Par")}, replies{say("is.")}, "", "It is Paris.|"},
		{"nor does a full stop", replies{cut("It is 42")}, replies{say("42.")}, "", "It is 42.|"},
		{"or an answer after a colon", replies{cut("The answer is:")}, replies{say(" 42")}, "", "The answer is: 42|"},
		{"or the end of a block", replies{cut("I'll show it. " + block)}, replies{say("```")}, "", "I'll show it. " + block + "```|"},
		{"one short word may be the answer", replies{cut("The answer is:")}, replies{say(" yes"), say("DONE")},
			", B reminder", "The answer is: yes|"},
		{"but not after an announcement", replies{cut(announced)}, replies{say("OK"), say("DONE"), read},
			", B reminder, B correction", announced + "|" + readCall},
		{"nor is the announcement reworded", replies{cut(announced)}, replies{say("Let me read the file."), say("DONE"), read},
			", B reminder, B correction", announced + " Let me read the file.|" + readCall},
		{"dots add nothing", replies{cut(announced)}, replies{say("..."), read}, ", B correction", announced + "|" + readCall},
		{"nor does a fence", replies{cut(announced)}, replies{say(announced + "\n\n```"), read}, ", B correction", announced + "|" + readCall},
		{"a text is not left at a colon", replies{cut("Ich lese")}, replies{say("Ich lese die Datei:"), say("DONE"), read},
			", B reminder, B correction", "Ich lese die Datei:|" + readCall},
		{"half a call with no prose gets a reminder", replies{cutInCall("")}, replies{say("Sure."), read}, ", B reminder", "Sure.|" + readCall},
		{"an answer may follow an announcement", replies{cut("Let me see. ")}, replies{say("It is 7.")}, "", "Let me see. It is 7.|"},
		{"a repeated lead-in is asked again", replies{cut(announced)}, replies{say(announced + "\n"), read},
			", B correction", announced + "|" + readCall},
		{"and is no last resort", replies{cut(announced), down}, times(3, say(announced)), ", B correction, B correction", announced},
		{"half a sentence is asked again, and then stands", replies{cut("It is in the"), down}, times(3, say("It is in the")),
			", B correction", "It is in the|"},
		{"so is half a block", replies{cut(block)}, replies{say(block), say("```\n")}, ", B correction", block + "```\n|"},
		{"a repeat does not stand for a call that had begun", replies{cutInCall(found)}, replies{say(found), read},
			", B correction", found + "|" + readCall},
		{"nor for one in text", replies{cut(found + "\n" + tagged[:40])}, replies{say(found), read},
			", B correction", found + "\n|" + readCall},
		{"more words get a reminder of it", replies{cutInCall(found)}, replies{say("It is old."), read},
			", B reminder", found + " It is old.|" + readCall},
		{"and then stand", replies{cutInCall(found)}, replies{say("It is old."), say("DONE")}, ", B reminder", found + " It is old.|"},
		{"an announcement that is taken over gets a reminder", replies{cut("Let me read")}, replies{say(" it:"), read},
			", B reminder", "Let me read it:|" + readCall},
		{"and cannot stand", replies{cut("Let me read"), down}, append(replies{say(" it:")}, times(3, say("Let me read it:"))...),
			", B reminder, B correction, B correction", "Let me read it:"},
		{"a model's own can", replies{cut(found)}, replies{say(" Let me read the file."), say("DONE")},
			", B reminder", found + " Let me read the file.|"},

		{"a word that waits for the next survives a second cut", replies{cut(found), say(", the tests.")}, replies{cut("Next"), down},
			", B retry, A retry", found + " Next, the tests.|"},
		{"a call follows the end of a block", replies{cut(block)}, replies{say("```\n" + tagged)}, "", block + "```\n|" + readCall},
		{"and a repeat of its last lines", replies{cut(block + "```\n")}, replies{say("make all\n```\n" + tagged)}, "", block + "```\n|" + readCall},
		{"also where words came after them", replies{cut(block + "```\nNow I'll")}, replies{say("make all\n```\nNow I'll read it.\n" + tagged)},
			"", block + "```\nNow I'll read it.\n|" + readCall},
		{"and a restart", replies{cut(block)}, replies{say(block + "```\n" + tagged)}, "", block + "```\n|" + readCall},
		{"and words after the block", replies{cut(block)}, replies{say("make test\n```\nNow I'll read it.\n" + tagged)},
			"", block + "make test\n```\nNow I'll read it.\n|" + readCall},
		{"an example stays one", replies{cut("For example:\n")}, replies{say(tagged), say("NO")},
			", B question", "For example:\n" + tagged + "|"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sink, record := newRig(t, c.a, c.b, "").serve("")
			want(t, "the attempts", attemptsOf(record), "A first, B fallback"+c.attempts)
			want(t, "what the client got", sink.String(), c.client)
		})
	}
}

func TestAReminderThatIsCutInItsCallIsHandedOver(t *testing.T) {
	for _, cut := range (replies{read.Then(script.Cut, script.AfterCalls), {Text: tagged, Length: true}}) {
		sink, _ := newRig(t, replies{script.Say(announced), cut}, replies{read}, "").serve("")
		want(t, "what the client got", sink.String(), announced+"|"+readCall)
	}
}

func TestAModelThatCorrectsItsCallIsNotToldToCopyARefusal(t *testing.T) {
	bad, refusal := script.Use("read", `{}`), script.Say("I can't help.").Then(script.ErrorEvent, script.AfterText)
	r := newRig(t, replies{bad, bad, read}, replies{refusal}, "")
	r.serve("")
	told := r.a.Requests()[2].Last().Text
	want(t, "it is shown the words", strings.Contains(told, "<shown>\nI can't help."), true)
	want(t, "it is to copy them", strings.Contains(told, "starts with"), false)
}
