package repair

import "strings"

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
	line    bool // a quotation or a table row, up to the end of the line
	ticks   int  // inline code, up to as many backticks or the end of the line
	fence   fence
	nested  int    // fences opened within the fence
	closer  string // of a tool's result
	thought *thought
}

// breaks holds the bytes at which a run of plain prose stops. 0x82, 0x81 and 0x9a end 。, ！ and ：.
var breaks = func() (table [256]bool) {
	for _, b := range []byte("\n<[]{`.:!?\x82\x81\x9a") {
		table[b] = true
	}
	return table
}()

// step reads the next piece of the reply.
func (s *Scanner) step() {
	switch {
	case s.inside.thought != nil:
		s.reasoning()
	case s.inside != container{}:
		s.contained()
	case s.blank(), s.opening():
	default:
		s.plain()
	}
}

func (s *Scanner) blank() bool {
	b := s.src[s.pos]
	switch b {
	case '\n':
		s.place = lineStart
	case ' ', '\t', '\r':
		if s.place == afterStop {
			s.place = sentenceStart
		}
	default:
		return false
	}
	s.pos++
	if !s.spoke && s.answer > 0 && s.answer == s.pos-1 && (b == '\n' || b == '\r') {
		s.beginAnswer() // line breaks after reasoning belong to its tags
		return true
	}
	s.mark(asText)
	return true
}

// plain passes over prose up to the next byte that matters.
func (s *Scanner) plain() {
	src, i := s.src, s.pos
	s.place = midSentence
	if b := src[i]; b == '.' || b == ':' || b == '!' || b == '?' {
		s.place = afterStop
		i++
	} else {
		for ; i < len(src); i++ {
			if !breaks[src[i]] {
				continue
			}
			if src[i] < 0x80 && i > s.pos {
				break
			}
			if end := src[max(0, i-2) : i+1]; end == "。" || end == "：" || end == "！" {
				s.place = sentenceStart
				i++
				break
			}
		}
	}
	s.pos = i
	s.said()
}

// said marks what has been read as the answer's text.
func (s *Scanner) said() {
	s.spoke = true
	s.mark(asText)
}

// opening reads anything but plain prose that starts here. It also reports true when it is waiting to know.
func (s *Scanner) opening() bool {
	b, start := s.src[s.pos], s.pos
	if len(s.blocks) > 0 && s.invented == 0 && s.seesOutcome() &&
		(s.place == lineStart || len(strings.TrimRight(s.src[:start], blanks)) <= s.lead) {
		s.invented = start
	}
	bracket := b == '<' || b == '[' || b == ']' || b == '{'
	if (bracket || !s.spoke) && (s.framing() || s.waiting()) {
		return true
	}
	if len(s.scene.Tools) > 0 {
		word := s.place >= sentenceStart && s.initials[b] && s.mayStartBlock()
		if (bracket || word || b == '`' || b == '~' && s.place == lineStart) && (s.payload() || s.waiting()) {
			return true
		}
	}
	s.pos = start
	return s.waiting() || s.container() || s.waiting()
}

// payload reads a block. It is held if it may be a call, and is otherwise text like any other.
func (s *Scanner) payload() bool {
	start := s.pos
	if s.place != lineStart && s.mentionsFence() {
		return false
	}
	b := s.block()
	ours := s.ours(&b)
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
	b.lead = s.weigh(&b, after)
	s.lead = b.end
	if b.lead.stance == shown {
		s.shown, s.spoke = b.lead.reason, true
		return
	}
	s.blocks = append(s.blocks, b)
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
		c.ticks = len(s.run("`"))
	case (b == '<' || b == '[') && s.place == lineStart && len(s.scene.Tools) > 0:
		t, ok := s.tagIf(func(t tag) bool { return opens(outcome)(t) && (s.atLineEnd() || s.has("{")) })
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
		if s.upTo(c.closer[0]) {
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
	case c.line:
		s.upTo('\n')
	case s.has("`"):
		if len(s.run("`")) == c.ticks {
			c = container{}
		}
	default:
		s.seek("`\n")
		s.starved = false // text up to the end is settled all the same
	}
	if !s.waiting() {
		s.inside = c
		s.mark(asText)
	}
}

// fenced passes over a line of a fence, or reads the start of the next.
func (s *Scanner) fenced(c container) container {
	if s.upTo(c.fence.char[0]) {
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

// upTo moves to the next b or to the end, and reports whether that was a move.
func (s *Scanner) upTo(b byte) bool {
	i := strings.IndexByte(s.src[s.pos:], b)
	if i < 0 {
		i = len(s.src) - s.pos
	}
	s.pos += i
	return i > 0
}
