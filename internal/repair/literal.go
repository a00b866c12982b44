package repair

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"tsugi/internal/rawjson"
)

var (
	errUnfinished = errors.New("it is cut off before its end")
	errSignature  = errors.New("it has the name of a type where a value belongs")
	errTooDeep    = fmt.Errorf("it is nested more than %d levels deep", maxDepth)
)

const maxDepth = 128

// A literal reads one value of JSON, Python or Gemma and writes it out as JSON. It takes every spelling that has one
// meaning, and guesses at nothing: no variable, comment, unknown escape or missing bracket.
type literal struct {
	*cursor
	out   []byte
	depth int
}

func (c *cursor) literal() ([]byte, error) {
	l := literal{cursor: c}
	err := l.value()
	return l.out, err
}

// wholeLiteral reads text that is one value and nothing else.
func wholeLiteral(text string) ([]byte, error) {
	c := cursor{src: text}
	out, err := c.literal()
	if c.space(); err == nil && !c.done() {
		err = c.unexpected("the end of the value")
	}
	return out, err
}

func (c *cursor) unexpected(wanted string) error {
	if c.done() {
		return errUnfinished
	}
	before := strings.ToValidUTF8(c.src[max(0, c.pos-24):c.pos], "")
	return fmt.Errorf("after `%s` it needs %s", before, wanted)
}

var constants = map[string]string{
	"true": "true", "True": "true", "false": "false", "False": "false", "null": "null", "None": "null",
}

func (l *literal) value() error {
	l.space()
	switch b := l.peek(); {
	case l.eat("{"):
		return l.members("}", ":")
	case l.eat("["):
		return l.sequence("[]", "]", l.value)
	case l.eat("("):
		return l.tuple()
	case b == '-' || '0' <= b && b <= '9':
		return l.number()
	}
	if text, found, err := l.quoted(); found {
		l.write(text)
		return err
	}
	start := l.pos
	word := l.word("")
	if constant, ok := constants[word]; ok {
		l.out = append(l.out, constant...)
		return nil
	}
	if l.pos = start; typeNames[word] {
		return errSignature
	}
	return l.unexpected("a literal value, not a variable or a placeholder")
}

// sequence reads items with commas between them up to end, and writes them between a pair of brackets.
func (l *literal) sequence(brackets, end string, item func() error) error {
	if l.depth++; l.depth > maxDepth {
		return errTooDeep
	}
	l.out = append(l.out, brackets[0])
	for first := true; ; first = false {
		if l.space(); l.eat(end) {
			break
		}
		if !first {
			l.out = append(l.out, ',')
		}
		if err := item(); err != nil {
			return err
		}
		if l.space(); !l.eat(",") && !l.has(end) {
			return l.unexpected("a comma or " + end + " (a quote inside a string must be escaped)")
		}
	}
	l.out = append(l.out, brackets[1])
	l.depth--
	return nil
}

// members reads pairs up to end. Any byte of signs may stand between a key and its value.
func (l *literal) members(end, signs string) error {
	return l.sequence("{}", end, func() error {
		key, found, err := l.quoted()
		if err != nil {
			return err
		}
		if !found {
			key = l.word("-$")
		}
		if l.space(); !found && key == "" || strings.IndexByte(signs, l.peek()) < 0 {
			return l.unexpected("a named argument")
		}
		l.pos++
		l.write(key)
		l.out = append(l.out, ':')
		return l.value()
	})
}

// tuple reads a Python tuple as an array. One value in parentheses, with no comma, is an expression.
func (l *literal) tuple() error {
	items := 0
	return l.sequence("[]", ")", func() error {
		if err := l.value(); err != nil {
			return err
		}
		items++
		if l.space(); items == 1 && !l.has(",") {
			return l.unexpected("a literal value, not an expression")
		}
		return nil
	})
}

func (l *literal) number() error {
	text := l.run(digits + "+-.eE")
	if _, err := rawjson.Parse([]byte(text)); err != nil {
		return l.unexpected("a number as JSON writes it")
	}
	l.out = append(l.out, text...)
	return nil
}

func (l *literal) write(text string) { l.out = appendString(l.out, text) }

func appendString(dst []byte, text string) []byte {
	return append(append(append(dst, '"'), rawjson.Escape(text)...), '"')
}

var (
	quotes    = []string{`"""`, `'''`, `"`, `'`}
	rawQuotes = []string{gemmaQuote, `<escape>`}
)

// quoted reads a string in any of its spellings, if one starts here.
func (c *cursor) quoted() (text string, found bool, err error) {
	for _, quote := range rawQuotes {
		if c.eat(quote) {
			if text, found = c.until(quote); !found {
				err = errUnfinished
			}
			return text, true, err
		}
	}
	raw := (c.has(`r"`) || c.has(`r'`)) && c.eat("r")
	for _, quote := range quotes {
		if c.eat(quote) {
			text, err = c.escaped(quote, raw)
			return text, true, err
		}
	}
	return "", false, nil
}

func (c *cursor) escaped(quote string, raw bool) (string, error) {
	var text []byte
	stops := quote[:1] + `\`
	for {
		start := c.pos
		if !c.seek(stops) {
			return "", errUnfinished
		}
		text = append(text, c.src[start:c.pos]...)
		switch start = c.pos; {
		case c.eat(quote):
			return string(text), nil
		case !c.eat(`\`):
			c.pos++
			text = append(text, quote[0])
		case raw:
			c.eatAny(`\`, quote[:1])
			text = append(text, c.src[start:c.pos]...)
		default:
			r, ok := c.escape()
			if !ok {
				return "", c.unexpected(`a valid escape (a backslash is written \\)`)
			}
			text = utf8.AppendRune(text, r)
		}
	}
}

// escape reads what follows a backslash: JSON's escapes, and \'.
func (c *cursor) escape() (rune, bool) {
	if i := strings.IndexByte(`"'\/bfnrt`, c.peek()); i >= 0 {
		c.pos++
		return rune("\"'\\/\b\f\n\r\t"[i]), true
	}
	r, ok := c.codeUnit("u")
	if !ok || !utf16.IsSurrogate(r) {
		return r, ok
	}
	low, _ := c.codeUnit(`\u`)
	r = utf16.DecodeRune(r, low)
	return r, r != utf8.RuneError
}

func (c *cursor) codeUnit(prefix string) (rune, bool) {
	if !c.eat(prefix) {
		return 0, false
	}
	if c.pos+4 > len(c.src) {
		c.starved = true
		return 0, false
	}
	unit, err := strconv.ParseUint(c.src[c.pos:c.pos+4], 16, 16)
	if err != nil {
		return 0, false
	}
	c.pos += 4
	return rune(unit), true
}
