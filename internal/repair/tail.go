package repair

import "strings"

// readTail reads the prose after the last payload. A model that calls a tool stops there, so words after a call must
// be known to leave it standing: they wait for its result, or say what it does.
func readTail(tail string, r *reading) {
	if tail == "" {
		return
	}
	const says = "after the payload, the reply says "
	tail = bothEnds(tail, window)
	words, opening := normal(tail), normal(firstSentence(tail))
	if cue := objection(words); cue != "" {
		r.veto(says + cue)
	}
	if refused(tail) == thisCall {
		r.veto(says + "that it is not run")
	}
	if cue := findAny(opening, exhibits, distancing, conditions); cue != "" {
		r.raise(doubted, says+cue)
	}
	if strings.ContainsAny(tail, "?？") || strings.Contains(words, " tell me ") {
		r.raise(doubted, "a question follows the payload")
	}
	if !sequels.in(firstWords(opening, brief)) || denials.in(opening) {
		r.raise(open, "prose follows the payload")
	}
}

// firstSentence returns the first that is more than a heading or a stray fence.
func firstSentence(text string) string {
	for _, sentence := range sentences(text) {
		if !atMost(1, normal(sentence)) {
			return sentence
		}
	}
	return text
}
