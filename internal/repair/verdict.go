package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tsugi/internal/llm"
)

// maxCalls is more than any model means: past it, the model is repeating itself.
const maxCalls = 256

var (
	errSpill    = errors.New("text follows the call's closing bracket (a quote inside a string must be escaped)")
	errCut      = errors.New("the reply was cut off by its token limit or a filter, so its calls may be incomplete")
	errEncoding = errors.New("the call is not valid UTF-8")
	errMany     = fmt.Errorf("the reply has more than %d calls", maxCalls)
)

// judge decides intent before validity: a malformed example is text, and only a call that is meant can be broken.
func (s *Scanner) judge(cut bool) Result {
	if len(s.blocks) == 0 {
		return Result{Verdict: Text, Shown: s.shown != "", Reason: cmp.Or(s.shown, "the reply holds no call")}
	}
	e := s.readReply()
	var doubts evidence // that the readers have, which are no sign that a call is only shown
	calls, err := s.assemble(&doubts)
	onlyMarkup := e.alone && s.tail() == "" && s.blocks[0].enveloped() && e.stance == made // which answers nothing
	if e.stance < shown {
		s.conv.weighUser(s.blocks, calls, &e)
		s.conv.weighCopies(calls, &e)
	}
	if cut && s.invented == 0 { // a result of its own making shows that the model had finished its calls
		err = cmp.Or(err, errCut)
	}
	if isSpill(s.tail()) {
		err = cmp.Or(err, errSpill)
	}
	broken := err != nil && (onlyMarkup && !toolNouns.in(normal(bothEnds(s.conv.user(), window))) || s.meant(e, cut))
	e.raise(doubts.stance, doubts.reason)
	switch {
	case e.stance == shown, err != nil && !broken:
		return Result{Verdict: Text, Shown: true, Reason: cmp.Or(e.reason, "the payload is faulty, and is not plainly a call")}
	case broken:
		return Result{Verdict: Broken, BrokenCalls: toCorrect(s.brokenCalls(), err), Reason: err.Error()}
	case e.stance == made, e.stance == open && s.conv.Forced:
		return Result{Verdict: Calls, Calls: calls, Reason: "the reply makes a call as text"}
	}
	return Result{Verdict: Unsure, Calls: calls, Doubted: e.stance == doubted, Reason: e.reason}
}

// readReply joins the evidence of all blocks and of what follows them.
func (s *Scanner) readReply() evidence {
	e := evidence{acts: true, alone: true}
	for _, b := range s.blocks {
		e.raise(b.lead.stance, b.lead.reason)
		e.acts, e.alone = e.acts && b.lead.acts, e.alone && b.lead.alone
		e.presents = e.presents || b.lead.presents
	}
	if s.lead > s.blocks[len(s.blocks)-1].end {
		e.raise(doubted, "a later payload in the reply was only shown")
	}
	if s.inventsResult() {
		s.invented = s.blocks[len(s.blocks)-1].end
	}
	readTail(s.tail(), &e)
	if s.invented > 0 {
		if cue := findCue(normal(bothEnds(s.src[s.invented:], window)), disclaimers); cue != "" {
			e.raise(doubted, "after an invented result, the reply says "+cue)
		}
	}
	return e
}

// tail returns the model's words after its last block.
func (s *Scanner) tail() string {
	end := s.blocks[len(s.blocks)-1].end
	return strings.TrimSpace(s.src[end:max(end, s.proseEnd())])
}

// meant reports whether a faulty payload was meant as a call. The model cannot be asked to confirm it, and an
// answer that is taken for a broken call is lost, so any doubt makes it text.
func (s *Scanner) meant(e evidence, cut bool) bool {
	if e.stance >= doubted {
		return false
	}
	ends := s.tail() == "" || isSpill(s.tail())
	return slices.ContainsFunc(s.blocks, func(b block) bool {
		firm := slices.ContainsFunc(b.calls, func(c parsedCall) bool { return !c.loose && s.conv.declares(c.name) })
		switch {
		case b.source && !b.marked:
			return b.lead.acts && firm
		case b.lead.acts:
			return b.marked || firm || ends
		case b.lead.alone:
			return ends || b.unreadable() || e.stance == made && (b.marked || firm)
		}
		return b.enveloped() && ends && (cut || !endsInProse(s.src[b.start:b.end]))
	})
}

// endsInProse reports whether a body that never closes has swallowed a paragraph of the answer.
func endsInProse(body string) bool {
	body = strings.TrimSpace(body)
	i := strings.LastIndex(body, "\n\n")
	return i >= 0 && !strings.ContainsAny(body[i:], "{}<>") && (strings.HasSuffix(body, ".") || strings.HasSuffix(body, "。"))
}

// assemble checks every call. It returns the sound calls and the first fault, and raises any doubt in e.
func (s *Scanner) assemble(e *evidence) (calls []llm.Call, fault error) {
	if s.weighed > maxCalls {
		return nil, errMany
	}
	count := 0
	for _, b := range s.blocks {
		if !utf8.ValidString(s.src[b.start:b.end]) {
			fault = cmp.Or(fault, errEncoding)
		}
		if b.dangling {
			e.raise(doubted, "the reply ends with an empty envelope")
		}
		for _, c := range b.calls {
			if count++; count > maxCalls {
				return nil, errMany
			}
			call, err := s.conv.check(&c)
			if err != nil {
				fault = cmp.Or(fault, err)
				continue
			}
			if slices.ContainsFunc(calls, func(other llm.Call) bool { return sameBytes(other, call) }) {
				c.doubt = "the same call is written twice"
			}
			if c.doubt != "" {
				e.raise(doubted, c.doubt)
			}
			calls = append(calls, call)
		}
	}
	return calls, fault
}
