package repair

import (
	"slices"
	"strings"
)

// blockStarts are the words, other than a tool's name, with which a block may start.
var blockStarts = slices.Concat(textOpeners, textWrappers, namePrefixes, namespaces, []string{printCall, deepSeekType})

// mayStartBlock reports whether a tool's name or a marker starts here. It looks no further than they match, so that
// any other word flows at once.
func (r *reader) mayStartBlock() bool { return r.seesToolName() || r.hasAny(blockStarts...) }

const (
	printCall    = "print("   // Gemma wraps its calls in it
	deepSeekType = "function" // DeepSeek writes it before the name
)

// name reads a tool's name, with Kimi's :N if it has one.
func (r *reader) name() string {
	start := r.pos
	if r.eatAny(namespaces...); r.word(".-") != "" {
		r.try(func() bool { return r.eat(":") && r.run(digits) != "" })
	}
	return r.src[start:r.pos]
}

// named reads a call that starts with its name: call syntax, or a header and then a body.
func (r *reader) named(b *block, announced bool) bool {
	if r.expression(b, announced) {
		return true
	}
	h := header{announced: announced}
	if !r.header(&h) {
		return false
	}
	c := parsedCall{name: h.name, doubt: h.doubt, loose: h.doubt != ""}
	switch {
	case r.has("{") && (h.announced || r.sees(r.opensArguments)):
		c.arguments, c.err = r.argumentObject()
		if h.fence.length > 0 {
			r.try(func() bool { r.space(); return r.closeFence(h.fence) })
		}
	case r.seesTag(opens(argKey)), h.announced && r.seesTag(opens(parameter)):
		h.announced = true
		if c.arguments, c.err = r.parameters(h.name); c.err == nil && r.done() {
			c.doubt = "the call has no closing tag, so arguments may be missing"
		}
	case h.announced && r.seesTag(tag.ends):
		c.arguments = []byte("{}")
	case r.eat("<|content_invoke_tool_json|>"): // Inkling names the tool again in the object
		b.marked = true
		return r.objects(b, true)
	case h.separated || h.announced && r.done() && r.conv.declares(h.name):
		c.err = r.unexpected("the arguments as a JSON object")
	default:
		return false
	}
	b.marked = b.marked || h.announced
	b.add(c)
	return true
}

// A header is a name and whatever stands between it and the arguments.
type header struct {
	name      string
	announced bool // by a marker before it or within it
	separated bool // a marker has said that arguments come next
	fence     fence
	doubt     string
}

func (r *reader) header(h *header) bool {
	start := r.pos
	h.announced = h.announced || r.hasAny(harmonyOpeners...) || r.has("to=functions.")
	r.eatAny(namePrefixes...)
	prefix := r.src[start:r.pos]
	written := r.name()
	gap := r.pos
	if written == "" {
		return false
	}
	const mostParts = 8
	for parts := 0; parts < mostParts && r.headerPart(h); {
		parts++
	}
	if !h.announced && !r.has("{") && !r.has("<") {
		return false
	}
	h.name = r.conv.resolveAs(written, h.announced)
	if !r.conv.declares(h.name) {
		r.unglue(h, strings.HasSuffix(prefix, "to="))
	}
	if h.announced || prefix != "" {
		return true
	}
	if r.src[gap:r.pos] == " " && h.name == written {
		h.doubt = "a name and then an object may be a command line"
	}
	return r.conv.declares(h.name) || gap == r.pos || strings.ContainsAny(written, "_.") // else it is a word of prose
}

func (r *reader) headerPart(h *header) bool {
	r.space()
	switch {
	case r.eat("[CALL_ID]"):
		r.word("")
		fallthrough
	case r.eatAny("Action Input:", "**Action Input:**"), r.eatTag(opens(separator)):
		h.announced, h.separated = true, true
	case r.eat("<|channel|>"), r.eatAny(headerWords...):
	default:
		return h.fence.length == 0 && r.try(func() bool { return r.openFence(&h.fence) && h.fence.kind == plainFence })
	}
	return true
}

// unglue recovers a name from what is left when a server strips the special tokens on either side of it.
func (r *reader) unglue(h *header, harmony bool) {
	const mistralID = 9
	cut := max(0, len(h.name)-mistralID)
	bare := r.conv.resolve(strings.TrimSuffix(h.name, "json"))
	switch {
	case harmony && r.conv.declares(bare):
		h.name = bare
	case h.fence.length > 0 && r.conv.declares(strings.TrimPrefix(h.name, deepSeekType)):
		h.name = strings.TrimPrefix(h.name, deepSeekType)
	case r.conv.declares(h.name[:cut]) && strings.ContainsAny(h.name[cut:], digits) &&
		!strings.ContainsAny(h.name[cut:], "_.-"):
		h.name, h.doubt = h.name[:cut], "the name runs into what may be a call's id"
	}
}

func (r *reader) opensArguments() bool {
	r.eat("{")
	r.space()
	return r.done() || r.has("}") || r.has(`"`) || r.key() != ""
}

func (r *reader) argumentObject() ([]byte, error) {
	start := r.pos
	arguments, err := r.literal()
	if err != nil {
		r.skipBody(start)
	}
	return arguments, err
}
