package relay

import (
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
		{"a text that was whole needs nothing more", replies{cut(found)}, replies{say(found)}, "", found + "|"},
		{"an answer may follow an announcement", replies{cut("Let me see. ")}, replies{say("It is 7.")}, "", "Let me see. It is 7.|"},
		{"a repeated lead-in is asked again", replies{cut(announced)}, replies{say(announced + "\n"), read},
			", B correction", announced + "|" + readCall},
		{"and is no last resort", replies{cut(announced), down}, times(3, say(announced)), ", B correction, B correction", announced},
		{"nor is half a sentence", replies{cut("It is in the"), down}, times(3, say("It is in the")),
			", B correction, B correction", "It is in the"},
		{"or half a block", replies{cut(block)}, replies{say(block), say("```\n")}, ", B correction", block + "```\n|"},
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
		{"a model's own can", replies{cut(found)}, replies{say(" " + announced), say("DONE")},
			", B reminder", found + " " + announced + "|"},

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
