// Package seam joins a continuation to the text that a client already has. Its rule: what the continuation repeats is
// dropped, if that is more than chance would repeat, and the rest is added as it is, but for the white space that a new
// sentence or line lacks. Two texts cannot decide every case: a word or a line that was meant twice ("had had") comes
// once, and a single repeated character stays. A Cue makes those cases rare.
package seam

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Seam takes one continuation as it streams. The zero value passes text through.
type Seam struct {
	sent string // empty once the two are joined
	held []byte

	block   block // the one that sent leaves open
	cue     string
	retryAt int  // the length of held at which another look is worth its cost
	starved bool // the latest look needed text that has not come yet
}

// After returns the Seam at the end of a text.
func After(sent string) Seam { return Seam{sent: sent, block: openBlock(sent), cue: Cue(sent)} }

// Cue returns the last words of a text, with which a continuation is asked to begin. They occur in it once, and are too
// many for chance, so they mark the place beyond doubt. It is "" if the text ends in no such words.
func Cue(text string) (words string) {
	const least, most = 24, 240 // bytes
	text = trimEnd(text)
	for i := len(text) - 1; i >= max(0, len(text)-most); i-- {
		before, last := text[:i], text[i:]
		if !utf8.RuneStart(last[0]) || i > 0 && len(last) < least || !startsWord(before, last) ||
			!telling(last) || strings.Index(text, last) < i {
			continue
		}
		if i == 0 || startsSentence(before) { // where a model finds it easiest to begin
			return last
		}
		if words == "" {
			words = last
		}
	}
	return words
}

// Join returns what is new in the continuation's next text. It holds text for as long as more could change that.
func (s *Seam) Join(text string) string {
	if s.sent == "" {
		return text
	}
	if s.held = append(s.held, text...); len(s.held) < s.retryAt {
		return ""
	}
	held := string(s.held)
	last, size := utf8.DecodeLastRuneInString(held)
	s.starved = last == utf8.RuneError && size == 1
	if text = s.splice(held); s.starved {
		s.retryAt = len(held) + len(held)/256 // which keeps the cost of a long repeat linear
		return ""
	}
	*s = Seam{}
	return text
}

// Clone returns a Seam that can be given another ending.
func (s *Seam) Clone() Seam {
	clone := *s
	clone.held = slices.Clip(s.held)
	return clone
}

// Rest returns what is new in the text that is held, if the continuation ends here.
func (s *Seam) Rest() string {
	if len(s.held) == 0 {
		return ""
	}
	return s.splice(string(s.held))
}

// RestAfterCut is Rest for a continuation that broke off. What only its end could have decided is left to the next.
func (s *Seam) RestAfterCut() string {
	if held := strings.TrimSpace(string(s.held)); strings.Contains(s.sent, held) || strings.ContainsAny(held, "`~|") {
		return ""
	}
	return s.Rest()
}

func (s *Seam) splice(next string) string {
	s.starved = s.starved || strings.Contains(s.sent, strings.TrimSpace(next))
	if rest, ok := s.afterRepeat(next); ok {
		return rest
	}
	block := s.afterProse(next)
	if code, ok := s.reopened(block); ok {
		s.starved = s.starved || strings.Contains(s.sent, strings.TrimSpace(code))
		if rest, ok := s.afterRepeat(code); ok {
			return rest
		}
		if rest, ok := s.afterRestart(s.block.code, code); ok {
			return rest
		}
		if block != next { // the prose must stand outside
			return s.newLine() + s.block.fence + "\n" + trimStart(next)
		}
		return s.newLine() + code
	}
	if rest, ok := s.afterRestart(0, next); ok {
		return rest
	}
	if s.cue != "" && !s.block.open() && stopsShort(s.sent) {
		if rest, ok := s.afterRestart(len(trimEnd(s.sent))-len(s.cue), next); ok {
			return rest
		}
	}
	return s.gap(next) + next
}

// afterRepeat returns what follows the longest end of the sent text that the continuation begins with, not by chance.
func (s *Seam) afterRepeat(next string) (string, bool) {
	const reach = 64 << 10 // of the search, whose cost can grow with its square
	text, words := trimEnd(s.sent), trimStart(next)
	lead, tail := next[:len(next)-len(words)], s.sent[len(text):]
	for i := len(text) - len(trimStart(text)); i < len(text); i = max(i+1, len(text)-reach) {
		rest, overlaps := strings.CutPrefix(words, text[i:])
		if overlaps && utf8.RuneStart(text[i]) && s.repeats(text[:i], text[i:], lead, rest) {
			return rest[commonPrefix(rest, tail):], true
		}
	}
	return "", false
}

// repeats reports whether an overlap is more than chance. The sent text has it after before, and the continuation
// between the white space lead and rest.
func (s *Seam) repeats(before, overlap, lead, rest string) bool {
	tail := s.sent[len(before)+len(overlap):]
	_, indent := lastLine(before)
	wholeLine := strings.TrimSpace(indent) == "" && lead == indent
	switch {
	case s.fillsRow(overlap, lead+overlap+rest):
		return false
	case wholeLine && strings.Trim(overlap, "`~") == "": // a fence, or the start of one
		closed := len(overlap) >= len("```") && !s.block.open()
		return s.fence(overlap+rest) != "" && strings.HasPrefix(rest+"\n", tail) && (!closed || s.endsLine(rest))
	case !telling(overlap) && !s.beginsWord(before, overlap, rest):
		marks := strings.TrimRight(lead+overlap+tail, "\r\n") // such as "- " or "\t}"
		return wholeLine && strings.HasPrefix(rest, tail) && strings.Trim(marks, string(firstRune(marks))) != ""
	}
	const phrase = 4 // words, more than a list's next item is likely to share with the last
	if wholeLine || trimEnd(before) == "" || len(strings.Fields(overlap)) >= phrase || s.cue != "" && len(overlap) >= len(s.cue) {
		lead = ""
	}
	// Where white space parts the two texts, the overlap must be as whole in the second as it is in the first.
	switch space := tail + lead; {
	case strings.Contains(space, "\n"):
		return s.endsLine(rest) || startsSentence(overlap+" ") && unicode.IsSpace(firstRune(rest))
	case space != "" && !strings.ContainsFunc(overlap, unicode.IsSpace):
		return !inWord(firstRune(rest[len(s.upTo(rest, func(c rune) bool { return !unicode.IsPunct(c) })):]))
	}
	return true
}

// beginsWord reports whether a short overlap is the start of a word, and enough of it.
func (s *Seam) beginsWord(before, overlap, rest string) bool {
	if !startsWord(before, overlap) || !strings.ContainsFunc(overlap, func(c rune) bool { return !unicode.IsPunct(c) }) {
		return false
	}
	endsWord := func(c rune) bool { return !inWord(c) || unspaced(c) }
	wholeNumber := strings.TrimFunc(overlap, unicode.IsDigit) == "" && s.upTo(rest, func(c rune) bool { return !unicode.IsDigit(c) }) == ""
	return isWord(overlap) || wholeNumber || isInitial(trimStart(before), overlap+s.upTo(rest, endsWord))
}

// afterRestart returns the rest of a continuation that begins again at a place in the sent text, and then takes another
// way: its repeated sentences and lines are dropped, and the others are set apart.
func (s *Seam) afterRestart(from int, next string) (string, bool) {
	old, words := trimStart(s.sent[from:]), trimStart(next)
	from = len(s.sent) - len(old)
	same := commonPrefix(old, words)
	short := stopsShort(s.sent) || s.block.open()
	counts := func(repeat string) bool { return telling(repeat) || short && isWord(repeat) }
	if same >= len(trimEnd(words)) && counts(words) {
		return "", true
	}
	end := same
	for end > 0 && !startsSentence(words[:end]) {
		end--
	}
	at := openBlock(s.sent[:from+end])
	if at.open() && at != s.block { // a block that has been closed can only come again whole
		end, at = max(0, at.start-from), block{}
	}
	repeat, rest := words[:end], words[end:]
	switch space := repeat[len(trimEnd(repeat)):]; {
	case !counts(repeat):
		spaces := strings.Count(words[:same], " ")
		again := spaces > 1 || telling(words[:same]) && (spaces > 0 || unspaced(firstRune(words)))
		return "\n\n" + words, again && words == next && stopsShort(s.sent) && !s.block.open()
	case !at.open() && s.fence(rest) != "":
		return s.splice(rest), true
	case !at.open() && s.block.open():
		return s.newLine() + s.block.fence + "\n" + rest, true
	case strings.Contains(space, "\n"):
		return s.newLine() + rest, true
	case trimEnd(s.sent) == s.sent:
		return space + rest, true
	}
	return rest, true
}

// upTo returns a text up to its first character of a kind, and notes if that is still to come.
func (s *Seam) upTo(text string, kind func(rune) bool) string {
	if i := strings.IndexFunc(text, kind); i >= 0 {
		return text[:i]
	}
	s.starved = true
	return text
}

func (s *Seam) firstLine(text string) string {
	return s.upTo(text, func(c rune) bool { return c == '\n' })
}

// endsLine reports whether a text's first line is blank.
func (s *Seam) endsLine(text string) bool {
	blank := s.upTo(text, func(c rune) bool { return c == '\n' || !unicode.IsSpace(c) })
	return blank == text || text[len(blank)] == '\n'
}

// newLine returns what it takes to get to the start of a line.
func (s *Seam) newLine() string {
	if _, line := lastLine(s.sent); strings.TrimSpace(line) == "" {
		return ""
	}
	return "\n"
}
