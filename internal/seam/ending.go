package seam

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// What shows that more was to come: how a text ends, and how much a continuation adds to it.

// Unfinished reports whether a text seems to lack its end: it stops inside a sentence or a block, or at a colon.
func Unfinished(text string) bool { return stopsShort(text) || EndsInColon(text) || InBlock(text) }

// InBlock reports whether a text leaves a block of code open.
func InBlock(text string) bool { return openBlock(text).open() }

// EndsInColon reports whether a text leads on to something.
func EndsInColon(text string) bool { return endsIn(text, ":：") }

const pauseMarks = ":：.!?…。！？؟।"

// pauses reports whether a text ends at a colon, or with a sentence.
func pauses(text string) bool { return endsIn(text, pauseMarks) }

func endsIn(text, marks string) bool {
	return strings.ContainsRune(marks, lastRune(strings.TrimRight(trimEnd(text), "*_")))
}

// Wordless reports whether a continuation adds no more to prose than a stop or a bare fence.
func Wordless(sent, added string) bool {
	return sent != "" && strings.TrimSpace(added) != "" && strings.Trim(added, pauseMarks+"`~ \r\n") == "" && !InBlock(sent)
}

// Little reports whether a continuation adds next to nothing after a pause: at most one new word, as short as "OK".
func Little(sent, added string) bool {
	const reach, short = 240, 4 // bytes; letters
	if len(added) > reach || !pauses(sent) || strings.ContainsFunc(added, unicode.IsNumber) || InBlock(sent) {
		return false
	}
	old := wordsOf(sent[max(0, len(sent)-reach):])
	fresh := slices.DeleteFunc(wordsOf(added), func(word string) bool { return slices.Contains(old, word) })
	return len(fresh) == 0 || len(fresh) == 1 && utf8.RuneCountInString(fresh[0]) <= short
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !inWord(c) })
}
