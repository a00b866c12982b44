package repair

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var quotesAsCode = strings.NewReplacer(`"`, "`", "“", "`", "”", "`", "「", "`", "」", "`", "«", "`", "»", "`")

// A topic is the text that a lead-in may take words from, in lower case.
type topic struct {
	tool, arguments, user string
}

func topicOf(b *block, scene *Scene) topic {
	const reach = 512
	var tools, arguments []string
	for _, a := range b.attempts[:min(len(b.attempts), 8)] {
		tools, arguments = append(tools, a.name), append(arguments, string(a.arguments[:min(len(a.arguments), reach)]))
	}
	lower := func(parts ...string) string { return strings.ToLower(strings.Join(parts, " ")) }
	return topic{lower(tools...), lower(arguments...), lower(bothEnds(scene.user(), reach))}
}

// acts reports whether a sentence says that its speaker is doing something, and whether that is plainly a tool's work,
// here and now, with no word in it that could turn it into something else.
func (p *phrasebook) acts(sentence string, about topic) (acts, plainly bool) {
	const longest = 400
	text := strings.TrimRight(strings.TrimPrefix(sentence, "Thought: "), ":： ")
	if text == "" || len(text) > longest || strings.IndexByte(`#*'[(_`, text[0]) >= 0 {
		return false, false
	}
	words := normal(quotesAsCode.Replace(text))
	verb := p.doing.FindString(words)
	if verb == "" {
		// "I'll write it" may be about the text that follows, so such a verb needs an object that a tool has.
		if verb = p.composing.FindString(words); p.things.find(words) == "" && !about.sharesWord(text) {
			return verb != "", false
		}
	}
	if verb == "" || strings.Contains(text, ": ") || strings.Contains(text, "：") {
		return verb != "", false
	}
	if introduces(sentence) {
		if p.points(words, about) {
			return true, false
		}
		about.user = "" // "I'll list the steps:" may well answer a user who asked for steps
	}
	// European verbs, at one end of the match, are in the patterns only. An -ing match ends with its object instead.
	if parts := strings.Fields(verb); !strings.ContainsFunc(verb, unspaced) && !strings.Contains(verb, "ing ") {
		about.user += " " + parts[0] + " " + parts[len(parts)-1]
	}
	unknown, _ := p.strangers(p.innocent.Replace(words), about)
	return true, unknown == 0
}

// points reports whether words that end in a colon may have the payload as their object.
func (p *phrasebook) points(words string, about topic) bool {
	last := words[strings.LastIndexByte(words[:len(words)-1], ' ')+1 : len(words)-1]
	return danglers[last] || p.pointers.find(p.innocent.Replace(words)) != "" ||
		p.pieces.find(words) != "" && p.running.find(words) == "" ||
		p.rewriting.find(words) != "" && !containsAny(about.tool, editors)
}

// ordinary reports whether the sentences before an acting one are mostly the talk of work in hand.
func (p *phrasebook) ordinary(earlier string, about topic) bool {
	for _, sentence := range strings.FieldsFunc(strings.ReplaceAll(earlier, ". ", "\n"), endsSentence) {
		if unknown, all := p.strangers(p.words(sentence), about); 3*unknown > all {
			return false
		}
	}
	return true
}

func endsSentence(r rune) bool { return strings.ContainsRune("\n!。！", r) }

// strangers counts the words, or in unspaced scripts the characters, that neither the vocabulary nor the topic has.
func (p *phrasebook) strangers(words string, about topic) (unknown, all int) {
	source := about.tool + " " + about.arguments + " " + about.user
	for word := range strings.FieldsSeq(words) {
		if first, _ := utf8.DecodeRuneInString(word); unspaced(first) {
			unknown, all = unknown+p.strangeCharacters(word, source), all+utf8.RuneCountInString(word)
			continue
		}
		known := func(stem string) bool { return p.vocabulary[stem] || len(stem) > 2 && strings.Contains(source, stem) }
		if all++; word != "§" && strings.Trim(word, digits+".") != "" && !slices.ContainsFunc(stems(word), known) {
			unknown++
		}
	}
	return unknown, all
}

// stems returns a word and what it may be with a regular English ending taken off.
func stems(word string) []string {
	found := []string{word, strings.Replace(word, "ies", "y", 1)}
	for _, ending := range [...]string{"s", "es", "'s", "ed", "ing"} {
		if stem, ok := strings.CutSuffix(word, ending); ok && len(stem) > 2 {
			found = append(found, stem, stem+"e")
			if last := len(stem) - 1; stem[last] == stem[last-1] {
				found = append(found, stem[:last])
			}
		}
	}
	return found
}

// strangeCharacters covers a run of unspaced text with words of the vocabulary and pairs of characters from source, and
// counts what is left. Hiragana is grammar, which the cues read.
func (p *phrasebook) strangeCharacters(word, source string) (unknown int) {
	const longest = 8
	runes, covered := []rune(word), 0
	for i, r := range runes {
		for n := 1; n <= min(longest, len(runes)-i); n++ {
			if part := string(runes[i : i+n]); p.vocabulary[part] || n == 2 && strings.Contains(source, part) {
				covered = max(covered, i+n)
			}
		}
		if i >= covered && !unicode.Is(unicode.Hiragana, r) {
			unknown++
		}
	}
	return unknown
}

// sharesWord reports whether a sentence has the tool's name, or a word of four letters from its arguments.
func (t topic) sharesWord(sentence string) bool {
	tools, arguments := identifiers(t.tool), identifiers(t.arguments)
	return slices.ContainsFunc(identifiers(strings.ToLower(sentence)), func(word string) bool {
		return slices.Contains(tools, word) || len(word) >= 4 && !commonWords[word] && slices.Contains(arguments, word)
	})
}
