package rawjson

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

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
