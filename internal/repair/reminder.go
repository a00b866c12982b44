package repair

import "strings"

// Reminder asks for a call that a reply announced. It leaves a way out, since a model that is only told to call a tool
// never stops calling.
func Reminder() Ask {
	return Ask{Words: "Your message ended without a tool call, so nothing was run. If you were about to use a tool, " +
		"make that call now. If you have finished, or are waiting for me, reply with the one word DONE."}
}

// Announces reports whether a reply with no call stops where its call should have come: its words lead up to one, or
// the call is in its reasoning.
func Announces(scene Scene, text, reasoning string) bool {
	text = strings.TrimSpace(text)
	if len(scene.Tools) == 0 || strings.HasSuffix(text, "?") || strings.HasSuffix(text, "？") {
		return false
	}
	if introduces(text) {
		return true
	}
	words := normal(lastSentence(text[max(0, len(text)-window):]))
	deed := findAny(words, work, running, tasks, changing) != ""
	if intents.in(words) && deed && findAny(withoutOpenings.Replace(words), conditions, permissions, denials, stating) == "" {
		return true
	}
	return reasoning != "" && Read(scene, reasoning, false).Verdict == Calls
}
