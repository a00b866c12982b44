package repair

import (
	"errors"
	"slices"
	"strings"
)

// A reader reads the blocks of a reply.
type reader struct {
	cursor
	conv Conversation
}

// A parsedCall is one call as it was written.
type parsedCall struct {
	name      string
	arguments []byte // JSON
	err       error  // why it cannot be read
	doubt     string // why, though it reads, it may not be what was meant
	loose     bool   // it has a shape that ordinary code or data has too, so a fault in it proves little
	nameOnly  bool   // it is an object with a name and no arguments, which only an envelope makes a call
}

// A block is a run of markers and calls with only white space between them.
type block struct {
	start, end int
	calls      []parsedCall
	marked     bool  // an envelope says that these are calls
	fenced     bool  // a code fence opens before any envelope does
	source     bool  // they stand in a fence of source code
	fence      fence // still open at the end
	dangling   bool  // it ends with an opener

	lead evidence // of the prose before it
}

var errEmpty = errors.New("its envelope holds no call that can be read")

// add keeps no more calls than it takes to know that there are too many.
func (b *block) add(c parsedCall) {
	if len(b.calls) <= maxCalls {
		b.calls = append(b.calls, c)
	}
}

// unreadable reports whether the block has a body that did not parse, so that its end is not known for sure.
func (b *block) unreadable() bool {
	return slices.ContainsFunc(b.calls, func(c parsedCall) bool { return c.err != nil && !c.loose })
}

// enveloped reports whether the block is in a model's own envelope, and that is not itself set in a code fence.
func (b *block) enveloped() bool { return b.marked && !b.fenced }

// signature reports whether the block describes tools.
func (b *block) signature() bool {
	return !b.marked && slices.ContainsFunc(b.calls, func(c parsedCall) bool { return errors.Is(c.err, errSignature) })
}

// block reads as far as markers and calls go. What it returns may hold no call, or no declared name.
func (r *reader) block() block {
	b := block{start: r.pos}
	complete := b      // b as it was after the last call or closer: openers with nothing after them are not part of it
	announced := false // an opener has come since then
	for {
		read := r.pos
		if r.space(); len(b.calls) > 0 && r.eatAny(",", ";") {
			read = r.pos
			complete.end = read
			r.space()
		}
		if len(b.calls) > 0 && r.seesResult() {
			r.pos = complete.end
			return complete
		}
		role := r.marker(&b, announced)
		switch {
		case role == opener:
			b.marked, announced = true, true
		case role == wrapper:
			if len(b.calls) > 0 && !announced && r.src[r.pos-1] == '>' {
				complete, complete.end = b, r.pos // some models close a call with the tag that opens it
			}
		case role == closer && len(b.calls) == 0 && announced:
			b.add(parsedCall{err: errEmpty})
			fallthrough
		case role == closer, r.calls(&b, announced):
			announced = false
			complete, complete.end = b, r.pos
		default:
			return r.finish(b, complete, announced, read)
		}
	}
}

// finish ends a block at something that belongs to no call. read is where the last marker or call ended.
func (r *reader) finish(b, complete block, announced bool, read int) block {
	alone := r.done() || strings.Contains(r.src[read:r.pos], "\n")
	switch {
	case len(b.calls) == 0:
		if b.end = read; announced && (alone || r.closedOnThisLine()) {
			b.add(parsedCall{err: errEmpty})
		}
	case r.done():
		b.end, b.dangling = r.pos, announced
	default:
		b = complete
	}
	r.pos = b.end
	return b
}

// closedOnThisLine reports whether an envelope that opens a line also ends it.
func (r *reader) closedOnThisLine() bool {
	text := r.restOfLine()
	i := strings.LastIndex(text, "</")
	last := reader{cursor{src: text, pos: max(i, 0)}, r.conv}
	return i > 0 && last.eatTag(tag.ends) && last.done()
}

// marker reads one marker, and says whether it opens, closes or merely wraps.
func (r *reader) marker(b *block, announced bool) role {
	if r.eatAny(stopTokens...) {
		if len(b.calls) > 0 && !announced {
			return closer
		}
		return wrapper
	}
	if r.eatAny(textWrappers...) {
		return wrapper
	}
	if r.eatAny(textOpeners...) || r.try(func() bool { return r.eat(deepSeekType) && r.eatTag(opens(separator)) }) {
		return opener
	}
	if b.fence.length > 0 && r.closeFence(b.fence) {
		b.fence = fence{}
		return closer
	}
	var f fence
	if b.fence.length == 0 && r.try(func() bool { return r.openFence(&f) && f.kind != inertFence }) {
		b.fence, b.source = f, b.source || f.kind == sourceFence
		if f.kind == markedFence {
			return opener
		}
		b.fenced = b.fenced || !b.marked
		return wrapper
	}
	t, ok := r.tagIf(func(t tag) bool {
		bare := t.label() == "" && !r.conv.declares(t.name)
		misclosed := t.closing && t.role == toolResult && len(b.calls) > 0
		return t.ends() || misclosed || bare && (t.role == opener || t.role == wrapper || t.role == element || t.improvised())
	})
	switch {
	case !ok:
		return unknown
	case t.ends(), t.closing:
		b.marked = b.marked || len(b.calls) > 0 && (t.role == opener || t.role == closer)
		return closer
	case t.role == opener:
		return opener
	}
	return wrapper
}

// improvised reports whether the tag is an envelope that a model has made up, such as <tool_request>.
func (t tag) improvised() bool {
	if t.role != unknown {
		return false
	}
	words := normal(strings.ReplaceAll(t.name, "_", " "))
	return envelopeNames.in(words) && !exhibits.in(words) && !hedges.in(words)
}

// seesResult reports whether a tool's result or another speaker's turn starts here.
func (r *reader) seesResult() bool {
	return r.hasAny(turnHeaders...) || r.seesTag(opens(toolResult))
}

// calls reads a call or a list of calls, choosing the shape by how it starts.
func (r *reader) calls(b *block, announced bool) bool {
	return r.try(func() bool {
		switch r.peek() {
		case '{':
			return r.objects(b, announced)
		case '[':
			return r.expressions(b, announced) || r.objects(b, announced)
		case '<', ']':
			return r.element(b)
		}
		return r.named(b, announced)
	})
}

// ours reports whether the block is about this request's tools at all.
func (r *reader) ours(b *block) bool { return len(b.calls) > 0 && b.marked || r.namesTool(b) }

func (r *reader) namesTool(b *block) bool {
	return slices.ContainsFunc(b.calls, func(c parsedCall) bool {
		return r.conv.declares(c.name) && (b.marked || !c.nameOnly)
	})
}

// skipBody moves past a body that began at start and failed to read. Its quotes cannot be trusted, so it ends where
// its brackets balance.
func (r *reader) skipBody(start int) {
	failed, depth := r.pos, 0
	for r.pos = start; (depth > 0 || r.pos <= failed) && r.seek("{[()]}"); r.pos++ {
		if strings.IndexByte("{[(", r.peek()) >= 0 {
			depth++
		} else {
			depth--
		}
	}
}

// A fence is an open code fence.
type fence struct {
	char   string
	length int
	kind   fenceKind
}

func (r *reader) openFence(f *fence) bool {
	if !r.has("```") && !r.has("~~~") {
		return false
	}
	char := r.src[r.pos : r.pos+1]
	length := len(r.run(char))
	r.run(" ")
	start := r.pos
	label := r.word("+#-.")
	if r.has("(") {
		r.pos, label = start, "" // a call on the fence's own line
	}
	*f = fence{char, length, fences[strings.ToLower(label)]}
	return true
}

func (r *reader) closeFence(f fence) bool {
	return r.try(func() bool { return len(r.run(f.char)) >= f.length && r.word("") == "" })
}
