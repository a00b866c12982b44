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

// evidence is a stance and the reason for it.
type evidence struct {
	stance   stance
	reason   string
	acts     bool // the speaker says that they are doing something, whatever else speaks against it
	alone    bool // no words lead in
	presents bool // they lead in with a statement, as the answer to a question would
}

func (e *evidence) raise(to stance, reason string) {
	if to > e.stance {
		e.stance, e.reason = to, reason
	}
}

// veto makes a payload text. Against words that act it only raises a doubt, for the model to resolve.
func (e *evidence) veto(reason string) {
	if e.acts {
		e.raise(doubted, reason)
	} else {
		e.raise(shown, reason)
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
func (s *Scanner) weigh(b *block, after follower) evidence {
	before := s.src[s.lead:b.start]
	lead := newLeadIn(before)
	e := lead.read()
	if !e.alone && !b.enveloped() && !s.conv.working() && !lead.announces(b, len(s.blocks) > 0) {
		e.raise(open, "the lead-in does not say that the call is being made")
	}
	if e.presents && lead.isCaption() && len(s.blocks) == 0 && !s.conv.working() {
		e.raise(open, "the turn opens with a caption for the payload")
	}
	if len(s.blocks) > 0 && e.stance == shown {
		e.stance = doubted // dropping this block would leave the ones before it to run without it
	}
	s.weighPlace(b, before, &e)
	switch {
	case after == spills && s.place != midSentence:
		b.add(parsedCall{err: errSpill})
	case after == continues && b.fence.length > 0 && b.source:
		e.raise(shown, "the payload is part of a program")
	case after == continues && b.fence.length > 0:
		e.raise(doubted, "the fence holds more than calls")
	case after != endsLine && !b.unreadable():
		e.veto("the sentence goes on after the payload")
	}
	if b.signature() {
		e.raise(shown, "the payload declares a tool and does not call it")
	}
	announced := e.acts && b.enveloped()
	if s.shown != "" && (!announced || s.showedEnvelope) {
		e.veto("an earlier payload in the reply was only shown")
	}
	if len(s.blocks) > 0 && lead.earlier != "" && !announced {
		e.raise(doubted, "the text between the calls may be an invented result")
	}
	return e
}

// weighPlace reads how a block is set in the text before it.
func (s *Scanner) weighPlace(b *block, before string, e *evidence) {
	line := lastLine(before)
	inSentence := s.place == midSentence && !e.alone
	switch {
	case insideData(before):
		e.raise(shown, "the payload is part of other data")
	case isListMarker(line):
		e.veto("the payload is an item of a list")
	case inSentence && (!b.marked || !s.namesTool(b) && !gluedTo(line)):
		e.veto("the payload is in the middle of a sentence")
	case inSentence && !gluedTo(line) && !e.acts:
		e.raise(doubted, "the payload is in the middle of a sentence")
	case introduces(before) && errors.Is(b.calls[0].err, errEmpty) && !e.acts:
		e.raise(shown, "the markup is shown with no call in it")
	case !e.alone && strings.TrimSpace(line) == "" && (strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")):
		e.raise(doubted, "the payload is indented like a quotation")
	case endsInOpeningTag(before):
		e.raise(doubted, "the payload is inside other markup")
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
	r := reader{cursor: cursor{src: lastLine(strings.TrimSpace(lead))}}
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
