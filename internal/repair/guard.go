package repair

import (
	"errors"
	"strings"
	"unicode"
)

// A stance is how far the evidence stands against making a call. Of several, the highest holds.
type stance uint8

const (
	made    stance = iota // nothing stands against it
	open                  // nothing speaks against it, but it needs a word for it and has none
	doubted               // something speaks against it
	shown                 // it is not being made
)

// A reading is a stance and the reason for it.
type reading struct {
	stance   stance
	reason   string
	acts     bool // the speaker says that they are doing something, whatever else speaks against it
	alone    bool // no words lead in
	presents bool // they lead in with a statement, as the answer to a question would
}

func (r *reading) raise(to stance, reason string) {
	if to > r.stance {
		r.stance, r.reason = to, reason
	}
}

// veto makes a payload text. Against words that act it only raises a doubt, for the model to settle.
func (r *reading) veto(reason string) {
	if r.acts {
		r.raise(doubted, reason)
	} else {
		r.raise(shown, reason)
	}
}

// A follower is what comes after a block on its line.
type follower uint8

const (
	endsLine follower = iota // or starts a new sentence
	continues
	spills // quotes or brackets: the body ended earlier than its writer meant
)

func (s *Scanner) follower(b *block) follower {
	start := s.pos
	defer func() { s.pos = start }()
	if b.fence.length > 0 {
		s.space()
	}
	if s.atLineEnd() {
		return endsLine
	}
	switch next, _ := s.peekRune(); {
	case b.fence.length > 0:
		return continues
	case strings.ContainsRune(`"'}])`, next), s.place != midSentence && isSpill(s.restOfLine()):
		return spills
	case unicode.IsLower(next), !b.marked && !unicode.IsUpper(next) && !strings.ContainsRune(".。<[`", next):
		return continues
	}
	return endsLine
}

// isSpill reports whether text ends as a body does, with a string that it never opened.
func isSpill(text string) bool {
	inner := strings.TrimRight(text, "}])")
	return inner != text && strings.HasSuffix(inner, `"`) && (strings.Count(inner, `"`)-strings.Count(inner, `\"`))%2 == 1
}

// weigh reads what stands before a block and on its line. Structure comes first, because it needs no language: a call
// in its envelope is made unless shown, and so is a bare one in the middle of a tool loop. Any other must be announced.
func (s *Scanner) weigh(b *block, after follower) reading {
	before := s.src[s.lead:b.start]
	lead := newLeadIn(before)
	r := lead.read()
	if !r.alone && !b.enveloped() && !s.conv.working() && !lead.announces(b, len(s.blocks) > 0) {
		r.raise(open, "the lead-in does not say that the call is being made")
	}
	if r.presents && lead.isCaption() && len(s.blocks) == 0 && !s.conv.working() {
		r.raise(open, "the turn opens with a caption for the payload")
	}
	if len(s.blocks) > 0 && r.stance == shown {
		r.stance = doubted // dropping this block would leave the ones before it to run without it
	}
	s.weighPlace(b, before, &r)
	switch {
	case after == spills && s.place != midSentence:
		b.add(attempt{err: errSpill})
	case after == continues && b.fence.length > 0 && b.source:
		r.raise(shown, "the payload is part of a program")
	case after == continues && b.fence.length > 0:
		r.raise(doubted, "the fence holds more than calls")
	case after != endsLine && !b.unreadable():
		r.veto("the sentence goes on after the payload")
	}
	if b.signature() {
		r.raise(shown, "the payload declares a tool and does not call it")
	}
	announced := r.acts && b.enveloped()
	if s.shown != "" && (!announced || s.showedEnvelope) {
		r.veto("an earlier payload in the reply was only shown")
	}
	if len(s.blocks) > 0 && lead.earlier != "" && !announced {
		r.raise(doubted, "the text between the calls may be an invented result")
	}
	return r
}

// weighPlace reads how a block is set in the text before it.
func (s *Scanner) weighPlace(b *block, before string, r *reading) {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inSentence := s.place == midSentence && !r.alone
	switch {
	case insideData(before):
		r.raise(shown, "the payload is part of other data")
	case isListMarker(line):
		r.veto("the payload is an item of a list")
	case inSentence && (!b.marked || !s.namesTool(b) && !gluedTo(line)):
		r.veto("the payload is in the middle of a sentence")
	case inSentence && !gluedTo(line) && !r.acts:
		r.raise(doubted, "the payload is in the middle of a sentence")
	case introduces(before) && errors.Is(b.attempts[0].err, errEmpty) && !r.acts:
		r.raise(shown, "the markup is shown with no call in it")
	case !r.alone && strings.TrimSpace(line) == "" && (strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")):
		r.raise(doubted, "the payload is indented like a quotation")
	case endsInOpeningTag(before):
		r.raise(doubted, "the payload is inside other markup")
	}
}

// gluedTo reports whether what follows text runs straight on from it, as a model's marker does and a mention does not.
func gluedTo(text string) bool {
	return text != "" && !strings.ContainsAny(text[len(text)-1:], ` "'(`)
}

// insideData reports whether a lead-in ends as JSON or code does before a value.
func insideData(lead string) bool {
	lead = strings.TrimRight(lead, whitespace)
	for _, end := range [...]string{"[", "(", "=", `":`, "':", "},", `",`} {
		if strings.HasSuffix(lead, end) && (len(end) == 1 || strings.ContainsAny(lead, "{[")) {
			return true
		}
	}
	return false
}

// endsInOpeningTag reports whether the last line of a lead-in is one tag, such as <code>.
func endsInOpeningTag(lead string) bool {
	lead = strings.TrimSpace(lead)
	r := reader{cursor: cursor{src: lead, pos: strings.LastIndexByte(lead, '\n') + 1}}
	return r.eatTag(opens(unknown)) && r.done()
}

func isListMarker(line string) bool {
	line = strings.TrimSpace(line)
	switch rest := strings.TrimLeft(line, digits); rest {
	case ".", ")":
		return rest != line
	case "-", "*", "+", "•":
		return true
	}
	return false
}
