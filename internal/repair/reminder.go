package repair

import "strings"

// Reminder asks for a call that a reply announced. It leaves a way out, since a model that is only told to call a tool
// never stops calling.
func Reminder() Reprompt {
	return Reprompt{Prompt: "Your message ended without a tool call, so nothing was run. If you were about to use a tool, " +
		"make that call now. If you have finished, or are waiting for me, reply with the one word DONE."}
}

// Announces reports whether a reply with no call stops where its call should have come: its words lead up to one, or
// the call is in its reasoning.
func Announces(conv Conversation, text, reasoning string) bool {
	l := newLeadIn(text)
	if len(conv.Tools) == 0 || l.sentence == "" || l.waitsForUser() {
		return false
	}
	words := withoutOpenings.Replace(l.words)
	_, action, intends := intents.cut(words)
	switch {
	case introduces(l.sentence), l.isUnderWay() && (work.starts(l.words) || running.starts(l.words)):
	case intends && !idling.starts(action) && !stating.in(words) && !l.isListed():
	case reasoning == "":
		return false
	default:
		thought := Read(conv, reasoning, false)
		if thought.Verdict != Calls && (thought.Verdict != Unsure || l.earlier != "" || !l.isPlain()) {
			return false
		}
	}
	user := bothEnds(conv.user(), window)
	u := userText{text: user, words: normal(user)}
	return !u.isShort() || conv.working() || findCue(u.words, holding, planning) == "" && refused(user) < thisCall
}

// withoutCourtesies takes out the phrases whose "you" and "once" wait for nobody.
var withoutCourtesies = strings.NewReplacer(" for you ", " ", " once more ", " ")

// waitsForUser reports whether the next move is the user's, or that of another day.
func (l leadIn) waitsForUser() bool {
	const reach = 200
	if isQuestion(l.sentence) || objection(normal(lastBytes(l.earlier, reach))+l.words) != "" {
		return true
	}
	if introduces(l.sentence) && intents.in(l.words) {
		return containsAny(l.words, " if you ", " once you ", " when you ", " please ")
	}
	words := withoutCourtesies.Replace(l.words)
	return conditions.in(words) ||
		containsAny(words, " you ", " please ", " once ", " and i'll ", " and i will ", " from now on ", " going forward ")
}
