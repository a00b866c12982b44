// Package rawjson reads JSON without copying it. One pass checks the syntax and notes where each value lies, so that
// a prompt's long strings stay slices of the body from decode to encode, and members keep their order. It is a
// scanner of our own because that pass is most of what a large request costs.
//
// The server reuses a body's buffer once its request has ended, so whatever outlives the request copies what it keeps.
package rawjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 256

var errTooDeep = fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)

// manyNodes is more than any usual document has.
const manyNodes = 1 << 18

// A node is one value or member name. A container's children follow it directly.
type node struct {
	start, end uint32 // offsets in the source
	next       uint32 // the index of the first node after this one's children
}

// A Parser reuses its memory from one Parse to the next, which ends the life of the values that it gave before.
type Parser struct {
	src   []byte
	nodes []node
	err   error
	outer int // levels that do not count towards MaxDepth

	escapedNames bool // some member's name has an escape, so it can equal a name that is spelt otherwise

	kept  int              // bytes at the start of src that were there before Continue
	notes map[uint32][]any // what Once has kept, by node
}

// Parse checks that src is one JSON value. The result refers to src, which must not change.
// Bytes that are not UTF-8 and unpaired surrogates are let through: agents cut text in the middle of a character.
func Parse(src []byte) (Value, error) { return new(Parser).Parse(src) }

// ParseWrapped is Parse for a source that has put some levels of its own around values that Parse has accepted.
func ParseWrapped(src []byte, levels int) (Value, error) {
	return (&Parser{outer: levels}).Parse(src)
}

// Parse is like the function of that name.
func (p *Parser) Parse(src []byte) (Value, error) {
	*p = Parser{src: src, nodes: slices.Grow(p.nodes[:0], 32+len(src)/80), outer: p.outer}
	return p.parse()
}

func (p *Parser) parse() (Value, error) {
	p.nodes, p.err = p.nodes[:0], nil
	end, ok := p.value(p.space(0), -p.outer)
	if ok {
		if end = p.space(end); end == len(p.src) {
			return Value{p, 0}, nil
		}
	}
	p.nodes = p.nodes[:0] // nothing of it can be continued
	switch {
	case p.err != nil:
		return Value{}, p.err
	case end < len(p.src):
		return Value{}, fmt.Errorf("invalid JSON: unexpected %q at byte %d", p.src[end:end+1], end)
	}
	return Value{}, fmt.Errorf("invalid JSON: it ends early, at byte %d", len(p.src))
}

// value and the scanners below it return the offset after what they read, or that of the fault and false.
func (p *Parser) value(start, depth int) (end int, ok bool) {
	if start < p.kept {
		if end, ok = p.skipKept(); ok {
			return end, true
		}
	}
	at := len(p.nodes)
	if at >= cap(p.nodes)-1 && at > manyNodes {
		p.makeRoom(p.src[start:])
	}
	p.nodes = append(p.nodes, node{})
	switch first := p.peek(start); first {
	case '"':
		end, ok = scanString(p.src, start+1)
	case '{', '[':
		if depth == MaxDepth {
			p.err = errTooDeep
			return start, false
		}
		end, ok = p.container(start+1, first+2, depth+1) // in ASCII, each closer is two past its opener
	case 't':
		end, ok = p.word(start, "true")
	case 'f':
		end, ok = p.word(start, "false")
	case 'n':
		end, ok = p.word(start, "null")
	default:
		end, ok = p.number(start)
	}
	p.nodes[at] = node{uint32(start), uint32(end), uint32(len(p.nodes))}
	return end, ok
}

// makeRoom grows the nodes once for all. Step by step, a body of tiny values would leave five times its nodes behind
// as garbage.
func (p *Parser) makeRoom(rest []byte) {
	most := 3
	for _, before := range []byte(",:[{") {
		most += bytes.Count(rest, []byte{before})
	}
	p.nodes = append(make([]node, 0, len(p.nodes)+min(most, len(rest)/2+MaxDepth+3)), p.nodes...)
}

func (p *Parser) container(i int, closer byte, depth int) (int, bool) {
	if i = p.space(i); p.peek(i) == closer {
		return i + 1, true
	}
	for ok := false; ; i = p.space(i + 1) {
		if closer == '}' {
			if i, ok = p.name(i); !ok {
				return i, false
			}
			if i = p.space(i); p.peek(i) != ':' {
				return i, false
			}
			i = p.space(i + 1)
		}
		if i, ok = p.value(i, depth); !ok {
			return i, false
		}
		if i = p.space(i); p.peek(i) == closer {
			return i + 1, true
		}
		if p.peek(i) != ',' {
			return i, false
		}
	}
}

func (p *Parser) name(start int) (int, bool) {
	if p.peek(start) != '"' {
		return start, false
	}
	end := skipPlain(p.src, start+1)
	if p.peek(end) != '"' {
		p.escapedNames = true
		return p.value(start, 0)
	}
	p.nodes = append(p.nodes, node{uint32(start), uint32(end + 1), uint32(len(p.nodes) + 1)})
	return end + 1, true
}

func (p *Parser) peek(i int) byte {
	if i < len(p.src) {
		return p.src[i]
	}
	return 0
}

func (p *Parser) space(i int) int {
	for c := p.peek(i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = p.peek(i) {
		i++
	}
	return i
}

func (p *Parser) word(i int, word string) (int, bool) {
	for j := range len(word) {
		if p.peek(i+j) != word[j] {
			return i + j, false
		}
	}
	return i + len(word), true
}

func (p *Parser) number(i int) (int, bool) {
	if p.peek(i) == '-' {
		i++
	}
	ok := true
	if p.peek(i) == '0' {
		i++
	} else {
		i, ok = p.digits(i)
	}
	if ok && p.peek(i) == '.' {
		i, ok = p.digits(i + 1)
	}
	if ok && p.peek(i)|0x20 == 'e' {
		if i++; p.peek(i) == '+' || p.peek(i) == '-' {
			i++
		}
		i, ok = p.digits(i)
	}
	return i, ok
}

func (p *Parser) digits(start int) (int, bool) {
	i := start
	for p.peek(i)-'0' <= 9 {
		i++
	}
	return i, i > start
}

var shortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

// scanString starts after the opening quote. Nearly all of a prompt passes through here.
func scanString(src []byte, i int) (int, bool) {
	for {
		i = skipPlain(src, i)
		switch rest := src[i:]; {
		case len(rest) > 0 && rest[0] == '"':
			return i + 1, true
		case len(rest) < 2 || rest[0] != '\\':
			return i, false
		case shortEscape[rest[1]]:
			i += 2
		case len(rest) >= 6 && rest[1] == 'u' && isHex(rest[2]) && isHex(rest[3]) && isHex(rest[4]) && isHex(rest[5]):
			i += 6
		default:
			return i + 1, false
		}
	}
}

func isHex(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' <= 5 }

// skipPlain finds the next quote, backslash or control character, looking at eight bytes at a time.
func skipPlain(src []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(src); i += 8 {
		word := binary.LittleEndian.Uint64(src[i : i+8])
		// Flipping bit 1 moves the quote to just above the control characters, so one subtraction finds them all.
		if found := ((word ^ ones*2 - ones*0x21) | (word ^ ones*'\\' - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(src) && src[i] >= ' ' && src[i] != '"' && src[i] != '\\' {
		i++
	}
	return i
}
