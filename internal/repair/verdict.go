package repair

import (
	"bytes"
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
	errCut      = errors.New("the reply reached its token limit, so its calls may be incomplete")
	errEncoding = errors.New("the call is not valid UTF-8")
	errMany     = fmt.Errorf("the reply has more than %d calls", maxCalls)
)

// judge decides intent before validity: a malformed example is text, and only a call that is meant can be broken.
func (s *Scanner) judge(cut bool) Result {
	if len(s.blocks) == 0 {
		return Result{Verdict: Text, Reason: cmp.Or(s.shown, "the reply holds no call")}
	}
	r := s.readReply()
	var doubts reading // that the readers have, which are no sign that a call is only shown
	calls, err := s.assemble(&doubts)
	onlyMarkup := r.alone && s.tail() == "" && s.blocks[0].enveloped() && r.stance == made // which answers nothing
	if r.stance < shown {
		s.conv.weighRequest(s.blocks, calls, &r)
		s.conv.weighCopies(calls, &r)
	}
	if cut && s.invented == 0 {
		err = cmp.Or(err, errCut)
	}
	if isSpill(s.tail()) {
		err = cmp.Or(err, errSpill)
	}
	broken := err != nil && (onlyMarkup && !toolNouns.in(normal(bothEnds(s.conv.user(), window))) || s.meant(r, cut))
	r.raise(doubts.stance, doubts.reason)
	switch {
	case r.stance == shown, err != nil && !broken:
		return Result{Verdict: Text, Reason: cmp.Or(r.reason, "the payload is faulty, and is not plainly a call")}
	case broken:
		return Result{Verdict: Broken, BrokenCalls: toCorrect(s.faulty(), err), Reason: err.Error()}
	case r.stance == made, r.stance == open && s.conv.Forced:
		return Result{Verdict: Calls, Calls: calls, Reason: "the reply makes a call as text"}
	}
	return Result{Verdict: Unsure, Calls: calls, Doubted: r.stance == doubted, Reason: r.reason}
}

// readReply joins the readings of all blocks and of what follows them.
func (s *Scanner) readReply() reading {
	r := reading{acts: true, alone: true}
	for _, b := range s.blocks {
		r.raise(b.lead.stance, b.lead.reason)
		r.acts, r.alone = r.acts && b.lead.acts, r.alone && b.lead.alone
		r.presents = r.presents || b.lead.presents
	}
	if s.lead > s.blocks[len(s.blocks)-1].end {
		r.raise(doubted, "a later payload in the reply was only shown")
	}
	if s.inventsResult() {
		s.invented = s.blocks[len(s.blocks)-1].end
	}
	readTail(s.tail(), &r)
	if s.invented > 0 {
		if cue := disclaimers.find(normal(bothEnds(s.src[s.invented:], window))); cue != "" {
			r.raise(doubted, "after an invented result, the reply says "+cue)
		}
	}
	return r
}

// tail returns the model's words after its last block.
func (s *Scanner) tail() string {
	end := s.blocks[len(s.blocks)-1].end
	return strings.TrimSpace(s.src[end:max(end, s.proseEnd())])
}

// meant reports whether a faulty payload was an attempt at a call. The model cannot be asked to confirm it, and an
// answer that is taken for a broken call is lost, so any doubt makes it text.
func (s *Scanner) meant(r reading, cut bool) bool {
	if r.stance >= doubted {
		return false
	}
	ends := s.tail() == "" || isSpill(s.tail())
	return slices.ContainsFunc(s.blocks, func(b block) bool {
		firm := slices.ContainsFunc(b.attempts, func(a attempt) bool { return !a.loose && s.conv.declares(a.name) })
		switch {
		case b.source && !b.marked:
			return b.lead.acts && firm
		case b.lead.acts:
			return b.marked || firm || ends
		case b.lead.alone:
			return ends || b.unreadable() || r.stance == made && (b.marked || firm)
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

// assemble checks every attempt. It returns the sound calls and the first fault, and raises any doubt in r.
func (s *Scanner) assemble(r *reading) (calls []llm.Call, fault error) {
	if s.weighed > maxCalls {
		return nil, errMany
	}
	count := 0
	for _, b := range s.blocks {
		if !utf8.ValidString(s.src[b.start:b.end]) {
			fault = cmp.Or(fault, errEncoding)
		}
		if b.dangling {
			r.raise(doubted, "the reply ends with an empty envelope")
		}
		for _, a := range b.attempts {
			if count++; count > maxCalls {
				return nil, errMany
			}
			call, err := s.conv.check(&a)
			if err != nil {
				fault = cmp.Or(fault, err)
				continue
			}
			repeats := func(c llm.Call) bool { return c.Name == call.Name && bytes.Equal(c.Arguments, call.Arguments) }
			if slices.ContainsFunc(calls, repeats) {
				a.doubt = "the same call is written twice"
			}
			if a.doubt != "" {
				r.raise(doubted, a.doubt)
			}
			calls = append(calls, call)
		}
	}
	return calls, fault
}

// unreadable reports whether the block has a body that did not parse, so that its end is not known for sure.
func (b *block) unreadable() bool {
	return slices.ContainsFunc(b.attempts, func(a attempt) bool { return a.err != nil && !a.loose })
}

// enveloped reports whether the block is in a model's own envelope, and that is not itself set in a code fence.
func (b *block) enveloped() bool { return b.marked && !b.fenced }

// signature reports whether the block describes tools.
func (b *block) signature() bool {
	return !b.marked && slices.ContainsFunc(b.attempts, func(a attempt) bool { return errors.Is(a.err, errSignature) })
}
