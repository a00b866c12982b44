package repair

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cursor reads text that may still grow. Every look past the end sets starved, so a reading that leaves it unset is
// the same whatever follows. That is what makes the verdict independent of where chunks split.
type cursor struct {
	src     string
	pos     int
	starved bool
}

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.done() {
		return 0
	}
	return c.src[c.pos]
}

// peekRune returns the next character, or 0 at the end.
func (c *cursor) peekRune() (r rune, size int) {
	if rest := c.src[c.pos:]; utf8.FullRuneInString(rest) {
		return utf8.DecodeRuneInString(rest)
	}
	c.starved = true
	return 0, 0
}

func (c *cursor) done() bool {
	if c.pos < len(c.src) {
		return false
	}
	c.starved = true
	return true
}

func (c *cursor) has(s string) bool {
	return (c.pos == len(c.src) || c.src[c.pos] == s[0]) && c.hasAll(s)
}

func (c *cursor) hasAll(s string) bool {
	rest := c.src[c.pos:]
	if len(rest) >= len(s) {
		return rest[:len(s)] == s
	}
	c.starved = c.starved || s[:len(rest)] == rest
	return false
}

func (c *cursor) hasAny(list ...string) bool { return slices.ContainsFunc(list, c.has) }

func (c *cursor) eat(s string) bool {
	if !c.has(s) {
		return false
	}
	c.pos += len(s)
	return true
}

// eatAny eats the first of the list that comes next.
func (c *cursor) eatAny(list ...string) bool {
	for _, s := range list {
		if (c.pos == len(c.src) || c.src[c.pos] == s[0]) && c.eat(s) {
			return true
		}
	}
	return false
}

// sees reports whether read would succeed here, and consumes nothing.
func (c *cursor) sees(read func() bool) bool {
	start := c.pos
	ok := read()
	c.pos = start
	return ok
}

// try consumes what read does only if it succeeds.
func (c *cursor) try(read func() bool) bool {
	start := c.pos
	if read() {
		return true
	}
	c.pos = start
	return false
}

// run eats any bytes of an ASCII set.
func (c *cursor) run(set string) string {
	start := c.pos
	for !c.done() && strings.IndexByte(set, c.src[c.pos]) >= 0 {
		c.pos++
	}
	return c.src[start:c.pos]
}

const (
	blanks     = " \t\r"
	whitespace = " \t\r\n"
	digits     = "0123456789"
)

func (c *cursor) space() string { return c.run(whitespace) }

// atLineEnd eats blanks and reports whether the line or the text ends there.
func (c *cursor) atLineEnd() bool {
	c.run(blanks)
	return c.done() || c.peek() == '\n'
}

// maxName bounds a word, and so how far a reading that fails has looked ahead.
const maxName = 160

// word eats letters, digits, underscores and any characters of extra.
func (c *cursor) word(extra string) string {
	start := c.pos
	for c.pos-start < maxName {
		if b := c.peek(); 'a' <= b|0x20 && b|0x20 <= 'z' {
			c.pos++
			continue
		}
		r, size := c.peekRune()
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && !strings.ContainsRune(extra, r) {
			break
		}
		c.pos += size
	}
	return c.src[start:c.pos]
}

// until eats text and the delimiter that ends it. With no delimiter left it eats everything, and fails.
func (c *cursor) until(delimiter string) (string, bool) {
	text, _, found := strings.Cut(c.src[c.pos:], delimiter)
	c.pos += len(text)
	if !found {
		c.starved = true
		return text, false
	}
	c.pos += len(delimiter)
	return text, true
}

// upTo moves to the next of a set of ASCII bytes or to the end, and reports whether that was a move. It never starves,
// since the text that it passes over is final.
func (c *cursor) upTo(set string) bool {
	i := strings.IndexAny(c.src[c.pos:], set)
	if i < 0 {
		i = len(c.src) - c.pos
	}
	c.pos += i
	return i > 0
}

// seek is upTo for a reading that needs the byte, and reports whether it is there.
func (c *cursor) seek(set string) bool {
	c.upTo(set)
	return !c.done()
}

// restOfLine returns, without consuming it, the rest of the line or a bounded start of it, less any last blanks.
func (c *cursor) restOfLine() string {
	const reach = 256
	text, _, found := strings.Cut(c.src[c.pos:min(len(c.src), c.pos+reach)], "\n")
	c.starved = c.starved || !found && len(text) < reach
	return strings.TrimRight(text, blanks)
}
