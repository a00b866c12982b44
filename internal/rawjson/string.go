package rawjson

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A String is the inside of a JSON string: escapes in place, no quotes. Two joined end to end are a String too.
// It is usually a slice of a request body, and keeps all of that body alive.
type String []byte

// Escape returns text as a String.
func Escape[T ~string | ~[]byte](text T) String {
	quoted := appendQuoted(make([]byte, 0, len(text)+len(text)/8+2), text)
	return quoted[1 : len(quoted)-1 : len(quoted)-1]
}

func appendQuoted[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its one error, invalid UTF-8, it mends with U+FFFD
	return dst
}

// Decode returns a copy of the text that s stands for.
func (s String) Decode() string {
	if bytes.IndexByte(s, '\\') < 0 {
		return string(s)
	}
	return string(s.Bytes())
}

// Bytes is Decode for a caller that wants bytes.
func (s String) Bytes() []byte {
	quoted := append(append(append(make([]byte, 0, len(s)+2), '"'), s...), '"')
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(s)), quoted) // as in appendQuoted
	return text
}

// Is reports whether s stands for text.
func (s String) Is(text string) bool {
	if len(s) == len(text) {
		return string(s) == text
	}
	const shortestEscape = len(`\u0061`) - 1 // how much longer a letter is when it is spelt out
	return len(s) >= len(text)+shortestEscape && bytes.Contains(s, []byte(`\u`)) && s.Decode() == text
}

// Blank reports whether s is empty or only white space.
func (s String) Blank() bool {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && (s[i+1] == 'n' || s[i+1] == 'r' || s[i+1] == 't') {
			i++
		} else if s[i] != ' ' {
			return false
		}
	}
	return true
}

// Pieces decodes a string that comes in pieces. Servers that cut by bytes or by UTF-16 units can end a piece inside a
// character, which is then held until the rest comes.
type Pieces struct{ held String }

// Decode returns the whole characters so far.
func (s *Pieces) Decode(piece String) string {
	if len(s.held) > 0 {
		piece = slices.Concat(s.held, piece)
	}
	whole := wholeCharacters(piece)
	s.held = append(s.held[:0], piece[whole:]...)
	return piece[:whole].Decode()
}

// wholeCharacters returns the length of a piece without the unfinished character at its end.
func wholeCharacters(piece []byte) int {
	if at := len(piece) - len(`\ud83d`); at >= 0 && isHighSurrogate(piece[at:]) {
		if backslashes := at - len(bytes.TrimRight(piece[:at], `\`)); backslashes%2 == 0 {
			return at
		}
	}
	for at := len(piece) - 1; at >= 0 && at > len(piece)-utf8.UTFMax; at-- {
		if utf8.RuneStart(piece[at]) && !utf8.FullRune(piece[at:]) {
			return at
		}
	}
	return len(piece)
}

func isHighSurrogate(escape []byte) bool {
	return escape[0] == '\\' && escape[1] == 'u' && escape[2]|0x20 == 'd' &&
		bytes.IndexByte([]byte("89abAB"), escape[3]) >= 0
}
