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
		if verb := rest[len(before):]; strings.HasPrefix(verb, "do ") || strings.HasPrefix(verb, "make ") {
			after = verb[strings.IndexByte(verb, ' '):] // its object is part of the cue
		}
		before = clause[:len(clause)-len(rest)+len(before)]
		near := lastWords(before, 4)
		denies := denials.in(lastWords(before, reach)) && (speakers.starts(clause) || denials.starts(clause))
		switch {
		case containsAny(lastWords(before, 2), " the ", " forget ") && !strings.Contains(near, " make "):
			// "I don't see the call", "don't forget to run it"
		case denies && (english.in(clause) || !negations.in(clause)), omissions.in(near), strings.HasPrefix(after, " nothing "):
			if strings.Contains(near, " nothing ") {
				return thisCall, after
			}
			return englishTarget(after), after
		case (negations.in(near) || negations.in(firstWords(after, 4))) && !english.in(clause):
			return otherTarget(before, after), lastWords(before, 3) + after
		}
		rest = after
	}
}

// englishTarget reads the words that follow the verb.
func englishTarget(object string) target {
	near := firstWords(object, 3)
	if strings.HasPrefix(near, " it in ") {
		return someCall // "in your head", "in production"
	}
	if !chores.in(near) && (strings.TrimSpace(object) == "" || objects.in(firstWords(object, 2)) || callNouns.in(near)) {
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
