package repair

import (
	"slices"
	"strings"
	"unicode/utf8"

	"tsugi/internal/lazy"
)

// A leadIn is the prose before a payload. Narration talks of examples, formats and what would happen all the time, so
// a word counts against the call only where its place ties it to the call.
type leadIn struct {
	sentence string // the last one
	words    string // of sentence
	earlier  string // what comes before it
}

// Lengths in words. The shorter a sentence is, the likelier that each word in it is about the payload.
const heading, brief = 2, 8

func newLeadIn(text string) leadIn {
	text = lastBytes(strings.TrimSpace(text), window)
	body := strings.TrimRight(text, ".!?。！？") // the stop at its very end starts no sentence
	sentence := strings.TrimSpace(text[afterLast(body, sentenceEnds...):])
	return leadIn{sentence, normal(sentence), strings.TrimSpace(text[:len(text)-len(sentence)])}
}

// read looks for words about the call itself.
func (l leadIn) read() (e evidence) {
	if l.sentence == "" {
		return evidence{alone: true}
	}
	_, action, intends := intents.cut(l.words)
	if intends && denials.starts(action) && l.pointsOn() {
		e.raise(doubted, "the lead-in says what will not be done")
	}
	e.acts = intends || l.isUnderWay()
	l.readObjection(&e)
	if e.acts {
		l.readIntent(action, &e)
	} else if !l.handsOver() {
		l.readPresentation(&e)
	}
	l.readEarlier(&e)
	return e
}

// readObjection reads what stops a call whatever else the sentence says.
func (l leadIn) readObjection(e *evidence) {
	if cue := objection(l.words); cue != "" {
		e.veto("the lead-in says " + cue)
	}
	const reason = "the lead-in says that the call is not run"
	aboutPayload := l.pointsOn() || atMost(brief, l.words) && !strings.Contains(l.words, " yet ")
	if what := refused(l.sentence); what == thisCall && aboutPayload {
		e.veto(reason)
	} else if what >= someCall {
		e.raise(doubted, reason)
	}
	if strings.HasPrefix(l.sentence, "Bot:") || strings.HasPrefix(l.sentence, "Assistant:") {
		e.raise(doubted, "the lead-in is a line of a dialogue")
	}
	// A model also puts questions to itself: "Where is it set?"
	wonders := strings.HasPrefix(l.words, " wh") || english.in(l.words) && !l.isPlain()
	if isQuestion(l.sentence) && (!wonders || containsAny(l.words, " you", " i ") || ahead.in(l.words)) {
		e.raise(doubted, "the lead-in may ask for permission")
	}
}

// objection returns the disclaimer or the request for permission in a sentence, or "".
func objection(words string) string {
	if containsAny(words, " thank", " i have your ", " now that ") {
		return "" // the permission has been given
	}
	return findCue(words, disclaimers, permissions)
}

// readIntent reads a sentence that acts. action is what its speaker is about to do.
func (l leadIn) readIntent(action string, e *evidence) {
	onPayload := objects.in(firstWords(action, 3)) || objects.in(lastWords(action, 1)) || atMost(brief, l.words)
	quoted := !intents.in(normal(strings.ReplaceAll(l.sentence, `"`, "`"))) || // the intent goes when quotations do
		strings.Count(lastLine(l.earlier), `"`)%2 == 1
	switch {
	case showing.starts(strings.TrimPrefix(action, " just")), strings.Contains(action, " this as "):
		e.raise(doubted, "the lead-in is about to show something")
	case conditions.in(l.words) && (l.isPlain() || onPayload), onPayload && strings.HasPrefix(l.words, " if "):
		e.raise(doubted, "the lead-in puts the call off")
	case callNouns.in(l.words) && l.isPlain() && (exhibits.in(lastWords(action, 3)) || distancing.in(action) || l.endsWith(presenters)):
		e.raise(doubted, "the lead-in speaks of how calls are written")
	case action != "" && quoted:
		e.raise(doubted, "the lead-in quotes someone")
	}
}

// readPresentation reads a sentence that does not act, and so may hold the payload up to be looked at.
func (l leadIn) readPresentation(e *evidence) {
	plain, noun := l.isPlain(), callNouns.in(l.words)
	cue := findCue(l.words, presenters, distancing, exhibits, conditions, ahead) != ""
	hedged := hedges.in(l.words) || l.pointsOn() && denials.in(l.words) || l.endsWith(danglers)
	if !l.pointsOn() { // it has ended, so it must name the call to be about it
		foreign, toUser := !english.in(l.words), strings.Contains(l.words, " you") && objects.in(lastWords(l.words, 2))
		asThing := toolNouns.in(l.words) || callWords.in(l.words) && (cue || hedged) ||
			noun && l.earlier == "" && (cue || hedged && foreign)
		putOff := conditions.in(l.words) && (foreign || objects.starts(l.words))
		if plain && (asThing || putOff || toUser) {
			e.raise(doubted, "the lead-in speaks of the call and does not act")
		}
		return
	}
	lastClause := normal(l.sentence[afterLast(strings.TrimRight(l.sentence, ":： "), ", ", "; ", " so ", " - ", "—", "，"):])
	switch {
	case l.endsWith(presenters), plain && ahead.in(l.words) && presenters.in(l.words): // "For example:"
		e.raise(shown, "the lead-in says "+findCue(l.words, presenters))
	case plain && distancing.in(l.words) && (noun || ahead.in(l.words) || containsAny(l.words, " i ", " i'd ", " you ")):
		e.raise(shown, "the lead-in says "+findCue(l.words, distancing))
	case exhibits.in(l.words) && (atMost(heading, l.words) || noun && plain): // "Sample:"
		e.raise(shown, "the lead-in says "+findCue(l.words, exhibits))
	case steps.in(lastClause) && !noun && findCue(l.words, distancing, conditions) == "": // "Now the tests:"
	case plain && (noun || cue || hedged), noun && (cue || hedged) && !l.namesCode():
		e.raise(doubted, "the lead-in points at the payload and does not act")
	default:
		e.presents = plain && (english.in(l.words) || l.earlier == "")
	}
}

// readEarlier reads the sentences before the last, in which only an outright word about the call counts.
func (l leadIn) readEarlier(e *evidence) {
	const reach = 300
	text := lastBytes(l.earlier, reach)
	for _, sentence := range sentences(text) {
		words := normal(sentence)
		if cue := objection(words); cue != "" && (ahead.in(words) || callNouns.in(words)) {
			e.veto("the reply says " + cue)
		} else if cue != "" {
			e.raise(doubted, "the reply says "+cue)
		}
	}
	if !e.acts && refused(text) == thisCall {
		e.raise(doubted, "the reply says that the call is not run")
	}
	if !introduces(l.earlier) {
		return
	}
	if above := newLeadIn(l.earlier); !intents.in(above.words) {
		// The last sentence may be part of what is presented, as in a sample dialogue.
		var outer evidence
		above.readPresentation(&outer)
		e.raise(min(outer.stance, doubted), outer.reason)
	}
}

// announces reports whether the lead-in says plainly that a bare payload is a call that is being made. follows says that
// another call comes before it.
func (l leadIn) announces(b *block, follows bool) bool {
	subject, action, intends := intents.cut(l.words)
	quoted := strings.ContainsAny(l.earlier, "?？:：") || strings.ContainsAny((l.earlier + l.sentence)[:1], "#<*1-") ||
		hedges.starts(normal(l.earlier))
	switch {
	case l.handsOver():
		return strings.Contains(l.words, " call")
	case !intends && !l.isUnderWay(), quoted, strings.HasPrefix(subject, " then ") && !follows,
		cautions.in(withoutOpenings.Replace(l.words)):
		return false
	}
	return work.in(l.words) || running.in(l.words) || slices.ContainsFunc(b.calls, func(c parsedCall) bool {
		return mentions(action, strings.ToLower(c.name+string(c.arguments)))
	})
}

// ongoing matches "running the tests" and "checking it again now", whose objects are too short to hide another verb.
var ongoing = lazy.Regexp(`^ (now |i'm |i am )?\w+ing (.* (now|again) |now |(§|the \S+|the (\S+ ){1,2}\S*[^s ]) )$`)

func (l leadIn) isUnderWay() bool {
	return ongoing().MatchString(l.words) && !strings.HasSuffix(firstWords(l.words, 1), "thing ") &&
		!ahead.in(l.words) && !hedges.starts(l.words) && !viewing.starts(l.words)
}

// handover matches "Here are the function calls to find it".
var handover = lazy.Regexp(` (here is|here are|here's) the (\S+ ){0,2}(calls?|answer|solution|corrected) `)

func (l leadIn) handsOver() bool {
	return handover().MatchString(l.words) && findCue(l.words, exhibits, distancing, conditions) == "" &&
		!containsAny(l.words, " you ", " i ", " was ")
}

// isPlain reports whether the sentence could be all about the payload. Narration names files and explains at length.
func (l leadIn) isPlain() bool {
	return atMost(brief, l.words) || atMost(3*brief, l.words) && !l.namesCode()
}

// namesCode reports whether the sentence has inline code, a path or an identifier.
func (l leadIn) namesCode() bool { return strings.Contains(l.words, "§") }

// isCaption reports whether the lead-in is one English sentence that ends in a colon and tells of no work.
func (l leadIn) isCaption() bool {
	return l.earlier == "" && introduces(l.sentence) && english.in(l.words) && !l.namesCode() &&
		!strings.HasSuffix(firstWords(l.words, 1), "ing ")
}

// pointsOn reports whether the sentence leads into the payload, rather than ending before it.
func (l leadIn) pointsOn() bool {
	if l.isListed() {
		return introduces(l.sentence)
	}
	last, _ := utf8.DecodeLastRuneInString(l.sentence)
	return !strings.ContainsRune(".!?。！？", last) || strings.HasSuffix(l.words, " e.g ") || ahead.in(l.words)
}

// isListed reports whether the sentence is an item of a list.
func (l leadIn) isListed() bool {
	marker, _, _ := strings.Cut(l.sentence, " ")
	return isListMarker(marker) || isListMarker(lastLine(l.earlier))
}

func (l leadIn) endsWith(table cues) bool {
	return slices.ContainsFunc(table, func(cue string) bool {
		return strings.HasSuffix(l.words, cue) || cue[0] != ' ' && strings.Contains(lastWords(l.words, 4), cue)
	})
}
