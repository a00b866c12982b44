package repair

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// A phrasebook is the tables of phrases.go, ready for matching.
type phrasebook struct {
	innocent   *strings.Replacer
	vocabulary map[string]bool

	disclaimers, presenters, headings, hedges, cautions, denials, things          cues
	pointers, pieces, rewriting, staging, covered                                 cues
	forbidding, holdingBack, askingForm, notations, running, handling, mentioning cues

	doing, composing, waiting, order, slot, slotWords, dummy *regexp.Regexp
}

// phrases is built on first use, as most replies and most commands never need it.
var phrases = sync.OnceValue(func() *phrasebook {
	var pairs []string
	for _, cue := range newCues(innocent) {
		pairs = append(pairs, cue, " § ")
	}
	return &phrasebook{
		innocent:    strings.NewReplacer(pairs...),
		disclaimers: newCues(disclaimers), presenters: newCues(presenters), hedges: newCues(hedges),
		headings: newCues(headings), cautions: newCues(cautions), denials: newCues(denials), things: newCues(things),
		forbidding: newCues(forbidding), askingForm: newCues(askingForm), notations: newCues(notations),
		holdingBack: newCues(holdingBack), running: newCues(running), handling: newCues(handling),
		vocabulary: set(strings.Fields(vocabulary)...), pointers: newCues(pointers), mentioning: newCues(mentioning),
		pieces: newCues(pieces), rewriting: newCues(rewriting), staging: newCues(staging), covered: newCues(covered),
		doing: anyOf(doing), composing: anyOf(composing), waiting: anyOf(waiting), order: anyOf(orders),
		slot: regexp.MustCompile(slotPattern), slotWords: regexp.MustCompile(slotWordsPattern),
		dummy: regexp.MustCompile(dummyPattern),
	}
})

func anyOf(patterns []string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

// cues are phrases in the form that normal gives, with a space wherever a word must begin or end.
type cues []string

func newCues(table string) cues {
	var list cues
	for _, phrase := range strings.FieldsFunc(table, func(r rune) bool { return r == ',' || r == '\n' }) {
		phrase = strings.TrimSpace(phrase)
		cue := normal(phrase)
		if runes := []rune(phrase); len(runes) > 0 {
			if first := runes[0]; first == '*' || unspaced(first) {
				cue = strings.TrimPrefix(cue, " ")
			}
			if last := runes[len(runes)-1]; last == '*' || unspaced(last) {
				cue = strings.TrimSuffix(cue, " ")
			}
			list = append(list, cue)
		}
	}
	return list
}

// find returns the first cue that words contain, in quotes, or "".
func (c cues) find(words string) string {
	for _, cue := range c {
		if strings.Contains(words, cue) {
			return strconv.Quote(strings.TrimSpace(cue))
		}
	}
	return ""
}

func findAny(words string, tables ...cues) string {
	for _, table := range tables {
		if cue := table.find(words); cue != "" {
			return cue
		}
	}
	return ""
}

// unspaced reports whether r is of a script whose words are not set off by spaces, or take particles without one.
func unspaced(r rune) bool {
	return r >= 0x600 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai,
		unicode.Arabic) || r == 'ー'
}

// words returns text in the form that cues are matched in, less the phrases that only look like cues.
func (p *phrasebook) words(text string) string { return p.innocent.Replace(normal(text)) }

// normal returns text as lower-case words with one space around each. Inline code, paths and identifiers become §, so
// that example_test.go is not the word "example".
func normal(text string) string {
	var out, word []byte
	flush := func() {
		out = appendWord(out, string(word))
		word = word[:0]
	}
	code, wasUnspaced := false, false
	for _, r := range strings.ToLower(text) {
		switch {
		case r == '`':
			flush()
			if code = !code; code {
				out = append(out, " §"...)
			}
		case code && r != '\n':
		case r == '’':
			word = append(word, '\'')
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("_./'", r):
			if unspaced(r) != wasUnspaced && !unicode.IsMark(r) {
				flush()
				wasUnspaced = !wasUnspaced
			}
			word = append(word, string(r)...)
		default:
			code = false
			flush()
		}
	}
	flush()
	return string(append(out, ' '))
}

var elisions = set("l", "d", "j", "n", "s", "c", "m", "t", "qu", "un", "dell", "all")

func appendWord(out []byte, word string) []byte {
	word = strings.Trim(word, "_.'")
	if article, rest, ok := strings.Cut(word, "'"); ok && elisions[article] {
		word = article + " " + rest
	}
	const longestAbbreviation = len("p.ej")
	switch {
	case word == "":
		return out
	case strings.ContainsAny(word, "_/"), strings.Contains(word, ".") && len(word) > longestAbbreviation:
		word = "§"
	}
	return append(append(out, ' '), word...)
}

// identifiers returns the words of text that could be a tool's name.
func identifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r >= 0x80 || !isNameByte(byte(r)) })
}

func isNameByte(b byte) bool {
	return b == '_' || b == '-' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
