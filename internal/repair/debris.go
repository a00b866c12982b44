package repair

import (
	"errors"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

var (
	errDamaged = errors.New("it is only a part of a call: write the whole call again")
	errResult  = errors.New("it is a tool's result, which only a tool can give")
)

// tornHeads are how a call starts when its first bracket is lost.
var tornHeads = []string{"invoke name=", "function=", "parameter="}

// debris reads what is left of a call whose start is lost or mangled: a torn head, arguments with no name, or closers
// with no opener. It has to stand apart from the prose, and end its line.
func (s *Scanner) debris() (b block, ok bool) {
	b = block{start: s.pos, marked: true}
	before := s.src[max(s.lead, s.pos-window):s.pos]
	if s.pos < s.mentionEnd || s.place == midSentence && !gluedTo(before) {
		return b, false
	}
	if s.try(s.onlyResult) {
		b.end = s.pos
		b.add(parsedCall{err: errResult, loose: true})
		return b, true
	}
	c := parsedCall{err: errDamaged, loose: true}
	if !s.try(func() bool { return s.tornHead(&c.name) }) && !s.seesDebris(before) {
		return b, false
	}
	for b.end = s.pos; s.piece(); s.space() {
		b.end = s.pos
	}
	s.pos = b.end
	if strings.HasPrefix(s.src[b.start:], "</") {
		c.err = errEmpty
	}
	b.add(c)
	if ok = s.sees(s.atLineEnd); !ok && !s.waiting() {
		s.mentionEnd = b.end
	}
	return b, ok
}

// onlyResult reads a reply that is all one tool result. Small models play the tool's part, though a user may ask for one.
func (s *Scanner) onlyResult() bool {
	open, ok := s.tagIf(opens(toolResult))
	if !ok || s.spoke || !strings.Contains(open.name, "_") {
		return false
	}
	if user := normal(bothEnds(s.conv.user(), window)); callNouns.in(user) && strings.Contains(user, " result") {
		return false
	}
	s.skipPast(closes(open))
	s.space()
	return s.done() || s.eatAny(stopTokens...)
}

func (r *reader) tornHead(name *string) bool {
	if !r.eatAny(tornHeads...) {
		return false
	}
	r.run(`"'`)
	label := r.word(".-")
	if r.run(`"'`); label == "" || !r.eat(">") {
		return false
	}
	if r.conv.declares(label) {
		*name = label
	}
	if !r.sees(func() bool { r.space(); return r.has("<") || r.has("{") }) {
		r.skipPast(func(t tag) bool { return t.closing })
	}
	r.space()
	return true
}

// seesDebris reports whether a tag comes next that only a call has. Ordinary XML has <param> and </function> too.
func (r *reader) seesDebris(before string) bool {
	return r.seesTag(func(t tag) bool {
		switch {
		case t.closing || t.role == closer:
			dialect := t.role == opener || t.role == closer || t.role == argValue || t.name == "function" ||
				strings.HasSuffix(t.name, "invoke") || strings.HasSuffix(t.name, "parameter")
			return dialect && r.sees(r.endsMarkup) && !strings.Contains(before, "<"+t.name)
		case t.role == parameter:
			return t.value != "" ||
				strings.HasSuffix(t.name, "parameter") && r.conv.takes(t.label()) && !strings.Contains(before, "<")
		case t.role == separator:
			return t.name != "message" && r.sees(func() bool { r.space(); return r.has("{") })
		}
		return t.role == argKey || t.role == argValue
	})
}

func (r *reader) endsMarkup() bool { return r.atLineEnd() || r.has("<") }

// piece reads one tag of a call with its value, or one object of arguments.
func (r *reader) piece() bool {
	if r.has("{") {
		r.skipBody(r.pos)
		return true
	}
	t, ok := r.tagIf(func(t tag) bool { return t.role != unknown && t.role != toolResult })
	hasValue := !t.closing && !t.empty && (t.role == parameter || t.role == argKey || t.role == argValue)
	if ok && hasValue && !r.has(" ") { // a space starts a sentence about the tag
		r.skipPast(func(t tag) bool { return t.closing && t.role != unknown })
	}
	return ok || r.eatAny(stopTokens...)
}

// takes reports whether any tool has such a parameter.
func (conv *Conversation) takes(key string) bool {
	return slices.ContainsFunc(conv.Tools, func(tool llm.Tool) bool { return schema.Load(tool.Schema).Lists(key) })
}
