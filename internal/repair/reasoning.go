package repair

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// framing reads the markers that frame an answer: reasoning tags, a channel's header and leaked stop tokens.
func (s *Scanner) framing() bool {
	return s.try(s.beforeAnswer) || s.waiting() || s.try(s.loneCloser) || s.waiting() || s.try(s.leakedStop)
}

// beforeAnswer reads a reasoning tag or a header, which count only before the answer has begun.
func (s *Scanner) beforeAnswer() bool {
	if s.spoke || len(s.blocks) > 0 {
		return false
	}
	if s.eatAny(answerHeaders...) {
		s.beginAnswer()
		return true
	}
	for i := range thoughts {
		if t := &thoughts[i]; s.try(func() bool { return s.eat(t.opener) && s.thinks(t) }) {
			if s.run("\r\n"); !s.waiting() {
				s.inside.thought, s.reasoned = t, true
				s.beginAnswer()
			}
			return true
		}
	}
	return false
}

// thinks tells reasoning from an answer that starts by naming the tag. In doubt it waits for the closer.
func (s *Scanner) thinks(t *thought) bool {
	next, _ := s.peekRune()
	switch {
	case t.opener == strippedHarmony:
		if s.reasoned || !unicode.IsUpper(next) {
			return false
		}
	case next == ' ' && !s.sees(func() bool { s.pos++; r, _ := s.peekRune(); return unicode.IsLower(r) }):
		return true
	case next != ' ' && !unicode.IsPunct(next) && !s.hasAny(tagWords...):
		return true
	}
	return slices.ContainsFunc(t.closers, func(closer string) bool {
		return s.sees(func() bool {
			body, closed := s.until(closer)
			return closed && !joiners[strings.TrimSpace(body)] && !strings.Contains(body, " tag")
		})
	})
}

// beginAnswer drops what has been read, and starts the answer afresh after it.
func (s *Scanner) beginAnswer() {
	if s.waiting() {
		return
	}
	if n := len(s.spans); n > 0 && s.spans[n-1].use == asText {
		s.spans[n-1].use = asFraming // only white space, which is still held
	}
	s.mark(asFraming)
	s.answer, s.lead, s.place = s.pos, s.pos, lineStart
}

// reasoning passes over reasoning, or reads its closer.
func (s *Scanner) reasoning() {
	closers := s.inside.thought.closers
	if s.upTo(closers[0][:1]) {
		s.mark(asReasoning)
		return
	}
	start := s.pos
	before := s.src[start-1 : start]
	closed := s.eatAny(closers...) && (!strings.Contains("`\"'", before) || !s.has(before))
	switch {
	case s.waiting():
	case closed:
		s.inside = container{}
		s.beginAnswer()
	default:
		s.pos = start + 1
		s.mark(asReasoning)
	}
}

// loneCloser reads a closer whose opener was in the prompt. What came before it was reasoning, and even a closer that
// stays text takes back the calls that it may enclose.
func (s *Scanner) loneCloser() bool {
	start := s.pos
	if !s.eatAny(loneClosers...) {
		return false
	}
	ownLine := s.sees(s.atLineEnd)
	if s.waiting() {
		return true
	}
	before := s.src[s.answer:start]
	last, _ := utf8.DecodeLastRuneInString(before)
	opener := strings.Replace(s.src[start:s.pos], "/", "", 1)
	mentioned := s.reasoned || strings.ContainsRune(` "'(「“`, last) && !ownLine || introduces(before) ||
		strings.Contains(before, opener)
	s.reasoned = true
	if mentioned {
		if len(s.blocks) > 0 && !strings.Contains(s.src[max(s.lead, start-window):start], opener) {
			s.blocks, s.invented, s.shown = nil, 0, "the payload may be inside reasoning"
		}
		s.said()
		return true
	}
	for i := range s.spans {
		if s.spans[i].use == asText {
			s.spans[i].use = asReasoning
		}
	}
	s.blocks, s.invented, s.spoke, s.shown = nil, 0, false, ""
	s.beginAnswer()
	return true
}

// leakedStop reads stop tokens that end the reply, unless the answer is about them.
func (s *Scanner) leakedStop() bool {
	start := s.pos
	if s.quotesTokens || !s.eatAny(stopTokens...) {
		return false
	}
	for s.space(); s.eatAny(stopTokens...); {
		s.space()
	}
	ends := s.done()
	if s.waiting() {
		return true
	}
	before := s.src[s.lead:start]
	trimmed := strings.TrimRight(before, blanks)
	last, _ := utf8.DecodeLastRuneInString(trimmed)
	inSentence := len(trimmed) < len(before) && (unicode.IsLetter(last) || last == ',' || last == '=')
	if !ends || inSentence || introduces(before) || strings.Contains(before, "<|") || strings.Contains(before, "<s>") {
		s.quotesTokens = true
		return false
	}
	s.mark(asFraming)
	return true
}

// introduces reports whether text ends in a colon.
func introduces(text string) bool {
	text = strings.TrimRight(text, whitespace+"*_")
	return strings.HasSuffix(text, ":") || strings.HasSuffix(text, "：")
}
