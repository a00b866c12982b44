package repair

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A stance is how far the evidence stands against making a call. Of several, the highest holds.
type stance uint8

const (
	acting  stance = iota // nothing but the call, or words that say it is being made
	open                  // nothing says either way
	doubted               // something speaks against it
	shown                 // it is not being made
)

// A reading is a stance and the reason for it.
type reading struct {
	stance stance
	reason string
	acts   bool // the speaker says that they are doing something, whatever else speaks against it
	bare   bool // there are no words
}

func (r *reading) raise(to stance, reason string) {
	if to > r.stance {
		r.stance, r.reason = to, reason
	}
}

// veto makes a payload text. Against words that act it only raises a doubt, for the model to settle.
func (r *reading) veto(reason string) {
	if r.acts {
		r.raise(doubted, reason)
	} else {
		r.raise(shown, reason)
	}
}

// A follower is what comes after a block on its line.
type follower uint8

const (
	endsLine follower = iota // or starts a new sentence
	continues
	spills // quotes or brackets: the body ended earlier than its writer meant
)

func (s *Scanner) follower(b *block) follower {
	start := s.pos
	defer func() { s.pos = start }()
	if b.fence.length > 0 {
		s.space()
	}
	if s.atLineEnd() {
		return endsLine
	}
	switch next, _ := s.peekRune(); {
	case b.fence.length > 0:
		return continues
	case strings.ContainsRune(`"'}])`, next), s.place != midSentence && isSpill(s.restOfLine()):
		return spills
	case unicode.IsLower(next), !b.marked && !unicode.IsUpper(next) && !strings.ContainsRune(".。<[`", next):
		return continues
	}
	return endsLine
}

// isSpill reports whether text ends as a body does, with a string that it never opened.
func isSpill(text string) bool {
	inner := strings.TrimRight(text, "}])")
	return inner != text && strings.HasSuffix(inner, `"`) && (strings.Count(inner, `"`)-strings.Count(inner, `\"`))%2 == 1
}

// weigh reads what stands before a block and on its line. Structure comes first, because it needs no language.
func (s *Scanner) weigh(b *block, after follower) reading {
	lead := s.src[s.lead:b.start]
	r := s.readLead(lead, b)
	line := lead[strings.LastIndexByte(lead, '\n')+1:]
	switch {
	case insideData(lead):
		r.raise(shown, "the payload is part of other data")
	case isListMarker(line):
		r.veto("the payload is an item of a list")
	case isImprovisedEnvelope(lead):
		r.raise(doubted, "the payload is in an envelope of no known dialect")
	case s.place == midSentence && !r.bare && (!b.marked || !s.namesTool(b)):
		r.veto("the payload is in the middle of a sentence")
	case introduces(lead) && errors.Is(b.attempts[0].err, errEmpty):
		r.veto("the envelope is shown with no call in it")
	case !r.bare && (strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")):
		r.raise(doubted, "the payload is indented like a quotation")
	}
	switch {
	case after == spills && s.place != midSentence:
		b.add(attempt{err: errSpill})
	case after == continues && b.fence.length > 0 && b.source:
		r.raise(shown, "the payload is part of a program")
	case after == continues && b.fence.length > 0:
		r.raise(doubted, "the fence holds more than calls")
	case after != endsLine && !b.unreadable():
		r.veto("the sentence goes on after the payload")
	}
	if b.source {
		r.raise(open, "the payload is in a fence of source code")
	}
	if b.signature() {
		r.raise(shown, "the payload declares a tool and does not call it")
	}
	if s.shown != "" && !r.bare {
		r.veto("an earlier payload in the reply was only shown")
	} else if s.shown != "" {
		r.raise(shown, "an earlier payload in the reply was only shown")
	}
	if len(s.blocks) > 0 && strings.TrimSpace(lead) != lastSentence(lead) {
		r.raise(doubted, "the text between the calls may be an invented result")
	}
	return r
}

// insideData reports whether a lead-in ends as JSON or code does before a value.
func insideData(lead string) bool {
	lead = strings.TrimRight(lead, whitespace)
	for _, end := range [...]string{"[", "(", "=", `":`, "':", "},", `",`} {
		if strings.HasSuffix(lead, end) && (len(end) == 1 || strings.ContainsAny(lead, "{[")) {
			return true
		}
	}
	return false
}

// isImprovisedEnvelope reports whether a lead-in is only a made-up tag that speaks of calling, such as <tool_request>.
func isImprovisedEnvelope(lead string) bool {
	if lead = strings.TrimSpace(lead); !strings.HasSuffix(lead, ">") {
		return false // before a long lead-in is copied
	}
	r := reader{cursor: cursor{src: strings.ToLower(lead)}}
	t, ok := r.tagIf(opens(unknown))
	words := strings.ReplaceAll(t.name, "_", " ")
	calling := strings.Contains(words, "tool") || strings.Contains(words, "call") || strings.Contains(words, "function")
	return ok && r.done() && calling && phrases().presents(words) == ""
}

func isListMarker(line string) bool {
	line = strings.TrimSpace(line)
	switch rest := strings.TrimLeft(line, digits); rest {
	case ".", ")":
		return rest != line
	case "-", "*", "+", "•":
		return true
	}
	return false
}

// window bounds the text in which phrases are looked for.
const window = 4096

// readLead reads the prose before a block. Only words that positively say so make a call of it.
func (s *Scanner) readLead(lead string, b *block) (r reading) {
	lead = strings.TrimSpace(lead)
	if lead == "" {
		return reading{bare: true}
	}
	p := phrases()
	sentence := lastSentence(lead[max(0, len(lead)-window):])
	earlier := lead[:len(lead)-len(sentence)]
	near, far := p.words(sentence), p.words(bothEnds(earlier, window))
	about, plainly := topicOf(b, &s.scene), false
	if r.acts, plainly = p.acts(sentence, about); !plainly || !p.ordinary(bothEnds(earlier, window), about) {
		r.raise(open, "the lead-in does not plainly say that the call is being made")
	}
	if cue := p.disclaimers.find(near); cue != "" {
		r.veto("the lead-in says " + cue)
	}
	// After a block that is held, so weak a cue must not drop this one and leave the other to run alone.
	if cue := p.presents(sentence); cue != "" && len(s.blocks) == 0 {
		r.veto("the lead-in says " + cue)
	}
	if cue := findAny(near, p.disclaimers, p.presenters, p.headings, p.hedges); cue != "" {
		r.raise(doubted, "the lead-in says "+cue)
	}
	if cue := findAny(far, p.disclaimers, p.headings, p.hedges); cue != "" {
		r.raise(doubted, "the reply says "+cue)
	}
	if cue := p.cautions.find(near); cue != "" {
		r.raise(open, "the lead-in says "+cue)
	}
	if len(s.blocks) == 0 && strings.HasPrefix(near, " then ") {
		r.raise(open, "the lead-in puts the call after a step that has not been taken")
	}
	if len(earlier) > 2*window || strings.ContainsAny(lead, "?？") || isDisplay(lead, earlier) {
		r.raise(doubted, "the prose before the payload asks, lists or quotes something")
	}
	return r
}

// presents returns the cue by which a sentence introduces a payload as something to look at, or "".
func (p *phrasebook) presents(sentence string) string {
	if last, _ := utf8.DecodeLastRuneInString(sentence); strings.ContainsRune(".!。！", last) {
		return ""
	}
	clause := p.words(sentence[afterLast(sentence, ", ", "; ", " so ", "，", "、", "—"):])
	words := strings.Fields(clause)
	if len(words) == 2 && isASCII(clause) || len(words) == 1 && len(clause) <= 20 {
		return findAny(clause, p.presenters, p.headings)
	}
	return p.presenters.find(clause)
}

func isASCII(text string) bool { return len(text) == utf8.RuneCountInString(text) }

// readTail reads the prose after a block. Only words that wait for the result leave a call standing.
func readTail(tail string, r *reading) {
	if tail == "" {
		return
	}
	p := phrases()
	words := p.words(bothEnds(tail, window))
	if cue := p.disclaimers.find(words); cue != "" {
		r.veto("after the payload, the reply says " + cue)
	}
	waits := tail == lastSentence(tail) && !strings.ContainsAny(tail, "?？") && p.waiting.MatchString(words)
	if cue := findAny(words, p.disclaimers, p.denials); cue != "" {
		r.raise(doubted, "after the payload, the reply says "+cue)
	} else if !waits {
		r.raise(open, "prose follows the payload")
	}
}

// isDisplay reports whether the last sentence of lead stands in a document, a list, a quotation or under an
// introduction, and so may be someone else's words.
func isDisplay(lead, earlier string) bool {
	marker, _, _ := strings.Cut(lead[strings.LastIndexByte(lead, '\n')+1:], " ")
	if isListMarker(marker) || introduces(earlier) || strings.Count(earlier, `"`)%2 == 1 ||
		afterLast(earlier, "“", "「", "«") > afterLast(earlier, "”", "」", "»") {
		return true
	}
	for line := range strings.Lines(lead) {
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "<") {
			return true
		}
	}
	return false
}

// lastSentence returns the last sentence of the last line that has one.
func lastSentence(text string) string {
	text = strings.TrimSpace(text)
	body := strings.TrimRight(text, ".!?。！？")
	return strings.TrimSpace(text[afterLast(body, "\n", ". ", "! ", "? ", "。", "！", "？"):])
}

// afterLast returns the position after the last of any of the marks, or 0.
func afterLast(text string, marks ...string) (end int) {
	for _, mark := range marks {
		if i := strings.LastIndex(text, mark); i >= 0 {
			end = max(end, i+len(mark))
		}
	}
	return end
}
