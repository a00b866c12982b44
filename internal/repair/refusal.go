package repair

import "strings"

// A target is what a clause says is not to be run.
type target uint8

const (
	noCall    target = iota
	otherWork        // something that it names: "don't run the tests"
	someCall         // it is not clear what
	thisCall         // "don't run it", "nothing has been run"
)

// refused returns the nearest to the call in hand of all that text says is not run.
func refused(text string) (nearest target) {
	for _, clause := range clauses(text) {
		t, _ := refusal(clause)
		nearest = max(nearest, t)
	}
	return nearest
}

// clauses returns the clauses of text as words.
func clauses(text string) []string {
	parts := splitAfter(text, clauseEnds)
	for i, part := range parts {
		words := normal(part)
		for _, joint := range [...]string{" but ", " and ", " so "} {
			if strings.HasSuffix(words, joint) {
				words = words[:len(words)-len(joint)+1]
			}
			if strings.HasPrefix(words, joint) {
				words = words[len(joint)-1:]
			}
		}
		parts[i] = words
	}
	return parts
}

// refusal finds a negated verb of running in a clause. It returns what is refused, and the words that name it.
func refusal(clause string) (target, string) {
	const reach = 5
	for rest := clause; ; {
		before, after, found := running.cut(rest)
		if !found {
			return noCall, ""
		}
		if verb := rest[len(before):]; strings.HasPrefix(verb, "do ") {
			after = verb[len("do"):] // its object is part of the cue
		}
		before = clause[:len(clause)-len(rest)+len(before)]
		denies := findAny(lastWords(before, reach), negations, inabilities) != "" &&
			(speakers.starts(clause) || negations.starts(clause))
		late := lateNegations.starts(after) || strings.HasSuffix(after, " nicht aus ")
		switch near := lastWords(before, 4); {
		case nonRefusals.in(lastWords(before, 2)) && !strings.Contains(near, " make "):
		case denies, omissions.in(near):
			return englishTarget(after), after
		case late, earlyNegations.in(near) && !english.in(clause):
			return otherTarget(before, after), lastWords(before, 3) + after
		}
		rest = after
	}
}

// englishTarget reads the words that follow the verb.
func englishTarget(object string) target {
	near := firstWords(object, 3)
	if !chores.in(near) && (strings.TrimSpace(object) == "" || pointers.in(firstWords(object, 2)) || callNouns.in(near)) {
		return thisCall
	}
	return otherWork
}

// otherTarget reads the words around the verb in any other language, of which only a few nouns are known.
func otherTarget(before, after string) target {
	switch {
	case chores.in(lastWords(before, 6)), chores.in(firstWords(after, 3)):
		return otherWork
	case known.in(after), strings.Contains(after, "§"):
		return someCall
	}
	return thisCall
}
