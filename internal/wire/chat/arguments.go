package chat

import (
	"bytes"

	"tsugi/internal/rawjson"
)

// arguments gathers one call's arguments as they were written, and follows their nesting to know when they close.
type arguments struct {
	text   []byte
	pieces rawjson.Pieces
	// restart is where the latest piece that repeated all before it begins. Such a piece is a resend, or else the
	// nested part of {"a":{"a":1}}: only the end tells.
	restart     int
	all, resent nesting // of the text, and of its part from restart on
}

func (a *arguments) add(piece rawjson.String, opens bool) {
	at := len(a.text)
	a.text = append(a.text, a.pieces.Decode(piece)...)
	if opens && !a.empty() && bytes.HasPrefix(a.text[at:], a.text[a.restart:at]) {
		a.restart, a.resent = at, nesting{}
	}
	a.all.follow(a.text[at:])
	if a.restart > 0 {
		a.resent.follow(a.text[at:])
	}
}

func (a *arguments) empty() bool { return a.all.last == 0 }

func (a *arguments) closed() bool { return a.all.closed() || a.resent.closed() }

// placeholder reports whether the arguments are the {} that gateways put before or after the real ones.
func (a *arguments) placeholder() bool { return string(a.text) == "{}" }

// same reports whether two closed objects differ in white space at most.
func (a *arguments) same(other *arguments) bool {
	mine, err := rawjson.Parse(a.final())
	if err != nil {
		return false
	}
	theirs, err := rawjson.Parse(other.final())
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

// nesting is how far JSON that comes in pieces has got.
type nesting struct {
	depth             int
	inString, escaped bool
	last              byte // but for white space; 0 if there is none
}

func (n *nesting) follow(text []byte) {
	for _, c := range text {
		if c > ' ' {
			n.last = c
		}
		switch {
		case n.escaped:
			n.escaped = false
		case n.inString:
			n.escaped, n.inString = c == '\\', c != '"'
		case c == '"':
			n.inString = true
		case c == '{' || c == '[':
			n.depth++
		case c == '}' || c == ']':
			n.depth--
		}
	}
}

func (n *nesting) closed() bool { return n.last == '}' && n.depth == 0 && !n.inString }
