package relay

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A seam joins a continuation to the text that was sent. Models that are told not to repeat it often do, whole or
// from its last words.
type seam struct {
	sent string // empty once the two are joined
	held []byte
}

// mostHeld bounds the search for a repeat, whose cost grows with its square.
const mostHeld = 64 << 10

// join returns what is new in the continuation's next text. It holds text for as long as that may be a repeat.
func (s *seam) join(text string) string {
	if s.sent == "" {
		return text
	}
	s.held = append(s.held, text...)
	if len(s.held) < mostHeld && strings.Contains(s.sent, strings.TrimSpace(string(s.held))) {
		return ""
	}
	return s.rest()
}

// rest ends the holding, and returns what was new in it.
func (s *seam) rest() string {
	sent, held := s.sent, string(s.held)
	*s = seam{}
	words, ending := strings.TrimLeftFunc(held, unicode.IsSpace), strings.TrimRightFunc(sent, unicode.IsSpace)
	if !hasLetter(words) {
		return held // brackets and numbers do come twice in a row
	}
	if strings.HasPrefix(strings.TrimSpace(sent), strings.TrimSpace(words)) {
		return ""
	}
	inWord := false
	for i, c := range ending {
		overlap := ending[i:]
		startsWord := i == 0 || !inWord && (unicode.IsLetter(c) || unicode.IsDigit(c))
		if rest, repeats := strings.CutPrefix(words, overlap); repeats && startsWord && hasLetter(overlap) {
			// With a space at the seam, "in" before "interactive" is a word of its own.
			apart := sent != ending || held != words && !strings.ContainsFunc(overlap, unicode.IsSpace)
			if !apart || rest == "" || !isWordPart(rune(rest[0])) || !isWordPart(rune(overlap[len(overlap)-1])) {
				return strings.TrimPrefix(rest, sent[len(ending):])
			}
		}
		inWord = isWordPart(c)
	}
	return withoutRestart(held, words, strings.TrimSpace(sent))
}

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

// isWordPart holds only for ASCII, as other scripts may set no spaces between words.
func isWordPart(c rune) bool {
	return c <= unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c))
}

// stopsShort reports whether a text ends inside a sentence.
func stopsShort(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, " "))
	return unicode.IsLetter(last) || last == ',' || last == '、'
}

// withoutRestart drops the whole sentences with which a continuation begins again, before it takes another way. If
// it parts within the first sentence, it gets a paragraph of its own.
func withoutRestart(held, words, sent string) string {
	same := 0
	for same < min(len(words), len(sent)) && words[same] == sent[same] {
		same++
	}
	if end := max(strings.LastIndex(words[:same], ". ")+1, strings.LastIndexByte(words[:same], '\n')); end > 0 {
		return words[end:]
	}
	if strings.Count(words[:same], " ") > 1 && held == words {
		return "\n\n" + words
	}
	return held
}
