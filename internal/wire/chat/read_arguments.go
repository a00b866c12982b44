package chat

import (
	"bytes"

	"tsugi/internal/rawjson"
)

// arguments gathers one call's arguments as they were written, and follows their nesting to know when they close.
type arguments struct {
	text []byte
	seam seam
	// restart is where the latest piece that repeated all before it begins. Such a piece is a resend, or else the
	// nested part of {"a":{"a":1}}: only the end tells.
	restart int

	begun, inString, escaped bool
	depth                    int
}

func (a *arguments) add(piece rawjson.String, opens bool) {
	at := len(a.text)
	a.text = append(a.text, a.seam.decode(piece)...)
	if opens && a.begun && bytes.HasPrefix(a.text[at:], a.text[a.restart:at]) {
		a.restart, a.inString, a.escaped, a.depth = at, false, false, 0
	}
	for _, c := range a.text[at:] {
		a.begun = a.begun || c > ' '
		switch {
		case a.escaped:
			a.escaped = false
		case a.inString:
			a.escaped, a.inString = c == '\\', c != '"'
		case c == '"':
			a.inString = true
		case c == '{' || c == '[':
			a.depth++
		case c == '}' || c == ']':
			a.depth--
		}
	}
}

func (a *arguments) empty() bool { return !a.begun }

func (a *arguments) closed() bool {
	return a.begun && a.depth == 0 && !a.inString
}

// placeholder reports whether the arguments are the {} that gateways put before or after the real ones.
func (a *arguments) placeholder() bool { return string(a.text) == "{}" }

// same reports whether two closed objects differ in white space at most.
func (a *arguments) same(other *arguments) bool {
	mine, err := rawjson.Parse(a.final())
	if err != nil {
		return false
	}
	theirs, err := rawjson.Parse(other.text)
	return err == nil && bytes.Equal(new(rawjson.Writer).Compact(mine).B, new(rawjson.Writer).Compact(theirs).B)
}

func (a *arguments) final() []byte {
	if a.empty() || string(a.text) == "null" {
		return []byte("{}")
	}
	if a.restart > 0 {
		if _, err := rawjson.Parse(a.text); err != nil {
			return a.text[a.restart:]
		}
	}
	return a.text
}
