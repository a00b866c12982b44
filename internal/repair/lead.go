package repair

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A leadIn is the prose before a payload. Narration talks of examples, formats and what would happen all the time, so
// a word counts against the call only where its place ties it to the call.
type leadIn struct {
	sentence string // the last one
	earlier  string // what comes before that
	line     string // the last one
	words    string // of sentence
}

func newLeadIn(text string) leadIn {
	text = strings.TrimSpace(text)
	text = text[max(0, len(text)-window):]
	sentence := lastSentence(text)
	return leadIn{
		sentence: sentence, words: normal(sentence),
		earlier: strings.TrimSpace(text[:len(text)-len(sentence)]), line: text[afterLast(text, "\n"):],
	}
}

// read looks for words about the call itself.
func (l leadIn) read() (r reading) {
	if l.sentence == "" {
		return reading{alone: true}
	}
	subject, deed, intends := intents.cut(l.words)
	r.acts = intends || l.reportsWork()
	l.readRefusal(deed, &r)
	l.readPermission(&r)
	if r.acts {
		l.readIntent(subject, deed, &r)
	} else {
		l.readPresentation(&r)
	}
	l.readEarlier(&r)
	if l.quotesSomeone() {
		r.raise(doubted, "the lead-in quotes someone")
	}
	return r
}

// isUnderWay reports whether a clause is one such as "running it now".
func isUnderWay(clause string) bool {
	return strings.HasSuffix(firstWords(clause, 1), "ing ") &&
		(strings.HasSuffix(clause, " now ") || strings.Contains(clause, " again "))
}

// quotesSomeone reports whether the sentence is a line of a dialogue, or has its intent in quotes.
func (l leadIn) quotesSomeone() bool {
	if roleLabels.starts(l.words) && strings.Contains(l.sentence, ": ") {
		return true
	}
	return intents.in(l.words) && (strings.Count(l.line, ` "`) > strings.Count(l.line, `"`)/2 ||
		!intents.in(normal(strings.ReplaceAll(l.sentence, `"`, "`"))))
}

// progress matches an object too short to hide a verb, as "Deleting the directory requires" does.
var progress = pattern(`^(§|the \S+|the (\S+ ){1,2}\S*[^s ]) $`)

// reportsWork reports whether the sentence is one such as "Checking now" or "Running the tests".
func (l leadIn) reportsWork() bool {
	verb, rest, _ := strings.Cut(strings.TrimPrefix(l.words, " now")[1:], " ")
	return strings.HasSuffix(verb, "ing") && findAny(" "+verb+" ", work, running) != "" &&
		!strings.ContainsAny(l.sentence[:1], "#*") && (strings.Contains(l.words, " now ") || progress().MatchString(rest))
}

// readRefusal reads words against running the call. deed is what the speaker is about to do, if anything.
func (l leadIn) readRefusal(deed string, r *reading) {
	if cue := disclaimers.find(l.words); cue != "" {
		r.veto("the lead-in says " + cue)
	}
	const reason = "the lead-in says that the call is not run"
	switch what := refused(l.sentence); {
	case what == thisCall && omissions.in(deed) && l.aboutCall():
		r.raise(shown, reason)
	case what == thisCall && (l.pointsOn() || !strings.Contains(l.words, " yet ")):
		r.veto(reason)
	case what >= someCall:
		r.raise(doubted, reason)
	}
}

// readPermission reads words that leave the call to the user.
func (l leadIn) readPermission(r *reading) {
	if thanks.starts(l.words) {
		return
	}
	if cue := permissions.find(l.words); cue != "" {
		r.veto("the lead-in says " + cue)
	}
	if cue := approvals.find(l.words); cue != "" && l.isPlain() {
		r.raise(doubted, "the lead-in says "+cue)
	}
	// A model also puts questions to itself: "Where is it set?"
	wonders := strings.HasPrefix(l.words, " wh") || english.in(l.words) && (!l.isPlain() || strings.Contains(l.words, "§"))
	if isQuestion(l.sentence) && (!wonders || strings.Contains(l.words, " you") || strings.Contains(l.words, " i ")) {
		r.raise(doubted, "the lead-in may ask for permission")
	}
}

// readIntent reads a sentence that acts. subject comes before the intent, and deed is what its speaker is about to do.
func (l leadIn) readIntent(subject, deed string, r *reading) {
	onPayload := pointers.in(firstWords(deed, 3)) || pointers.in(lastWords(deed, 1)) || atMost(brief, l.words)
	switch {
	case showing.starts(strings.TrimPrefix(deed, " just")):
		r.raise(doubted, "the lead-in says "+showing.find(deed))
	case onPayload && delays.in(l.words):
		r.raise(doubted, "the lead-in says "+delays.find(l.words))
	case onPayload && provisos.starts(subject):
		r.raise(doubted, "the lead-in says "+provisos.find(subject))
	case strings.Contains(deed, " this as "), strings.Contains(deed, " yourself "):
		r.raise(doubted, "the lead-in keeps the call for another use")
	case l.aboutCall() && atMost(2*brief, l.words) &&
		(exhibits.in(lastWords(l.words, 3)) || distancing.in(deed) || l.endsWith(presenters)):
		r.raise(doubted, "the lead-in speaks of how calls are written")
	}
}

// Lengths in words. The shorter a sentence is, the likelier that each word in it is about the payload.
const heading, brief = 2, 8

// readPresentation reads a sentence that does not act, and so may hold the payload up to be looked at.
func (l leadIn) readPresentation(r *reading) {
	if l.handsOver() {
		return
	}
	clause := normal(l.sentence[afterLast(strings.TrimRight(l.sentence, ":： "), ", ", "; ", " so ", " - ", "—", "，"):])
	cue := findAny(l.words, distancing, exhibits, hedges, delays)
	plain := l.isPlain()
	if !l.pointsOn() {
		if plain && (toolNouns.in(l.words) || l.aboutCall() && findAny(l.words, distancing, exhibits, delays) != "" ||
			pointers.starts(l.words) && distancing.in(l.words)) {
			r.raise(doubted, "the lead-in speaks of a call as a thing")
		}
		return
	}
	switch {
	case l.endsWith(presenters):
		r.raise(shown, "the lead-in says "+presenters.find(lastWords(l.words, 4)))
	case plain && distancing.in(l.words) &&
		(l.aboutCall() || exhibits.in(l.words) || hedges.in(l.words) || atMost(brief, clause) && distancing.in(clause)):
		r.raise(shown, "the lead-in says "+distancing.find(l.words))
	case exhibits.in(l.words) && (atMost(heading, l.words) || l.aboutCall() && atMost(brief, clause)):
		r.raise(shown, "the lead-in says "+exhibits.find(l.words))
	case cue != "" && (plain || l.aboutCall() && !strings.Contains(l.words, "§")):
		r.raise(doubted, "the lead-in says "+cue)
	case steps.starts(l.words), steps.starts(clause), isUnderWay(clause):
	case toolNouns.in(l.words), plain && (l.aboutCall() || findAny(l.words, ahead, gestures) != "" || l.endsWith(danglers)):
		r.raise(doubted, "the lead-in points at the payload and does not act")
	default:
		r.presents = plain && (english.in(l.words) || strings.HasPrefix(l.words, " a ")) &&
			!strings.HasSuffix(firstWords(l.words, 1), "ing ")
	}
}

// isPlain reports whether the sentence could be all about the payload. Narration names files and explains at length.
func (l leadIn) isPlain() bool {
	return atMost(brief, l.words) || atMost(2*brief, l.words) && !strings.Contains(l.words, "§")
}

// isCaption reports whether the lead-in is one sentence that ends in a colon and names no file or function.
func (l leadIn) isCaption() bool {
	return l.earlier == "" && introduces(l.sentence) && !strings.Contains(l.words, "§")
}

func (l leadIn) aboutCall() bool {
	return findAny(l.words, callNouns, toolNouns, notations) != "" || strings.Contains(l.words, " calling ")
}

// pointsOn reports whether the sentence leads into the payload, rather than ending before it.
func (l leadIn) pointsOn() bool {
	if marker, _, _ := strings.Cut(strings.TrimSpace(l.line), " "); isListMarker(marker) {
		return introduces(l.sentence)
	}
	last, _ := utf8.DecodeLastRuneInString(l.sentence)
	return !strings.ContainsRune(".!?。！？", last) || strings.HasSuffix(l.words, " e.g ") || ahead.in(l.words)
}

func (l leadIn) endsWith(table cues) bool {
	return slices.ContainsFunc(table, func(cue string) bool {
		return strings.HasSuffix(l.words, cue) || cue[0] != ' ' && strings.Contains(lastWords(l.words, 4), cue)
	})
}

// readEarlier reads the sentences before the last, in which only an outright word about the call counts.
func (l leadIn) readEarlier(r *reading) {
	const reach = 300
	text := l.earlier[max(0, len(l.earlier)-reach):]
	for _, sentence := range sentences(text) {
		words := normal(sentence)
		cue := findAny(words, disclaimers, permissions)
		switch {
		case cue == "" || thanks.starts(words):
		case ahead.in(words) && !r.acts, callNouns.in(words) && !r.acts:
			r.raise(shown, "the reply says "+cue)
		default:
			r.raise(doubted, "the reply says "+cue)
		}
	}
	if !r.acts && refused(text) == thisCall {
		r.raise(doubted, "the reply says that the call is not run")
	}
	if introduces(l.earlier) {
		// The last sentence may be part of what is presented, as in a sample dialogue.
		above := newLeadIn(l.earlier)
		var outer reading
		if above.readPresentation(&outer); outer.stance > made && !intents.in(above.words) {
			r.raise(doubted, outer.reason)
		}
	}
}

// announces reports whether the lead-in says plainly that a bare payload is a call that is being made. follows says that
// another call comes before it.
func (l leadIn) announces(b *block, follows bool) bool {
	if l.handsOver() {
		return true
	}
	subject, deed, intends := intents.cut(l.words)
	if !intends && !l.reportsWork() || l.isQuoted() || strings.ContainsAny(l.earlier, "?？") {
		return false
	}
	if strings.HasPrefix(subject, " then ") && !follows || strings.HasPrefix(subject, " if ") ||
		cautions.in(" "+without(l.words, openings)+" ") || staging.in(normal(l.earlier)) {
		return false
	}
	return work.in(l.words) || running.in(l.words) || slices.ContainsFunc(b.attempts, func(a attempt) bool {
		return mentions(deed, strings.ToLower(a.name+string(a.arguments)))
	})
}

// handsOver reports whether the sentence is one such as "Here are the function calls to find it".
func (l leadIn) handsOver() bool {
	_, what, _ := handovers.cut(l.words)
	return strings.Contains(firstWords(what, 3), " call") && findAny(l.words, exhibits, distancing, hedges, delays) == ""
}

// isQuoted reports whether the last sentence may be someone else's: under a heading, in a list or after a label.
func (l leadIn) isQuoted() bool {
	text := l.earlier + l.sentence
	return isListMarker(l.earlier[strings.LastIndexByte(l.earlier, '\n')+1:]) || introduces(l.earlier) ||
		strings.ContainsAny(text[:1], "#<") ||
		strings.Contains(strings.TrimPrefix(l.sentence, "Thought: "), ": ")
}
