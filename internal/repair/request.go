package repair

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/llm"
)

// A request is the user's last words, as they bear on the payloads of one reply.
type request struct {
	text     string
	words    string // of text
	attempts []attempt
	bare     bool // a payload has no envelope
	source   bool // one is in a fence of source code
}

// weighRequest reads what the user asked for. calls are those of the blocks that are sound.
func (s *Scene) weighRequest(blocks []block, calls []llm.Call, r *reading) {
	q := request{text: bothEnds(s.user(), window)}
	for _, b := range blocks {
		q.attempts = append(q.attempts, b.attempts...)
		q.bare, q.source = q.bare || !b.enveloped(), q.source || b.source
	}
	for _, call := range calls {
		f := fingerprintOf(call)
		if f.in(s.user()) && weighSpelt(s.user(), f.name, r) {
			return
		}
		for _, value := range f.values {
			if len(value) >= 16 && strings.Contains(value, " ") {
				q.text = strings.ReplaceAll(q.text, value, " ") // words to pass on are not words to obey
			}
		}
	}
	q.words = normal(q.text)
	q.readProhibitions(r)
	q.readWish(s.working(), r)
}

// readProhibitions looks for an order not to make the call. It holds for the whole turn, whatever the model says.
func (q request) readProhibitions(r *reading) {
	const reason = "the user says not to run it"
	for _, clause := range clauses(q.text) {
		switch what, object := refusal(clause); {
		case inabilities.in(clause):
		case what == thisCall && q.onlyToSee(), what == noCall && holding.in(q.words) && q.isShort() && q.forbiddenBy(clause):
			r.raise(shown, reason)
		case what == thisCall && q.isGroundwork():
		case what == thisCall, what == someCall && q.isShort(), what == otherWork && q.runs(object),
			what == noCall && q.forbiddenBy(clause):
			r.raise(doubted, reason)
		}
	}
	if cue := holding.find(q.words); cue != "" && q.isShort() && !(tasks.in(q.words) && q.isGroundwork()) {
		r.raise(doubted, "the user says "+cue)
	}
}

// isShort reports whether all of the request is likely to be addressed to the model, as a pasted bug report is not.
func (q request) isShort() bool { return atMost(40, q.words) }

// isGroundwork reports whether the calls run nothing and serve a task that is still wanted: a Write for "write the
// script, but don't run it", or a Read for "fix the bug, and don't run anything".
func (q request) isGroundwork() bool {
	return !slices.ContainsFunc(q.attempts, func(a attempt) bool {
		return a.isCommand() || !chores.in(q.words) && !(tasks.in(q.words) && a.onlyLooks())
	})
}

func (a attempt) isCommand() bool {
	return containsAny(string(a.arguments), []string{`"command"`, `"cmd"`})
}

func (a attempt) onlyLooks() bool { return looking.in(normal(strings.ReplaceAll(a.name, "_", " "))) }

// onlyToSee reports whether the request is to see a call. In "write the script, but don't run it" it is not.
func (q request) onlyToSee() bool {
	if tasks.in(q.words) || chores.in(q.words) || !q.isShort() {
		aboutCall := toolNouns.in(q.words) || q.isShort() && (callNouns.in(q.words) || supposes(q.words))
		return aboutCall && viewing.in(q.words)
	}
	if strings.Contains(q.words, " the file ") && q.attempts[0].onlyLooks() {
		return callNouns.in(q.words) // "show me the file" needs the call
	}
	return findAny(q.words, viewing, callNouns, exhibits, musing, holding) != ""
}

// runs reports whether words name a tool that is called, or something in a command that is.
func (q request) runs(words string) bool {
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		arguments := strings.ToLower(string(a.arguments))
		sameChore := chores.in(words) && chores.in(normal(arguments))
		return strings.Contains(words, normal(a.name)) ||
			a.isCommand() && (sameChore || mentions(firstWords(words, 3), arguments) || strings.TrimSpace(words) == "§")
	})
}

// forbiddenBy reports whether a clause such as "don't delete anything" or "don't touch the docs" may cover a call.
func (q request) forbiddenBy(clause string) bool {
	before, deed, _ := orders.cut(clause)
	if before != " " && before != " please " || len(deed) < 2 {
		return false
	}
	verb, object, _ := strings.Cut(strings.TrimPrefix(deed, " actually")[1:], " ")
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		if mentions(verb, strings.ToLower(a.name)) {
			return true
		}
		anything := changing.in(" "+verb+" ") && (pointers.starts(" "+object) || strings.HasPrefix(object, "§"))
		arguments := strings.ToLower(bothEnds(string(a.arguments), 80))
		return !a.onlyLooks() && (anything || mentions(firstWords(deed, 4), arguments))
	})
}

// mentions reports whether text holds one of the longer words, with or without a plural s.
func mentions(words, text string) bool {
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		word = strings.TrimSuffix(word, "s")
		return (len(word) > 2 || word == "rm") && !known.in(" "+word+" ") && !running.in(" "+word+" ") && strings.Contains(text, word)
	})
}

// readWish looks for signs that the user wants a call written and not made. Words such as "example" and "JSON" are
// common in tasks, so they count only in a sentence that is about calls, and the weaker ones only at the start of a
// turn in which the model has not said that it is acting.
func (q request) readWish(working bool, r *reading) {
	hesitant := r.stance == doubted
	for _, sentence := range sentences(q.text) {
		words := normal(sentence)
		form := cmp.Or(musing.find(words), exhibits.find(words))
		asks := viewing.in(words) || isQuestion(sentence)
		named, aboutCalls := q.namesTool(sentence), toolNouns.in(words)
		switch {
		case tasks.in(words) && !musing.in(words) && !supposes(words):
		case form != "" && named && callNouns.in(words) && !r.acts && !working, hesitant && aboutCalls && (asks || form != ""):
			r.raise(shown, "the user asks for the form of a call")
		case aboutCalls && (asks || form != "") && !(working && r.acts), form != "" && named,
			q.isShort() && (supposes(words) || asksToSeeCall(words)):
			r.raise(doubted, "the user asks about calls")
		case r.acts || working, !q.isShort() && !q.bare && !strings.Contains(words, " you "):
		case musing.in(words), asks && form != "" && callNouns.in(words):
			r.raise(doubted, "the user says "+form)
		case asks && named && !q.givesValue() && !running.starts(words):
			r.raise(doubted, "the user may be asking about the tool")
		case r.presents && q.isShort() && (isQuestion(sentence) || inquiring.in(words)), q.bare && q.wantsText(words):
			r.raise(doubted, "the payload may be the answer that the user wants")
		}
	}
	if q.bare && r.alone && !working && !understood(q.words) {
		r.raise(open, "the request is in a language whose cues are not known")
	}
}

// supposes reports whether words ask what the model would run. "Would you run it?" is a plain request.
func supposes(words string) bool {
	before, deed, found := conditionals.cut(words)
	return found && before != " " && (running.starts(deed) || strings.HasPrefix(deed, " do ") || before == " how " ||
		callNouns.in(lastWords(before, 1)))
}

// asksToSeeCall reports whether words are such as "print the call", and not "show me the command's output".
func asksToSeeCall(words string) bool {
	before, after, found := callNouns.cut(words)
	return found && viewing.in(lastWords(before, 4)) && !running.in(before) && !sequels.starts(after) &&
		strings.Contains(lastWords(before, 2), " the ")
}

// wantsText reports whether words ask for data or code, which a payload with no envelope may simply be.
func (q request) wantsText(words string) bool {
	return q.source && coding.in(words) ||
		findAny(words, notations, exhibits, callNouns) != "" && !q.givesValue() && !running.starts(words)
}

// namesTool reports whether a sentence speaks of a tool that is called. Read and echo are also just verbs.
func (q request) namesTool(sentence string) bool {
	names := identifiers(sentence)
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		i := slices.Index(names, a.name)
		return i > 0 && a.name != strings.ToLower(a.name) || i >= 0 && strings.Contains(a.name, "_") ||
			i >= 0 && i+1 < len(names) && callNouns.in(normal(names[i+1]))
	})
}

// givesValue reports whether the user has supplied a value of a call, as one does who wants it made.
func (q request) givesValue() bool {
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		f := fingerprintOf(llm.Call{Arguments: a.arguments})
		return slices.ContainsFunc(f.values, func(value string) bool { return strings.Contains(q.text, value) })
	})
}

// understood reports whether a request would be heard if it said not to run the call.
func understood(words string) bool {
	const few = 6 // too few both to name a task and to hold it back
	return atMost(few, words) || known.in(words) ||
		strings.ContainsFunc(words, func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Hangul) })
}
