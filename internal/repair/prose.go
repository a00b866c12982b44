package repair

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A place is where in the prose the scanner stands, blanks aside.
type place uint8

const (
	midSentence place = iota
	afterStop         // directly after an ASCII full stop or colon, as in a file name
	sentenceStart
	lineStart
)

// A container is a stretch in which nothing is a call. The zero container is open prose.
type container struct {
	line    bool // it ends with the line at the latest: a quotation, a table row or inline code
	ticks   int  // of inline code
	fence   fence
	nested  int    // fences opened within the fence
	closer  string // of a tool's result
	thought *thought
}

// The classes of byte in prose.
const (
	ordinary = iota
	spacing
	ending  // of a line or a sentence, perhaps
	opening // of a tag, a payload or code, perhaps
)

var class = func() (table [256]uint8) {
	// 0x82, 0x81 and 0x9a are the last bytes of 。, ！ and ：.
	for c, bytes := range [...]string{spacing: blanks, ending: "\n.:!?\x82\x81\x9a", opening: "<[]{`"} {
		for _, b := range []byte(bytes) {
			table[b] = uint8(c)
		}
	}
	return table
}()

// after returns the place that follows p once the last byte of text is read.
func (p place) after(text string) place {
	switch b := text[len(text)-1]; {
	case b == '\n':
		return lineStart
	case class[b] == spacing && p == afterStop:
		return sentenceStart
	case class[b] == spacing:
		return p
	case class[b] == ending && b < utf8.RuneSelf:
		return afterStop
	case strings.HasSuffix(text, "。"), strings.HasSuffix(text, "："), strings.HasSuffix(text, "！"):
		return sentenceStart
	}
	return midSentence
}

// step reads the next piece of the reply.
func (s *Scanner) step() {
	switch {
	case s.inside.thought != nil:
		s.reasoning()
	case s.inside.line || s.inside.fence.length > 0 || s.inside.closer != "":
		s.contained()
	case s.blank(), s.opened():
	default:
		s.plain()
	}
}

func (s *Scanner) blank() bool {
	b := s.src[s.pos]
	if b != '\n' && class[b] != spacing {
		return false
	}
	s.pos++
	s.place = s.place.after(s.src[:s.pos])
	if !s.spoke && s.answer > 0 && s.answer == s.pos-1 && (b == '\n' || b == '\r') {
		s.beginAnswer() // line breaks after reasoning belong to its tags
		return true
	}
	s.mark(asText)
	return true
}

// plain passes over prose up to the next byte that may open something, which is at least the second.
func (s *Scanner) plain() {
	src, i, at := s.src, s.pos, midSentence
	for i < len(src) {
		b := src[i]
		if i > s.pos && (class[b] == opening || at >= sentenceStart && s.mayOpenLine(i)) {
			break
		}
		i++
		if class[b] != ordinary {
			at = at.after(src[:i])
			continue
		}
		for at = midSentence; i < len(src) && class[src[i]] <= spacing; {
			i++
		}
	}
	s.pos, s.place = i, at
	s.said()
}

// mayOpenLine reports whether the byte at i may matter when it starts a line or a sentence.
func (s *Scanner) mayOpenLine(i int) bool {
	b := s.src[i]
	return b == '>' || b == '|' || b == '~' || s.mayStartWord(i) || len(s.blocks) > 0
}

// said marks what has been read as the answer's text.
func (s *Scanner) said() {
	s.spoke = true
	s.mark(asText)
}

// opened reads anything but plain prose that starts here. It also reports true when it is waiting to know.
func (s *Scanner) opened() bool {
	b, start := s.src[s.pos], s.pos
	if len(s.blocks) > 0 && s.invented == 0 && s.seesResult() &&
		(s.place == lineStart || len(strings.TrimRight(s.src[:start], blanks)) <= s.lead) {
		s.invented = start
	}
	bracket := b == '<' || b == '[' || b == ']' || b == '{'
	if (bracket || !s.spoke) && (s.framing() || s.waiting()) {
		return true
	}
	if s.ClosesBlock != nil && (s.try(s.closingFence) || s.waiting()) {
		return true
	}
	if len(s.conv.Tools) > 0 {
		word := s.place >= sentenceStart && s.mayStartWord(start) && (s.mayStartBlock() || s.hasAny(tornHeads...))
		if (bracket || word || s.has("```") || s.place == lineStart && s.has("~~~")) && (s.payload() || s.waiting()) {
			return true
		}
	}
	s.pos = start
	return s.waiting() || s.container() || s.waiting()
}

// closingFence reads the end of a block that began before the reply did.
func (s *Scanner) closingFence() bool {
	if !s.openFence(new(fence)) || !s.sees(s.atLineEnd) || s.waiting() || !s.ClosesBlock(s.src[s.answer:s.pos]) {
		return false
	}
	s.place = midSentence
	s.said()
	return true
}

// payload reads a block. It is held if it may be a call, and is otherwise text like any other.
func (s *Scanner) payload() bool {
	start := s.pos
	if s.place != lineStart && s.mentionsFence() {
		return false
	}
	b := s.block()
	ours := s.ours(&b)
	if end := s.pos; !ours && len(s.blocks) == 0 && !s.waiting() {
		s.pos = start
		if damaged, ok := s.debris(); ok {
			b, ours = damaged, true
		} else {
			s.pos = end
		}
	}
	after := endsLine
	if ours {
		after = s.follower(&b)
	}
	if s.waiting() || b.end == start {
		s.pos = start
		return false
	}
	if ours && s.invented == 0 {
		s.admit(b, after)
	} else {
		s.spoke = true
	}
	s.mark(asText)
	s.inside.fence, s.place = b.fence, midSentence
	return true
}

// admit holds a block, unless what comes before it or on its line already says that it is only shown.
func (s *Scanner) admit(b block, after follower) {
	if b.enveloped() && s.namesTool(&b) && !slices.ContainsFunc(s.blocks, s.mayBeCall) {
		s.blocks = nil
	}
	if s.weighed++; s.weighed <= maxCalls {
		b.lead = s.weigh(&b, after)
	} else {
		b.lead.raise(shown, errMany.Error()) // reading words is the dear part, and such a reply makes no call
	}
	s.lead = b.end
	if b.lead.stance == shown {
		s.shown, s.spoke = b.lead.reason, true
		s.showedEnvelope = s.showedEnvelope || b.marked && s.namesTool(&b)
		return
	}
	s.blocks = append(s.blocks, b)
}

// mayBeCall tells a block that still counts before a call in an envelope from code that the narration quotes.
func (s *Scanner) mayBeCall(b block) bool {
	return b.marked || slices.ContainsFunc(b.calls, func(c parsedCall) bool { return !c.loose && !b.source })
}

// mentionsFence reports whether backticks within a line are spoken of rather than used.
func (s *Scanner) mentionsFence() bool {
	return s.sees(func() bool {
		var f fence
		return s.openFence(&f) && !s.atLineEnd() && !s.has("{")
	})
}

// container enters a stretch in which nothing is a call.
func (s *Scanner) container() bool {
	var c container
	b := s.src[s.pos]
	switch {
	case (b == '>' || b == '|') && s.place == lineStart:
		c.line = true
	case (b == '`' || b == '~') && (s.place == lineStart || b == '`' && !s.mentionsFence()) && s.openFence(&c.fence):
	case b == '`':
		c.line, c.ticks = true, len(s.run("`"))
	case (b == '<' || b == '[') && s.place == lineStart && len(s.conv.Tools) > 0:
		t, ok := s.tagIf(func(t tag) bool { return opens(toolResult)(t) && (s.atLineEnd() || s.has("{")) })
		if !ok {
			return false
		}
		if c.closer = "</" + t.name + ">"; b == '[' {
			c.closer = "[/"
		}
	default:
		return false
	}
	if !s.waiting() {
		s.inside, s.place = c, midSentence
		s.said()
	}
	return true
}

// contained passes over the inside of a container, as far as it has come.
func (s *Scanner) contained() {
	c := s.inside
	switch {
	case c.closer != "":
		if s.upTo(c.closer[:1]) {
			break
		}
		if s.eat(c.closer) {
			c = container{}
		} else {
			s.pos++
		}
	case c.fence.length > 0:
		c = s.fenced(c)
	case s.has("\n"):
		c = container{}
	case c.ticks == 0:
		s.upTo("\n")
	case s.has("`"):
		if len(s.run("`")) == c.ticks {
			c = container{}
		}
	case s.has("<") || s.has("["):
		if s.sees(s.outrunsCode) {
			c = container{}
		} else {
			s.pos++
		}
	default:
		s.upTo("`\n<[")
	}
	if !s.waiting() {
		s.inside = c
		s.mark(asText)
	}
}

// outrunsCode reports whether a call in its envelope starts here and ends the reply, which shows that the backtick
// before it was a stray one.
func (s *Scanner) outrunsCode() bool {
	if len(s.conv.Tools) == 0 || s.src[s.pos-1] == '`' || !s.seesTag(opens(opener)) {
		return false
	}
	b := s.block()
	s.space()
	return b.enveloped() && s.namesTool(&b) && !b.unreadable() && s.done()
}

// fenced passes over a line of a fence, or reads the start of the next.
func (s *Scanner) fenced(c container) container {
	if s.upTo(c.fence.char) {
		return c
	}
	before := strings.TrimRight(s.src[:s.pos], blanks)
	length := len(s.run(c.fence.char))
	switch {
	case length < c.fence.length || !strings.HasSuffix(before, "\n") && !s.sees(s.atLineEnd):
	case s.word("") != "":
		c.nested++ // models nest fences of one length, though Markdown does not
	case c.nested > 0:
		c.nested--
	default:
		return container{}
	}
	return c
}
