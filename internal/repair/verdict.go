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
	calls, err := s.assemble(&r)
	if r.stance < shown {
		s.scene.weigh(calls, &r)
	}
	if cut && s.invented == 0 {
		err = cmp.Or(err, errCut)
	}
	if isSpill(s.tail()) {
		err = cmp.Or(err, errSpill)
	}
	switch {
	case r.stance == shown, err != nil && !s.meant(r):
		return Result{Verdict: Text, Reason: r.reason}
	case err != nil:
		return Result{Verdict: Broken, Named: s.named(), Reason: err.Error()}
	case r.stance == acting, r.stance == open && s.scene.Forced:
		return Result{Verdict: Calls, Calls: calls, Reason: "the reply makes a call as text"}
	}
	return Result{Verdict: Unsure, Calls: calls, Reason: r.reason}
}

// readReply joins the readings of all blocks and of what follows them.
func (s *Scanner) readReply() reading {
	r := reading{acts: true, bare: true}
	for _, b := range s.blocks {
		r.raise(b.lead.stance, b.lead.reason)
		r.acts, r.bare = r.acts && b.lead.acts, r.bare && b.lead.bare
		if b.dangling {
			r.raise(doubted, "the reply ends with an empty envelope")
		}
	}
	if s.shown != "" {
		r.raise(doubted, "another payload in the reply was only shown")
	}
	readTail(s.tail(), &r)
	if s.invented > 0 {
		p := phrases()
		if cue := p.disclaimers.find(p.words(bothEnds(s.src[s.invented:], window))); cue != "" {
			r.raise(doubted, "after an invented result, the reply says "+cue)
		}
	}
	return r
}

func (s *Scanner) named() (names []string) {
	for _, b := range s.blocks {
		for _, a := range b.attempts {
			names = append(names, a.name)
		}
	}
	return names
}

// tail returns the model's words after its last block.
func (s *Scanner) tail() string {
	end := s.blocks[len(s.blocks)-1].end
	return strings.TrimSpace(s.src[end:max(end, s.proseEnd())])
}

// meant reports whether a faulty payload was an attempt at a call, since the model cannot be asked to confirm it.
func (s *Scanner) meant(r reading) bool {
	return slices.ContainsFunc(s.blocks, func(b block) bool {
		firm := slices.ContainsFunc(b.attempts, func(a attempt) bool { return !a.loose && s.scene.declares(a.name) })
		last := s.tail() == "" || b.unreadable()
		switch {
		case b.source && !b.marked:
			return b.lead.acts && firm
		case b.lead.acts:
			return true
		case b.lead.bare:
			return b.marked || firm || last && r.stance == acting
		}
		return (b.marked || firm && r.stance == open) && (last || r.stance == open)
	})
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
		for _, a := range b.attempts {
			if count++; count > maxCalls {
				return nil, errMany
			}
			call, err := s.scene.check(&a)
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

// signature reports whether the block describes tools.
func (b *block) signature() bool {
	return !b.marked && slices.ContainsFunc(b.attempts, func(a attempt) bool { return errors.Is(a.err, errSignature) })
}
