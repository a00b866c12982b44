package repair

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A request is the user's last words, as they bear on the payloads of one reply.
type request struct {
	text     string
	words    string // of text
	attempts []attempt
	bare     bool // a payload has no envelope
	source   bool // one is in a fence of source code
}

// GuardCalls judges structured calls that tsugi has had a hand in, by mending or by asking again. Like written ones, they are
// not made against the user's wish. The result's Source is the calls as text, for the user who wanted to see them.
func GuardCalls(conv Conversation, calls []llm.Call) Result {
	b, r := block{marked: true}, reading{acts: true}
	var slot error
	var all []BrokenCall
	for _, call := range calls {
		arguments, _ := rawjson.Parse(call.Arguments) // they have been judged
		slot = cmp.Or(slot, conv.checkResults(call.Name, arguments))
		all = append(all, BrokenCall{Name: call.Name, Arguments: call.Arguments})
		b.add(attempt{name: call.Name, arguments: call.Arguments})
	}
	conv.weighRequest([]block{b}, calls, &r)
	result := Result{Verdict: Calls, Calls: calls, Source: enveloped(calls...), Reason: r.reason}
	switch {
	case r.stance == shown:
		result.Verdict, result.Calls = Text, nil
	case slot != nil:
		return Result{Verdict: Broken, Source: result.Source, BrokenCalls: toCorrect(all, slot), Reason: slot.Error()}
	case r.stance == doubted:
		result.Verdict, result.Doubted = Unsure, true
	}
	return result
}

// weighRequest reads what the user asked for. calls are those of the blocks that are sound.
func (s *Conversation) weighRequest(blocks []block, calls []llm.Call, r *reading) {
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
	if all := clauses(strings.TrimSpace(q.text)); all[len(all)-1] == " just run it " {
		return // the last word
	}
	q.readProhibitions(r)
	q.readWish(s.working(), r)
}

// readProhibitions looks for an order not to make the call. It holds for the whole turn, whatever the model says.
func (q request) readProhibitions(r *reading) {
	const reason = "the user says not to run it"
	for _, clause := range clauses(q.text) {
		switch what, object := refusal(clause); {
		case strings.HasPrefix(clause, " i can"), strings.Contains(clause, "できま"): // a complaint, and no order
		case what == thisCall && q.readsProgram():
		case restraints.in(clause) && what == noCall && q.isShort() && !q.onlyLooks():
			r.raise(doubted, reason)
		case what == thisCall && q.onlyToSee(), what == noCall && holding.in(q.words) && q.isShort() && q.forbiddenBy(clause):
			r.raise(shown, reason)
		case what == thisCall && q.isGroundwork():
		case what == thisCall, what == someCall && q.isShort(), what == otherWork && (q.runs(object) || q.isShort() && toolNouns.in(q.words)),
			what == noCall && q.forbiddenBy(clause):
			r.raise(doubted, reason)
		}
	}
	if cue := holding.find(q.words); cue != "" && q.isShort() && (!tasks.in(q.words) || !q.isGroundwork()) {
		r.raise(doubted, "the user says "+cue)
	}
}

// isShort reports whether all of the request is likely to be addressed to the model, as a pasted bug report is not.
func (q request) isShort() bool { return atMost(40, q.words) }

// isGroundwork reports whether the calls run nothing and serve a task that is still wanted: a Write for "write the
// script, but don't run it", or a Read for "fix the bug, and don't run anything".
func (q request) isGroundwork() bool {
	wanted := tasks.in(q.words) || chores.in(q.words) || strings.HasPrefix(q.words, " write ")
	return wanted && !callNouns.in(q.words) && !slices.ContainsFunc(q.attempts, attempt.isCommand)
}

// shortName returns the tool's name as people say it, without its MCP server's.
func (a attempt) shortName() string { return a.name[afterLast(a.name, "__"):] }

// program matches something that can be read without being run.
var program = pattern(`\b(code|script|program)\b|\w\.(sh|py|go|js|ts|rb|rs|sql|ps1|bat)\b`)

// readsProgram reports whether what is not to be run is a program, which the calls only look at.
func (q request) readsProgram() bool {
	aboutCall := callNouns.in(q.words) || holding.in(q.words) || containsAny(q.words, []string{" show it ", " would ", "'d "})
	return q.onlyLooks() && program().MatchString(q.text) && english.in(q.words) && !aboutCall
}

func (q request) onlyLooks() bool {
	return !slices.ContainsFunc(q.attempts, func(a attempt) bool { return !a.onlyLooks() })
}

func (a attempt) isCommand() bool {
	return containsAny(string(a.arguments), []string{`"command"`, `"cmd"`})
}

func (a attempt) onlyLooks() bool { return looking.in(normal(strings.ReplaceAll(a.name, "_", " "))) }

// fileToSee matches a wish that takes a call to fulfil.
var fileToSee = pattern(` (show|print|see|review)( me)? (§|the file|the script) `)

// onlyToSee reports whether the request is to see a call. In "write the script, but don't run it" it is not.
func (q request) onlyToSee() bool {
	switch {
	case !q.isShort():
		return toolNouns.in(q.words) && viewing.in(q.words)
	case q.hasTask(q.words) || chores.in(q.words):
		return (callNouns.in(q.words) || supposition().MatchString(q.words)) && viewing.in(q.words)
	case fileToSee().MatchString(q.words):
		return callNouns.in(q.words)
	}
	return findAny(q.words, viewing, callNouns, musing, holding) != ""
}

// hasTask reports whether words ask for a change, other than by naming a tool such as add.
func (q request) hasTask(words string) bool {
	return tasks.in(strings.ReplaceAll(words, normal(q.attempts[0].name), " "))
}

// runs reports whether words name a tool that is called, or something in a command that is.
func (q request) runs(words string) bool {
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		arguments := strings.ToLower(string(a.arguments))
		sameChore := chores.in(words) && strings.Contains(normal(arguments), strings.Trim(chores.find(words), `"`))
		return strings.Contains(words, normal(a.name)) ||
			a.isCommand() && (sameChore || mentions(firstWords(words, 3), arguments) || strings.TrimSpace(words) == "§")
	})
}

var prohibition = pattern(`^ (?:please )?(?:don't|do not|never) (?:actually )?(\S+)(.*)`)

// forbiddenBy reports whether a clause such as "don't delete anything" or "don't touch the docs" may cover a call.
func (q request) forbiddenBy(clause string) bool {
	order := prohibition().FindStringSubmatch(clause)
	if order == nil || strings.HasPrefix(order[2], " anything else ") {
		return false
	}
	verb, object := order[1], order[2]
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		name := strings.ToLower(a.shortName())
		if (strings.HasPrefix(name, verb) || strings.HasSuffix(name, verb)) && !strings.HasPrefix(object, " a ") ||
			work.in(" "+verb+" ") && !changing.in(" "+verb+" ") && objects.starts(object) {
			return true
		}
		anything := changing.in(" "+verb+" ") && (objects.starts(object) || strings.HasPrefix(object, " §"))
		arguments := strings.ToLower(bothEnds(string(a.arguments), 80))
		return !a.onlyLooks() && (anything || mentions(verb+firstWords(object, 3), arguments))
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
		form := musing.in(words) || exhibits.in(words)
		asks := viewing.in(words) || isQuestion(sentence)
		named, noun := q.namesTool(sentence), callNouns.in(strings.ReplaceAll(words, " json ", " "))
		switch {
		case form && named && noun && !r.acts && !working && !q.hasTask(words), hesitant && toolNouns.in(words) && (asks || form):
			r.raise(shown, "the user asks for the form of a call")
		case q.isShort() && (supposition().MatchString(words) || callToSee().MatchString(words) || q.speaksOfItsCall(sentence)):
			r.raise(doubted, "the user asks about calls")
		case q.hasTask(words) && !musing.in(words):
		case toolNouns.in(words) && (asks || form) && (!working || !r.acts), form && named:
			r.raise(doubted, "the user asks about calls")
		case r.acts || working, !q.isShort() && !q.bare && !strings.Contains(words, " you "):
		case musing.in(words), q.isShort() && q.mentionsCall(words), noun && (permissions.in(words) || asks && (form || strings.Contains(words, " like "))):
			r.raise(doubted, "the user may want to see the call")
		case asks && named && (noun || !q.givesValue()) && !running.starts(words):
			r.raise(doubted, "the user may be asking about the tool")
		case r.presents && q.isShort() && isQuestion(sentence) && !whys.in(words), q.bare && q.wantsText(words):
			r.raise(doubted, "the payload may be the answer that the user wants")
		}
	}
	if q.bare && r.alone && !working && !understood(q.words) {
		r.raise(open, "the request is in a language whose cues are not known")
	}
}

// mentionsCall reports whether words speak of a call as a thing to see or not to make, and not as code to work on.
func (q request) mentionsCall(words string) bool {
	before, _, found := callWords.cut(words)
	isCode := containsAny(strings.ToLower(q.attempts[0].name), []string{"grep", "search", "read"}) && q.givesValue() && !exhibits.in(words)
	isWork := strings.Contains(q.words, "§") || program().MatchString(q.text) ||
		strings.Contains(strings.ToLower(string(q.attempts[0].arguments)), "call")
	return found && before != " " && !running.in(before) && !isCode &&
		(!isWork || findAny(q.words, viewing, exhibits, denials, negations, omissions) != "")
}

// speaksOfItsCall reports whether a sentence has a phrase such as "a Read call". One who wants a file read does not.
func (q request) speaksOfItsCall(sentence string) bool {
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		_, after, found := strings.Cut(sentence, a.shortName())
		next := firstWords(normal(after), 2)
		return found && a.name != "" && callNouns.in(next) && !containsAny(next, []string{"tool ", "command", "json", "xml", "ツール", "工具", "도구"})
	})
}

// supposition matches a question on what the model would do. "Would you run it?" is a plain request.
var supposition = pattern(`\S (would you|you would|you'd) (run|use|send|call|make|do|invoke|issue|execute) |^ how would you | how you'd `)

// callToSee matches "print the exact call", and not "show me the command's output".
var callToSee = pattern(` (show|print|see|give|tell|review|draft|write)( me| down| out)? (the|a) (\S+ ){0,2}(call|invocation|payload|command) `)

// wantsText reports whether words ask for data or code, which a payload with no envelope may simply be.
func (q request) wantsText(words string) bool {
	return q.source && coding.in(words) ||
		findAny(words, exhibits, callNouns) != "" && !q.givesValue() && !running.starts(words)
}

// namesTool reports whether a sentence speaks of a tool that is called. Read and echo are also just verbs.
func (q request) namesTool(sentence string) bool {
	names := identifiers(sentence)
	return slices.ContainsFunc(q.attempts, func(a attempt) bool {
		i := slices.Index(names, a.shortName())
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
