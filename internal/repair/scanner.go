package repair

import (
	"math"
	"strings"

	"tsugi/internal/llm"
)

// A Scanner reads one reply as it streams. Prose and reasoning flow through it. From the first block that may be a call
// it holds everything, since the rest of the reply can still take the call back.
type Scanner struct {
	// ClosesBlock is set for a reply that continues another's text. It reports whether the fence that ends the answer so
	// far closes a block of that text, where the Scanner would take it to open one.
	ClosesBlock func(answer string) bool

	reader
	text    strings.Builder // owns src; it only grows, so events are slices of it
	final   bool            // src is the whole reply
	retryAt int             // the length of src at which a reading that starved is worth another try

	starts [256]uint32 // of the words that may start a block: by first byte, a bit for each second byte, modulo 32
	place  place
	inside container

	spans []span // what each stretch of src is, from sent on
	sent  int

	answer         int    // where the answer starts, after any reasoning
	lead           int    // where the prose since the last block starts
	spoke          bool   // the answer has more than white space
	reasoned       bool   // reasoning has been opened, closed or mentioned, so a lone closer is only a mention
	quotesTokens   bool   // a stop token was mentioned, so none is taken for a leak
	shown          string // why an earlier payload was only shown, if one was
	showedEnvelope bool   // and one in an envelope
	mentionEnd     int    // where the last markup that turned out to be part of a sentence ends
	weighed        int    // payloads so far, shown ones included
	blocks         []block
	invented       int // where the model starts to make up a result; 0 if it does not
}

// A span says what the text up to end is. Framing is never sent.
type span struct {
	end int
	use use
}

type use uint8

const (
	asText use = iota
	asReasoning
	asFraming
)

// NewScanner returns a Scanner for one reply.
func NewScanner(conv Conversation) *Scanner {
	s := &Scanner{reader: reader{conv: conv}, place: lineStart}
	if len(conv.Tools) == 0 {
		return s
	}
	note := func(word string) {
		if len(word) == 1 {
			s.starts[word[0]] = math.MaxUint32
		} else {
			s.starts[word[0]] |= 1 << (word[1] % 32)
		}
	}
	for name := range conv.names {
		note(name)
	}
	for _, word := range blockStarts {
		note(word)
	}
	for _, word := range tornHeads {
		note(word)
	}
	return s
}

// scanned returns a Scanner that has read a whole text, and has not judged it.
func scanned(conv Conversation, text string) *Scanner {
	s := NewScanner(conv)
	s.src, s.final = text, true
	s.scan()
	return s
}

// mayStartWord rules out most words before the names of a hundred tools are gone through.
func (s *Scanner) mayStartWord(i int) bool {
	seconds := s.starts[s.src[i]]
	return seconds != 0 && (i+1 == len(s.src) || seconds&(1<<(s.src[i+1]%32)) != 0)
}

// Feed takes the next chunk of the reply, and appends the text and reasoning that can no longer change to dst.
func (s *Scanner) Feed(dst []llm.Event, chunk string) []llm.Event {
	s.text.Grow(len(chunk)) // which doubles, where append would add a quarter
	s.text.WriteString(chunk)
	s.src = s.text.String()
	if len(s.blocks) > 0 || len(s.src) < s.retryAt {
		return dst
	}
	s.scan()
	// A starved reading starts over. Waiting for it to grow by a share of its length keeps the total linear.
	const promptly = 48
	if held := len(s.src) - s.pos; held > promptly {
		s.retryAt = len(s.src) + held/4
	}
	return s.release(dst)
}

// Held returns how many bytes it has not let through.
func (s *Scanner) Held() int { return len(s.src) - s.sent }

// scan reads on until it runs out of text or, before the end of the reply, meets a block to hold.
func (s *Scanner) scan() {
	for s.pos < len(s.src) && (s.final || len(s.blocks) == 0) {
		start := s.pos
		s.starved = false
		if s.step(); s.waiting() {
			s.pos = start
			return
		}
	}
}

// waiting reports whether the current step has looked at text that has not come yet. It must then change nothing.
func (s *Scanner) waiting() bool { return s.starved && !s.final }

// mark says what the text read since the last mark is.
func (s *Scanner) mark(u use) {
	if n := len(s.spans); n > 0 && s.spans[n-1].use == u {
		s.spans[n-1].end = s.pos
		return
	}
	s.spans = append(s.spans, span{s.pos, u})
}

// release sends what lies before the first block, but not white space that may be all there is.
func (s *Scanner) release(dst []llm.Event) []llm.Event {
	end := s.pos
	if len(s.blocks) > 0 {
		end = s.blocks[0].start
	}
	if !s.spoke && s.inside.thought == nil {
		end = s.answer
	}
	dst = s.events(dst, s.sent, end)
	s.sent = max(s.sent, end)
	for len(s.spans) > 1 && s.spans[0].end <= s.sent {
		s.spans = s.spans[1:]
	}
	return dst
}

// events appends the unsent text and reasoning between two positions.
func (s *Scanner) events(dst []llm.Event, from, to int) []llm.Event {
	from = max(from, s.sent)
	for _, sp := range s.spans {
		end := min(sp.end, to)
		if end <= from {
			continue
		}
		switch sp.use {
		case asText:
			dst = append(dst, llm.Event{Kind: llm.EventText, Text: s.src[from:end]})
		case asReasoning:
			dst = append(dst, llm.Event{Kind: llm.EventReasoning, Text: s.src[from:end]})
		}
		from = end
	}
	return dst
}

// Flush ends a reply that has a structured call, in place of End. It returns what is held as plain text and reasoning.
func (s *Scanner) Flush() []llm.Event {
	s.final = true
	s.scan()
	return s.events(nil, 0, len(s.src))
}

// End ends the reply and judges it. cut says that it ended on a token limit.
func (s *Scanner) End(cut bool) Result {
	held := s.Flush()
	result := s.judge(cut)
	result.Held, result.Prose = held, held
	if len(s.blocks) > 0 {
		result.Source = s.src[s.blocks[0].start:s.blocks[len(s.blocks)-1].end]
	}
	if result.Verdict == Unsure && s.invented == 0 && s.blocks[0].lead.alone {
		// If the call is meant, what follows it was written without its result. In the history it would come first, and
		// teach the model to answer and then call.
		s.invented = s.blocks[len(s.blocks)-1].end
	}
	if len(result.Calls) > 0 {
		result.Prose = s.around()
	}
	return result
}

// around returns what is unsent outside the blocks, without the stretches that are only white space.
func (s *Scanner) around() []llm.Event {
	var prose []llm.Event
	from := 0
	keep := func(to int) {
		for _, e := range s.events(nil, from, to) {
			if strings.TrimSpace(e.Text) != "" {
				prose = append(prose, e)
			}
		}
	}
	for _, b := range s.blocks {
		keep(b.start)
		from = b.end
	}
	keep(s.proseEnd())
	return prose
}

// proseEnd returns where the model's own words end.
func (s *Scanner) proseEnd() int {
	if s.invented > 0 {
		return s.invented
	}
	if n := len(s.spans); n > 1 && s.spans[n-1].use == asFraming {
		return s.spans[n-2].end
	}
	return len(s.src)
}
