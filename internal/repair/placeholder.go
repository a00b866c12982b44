package repair

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A whole value may be a slot for the real one, such as <path to config>, or a stock dummy.
var (
	slotForm   = pattern(`^(?:<|\{\{ ?|\[)([\pL_][\pL_ -]*)(?:>| ?\}\}|\])$`)
	slotWords  = pattern(`\b(your|insert|here|path to|name of|placeholder|value|file ?name|file ?path)\b|^your_|_here$`)
	resultSlot = pattern(`^(?:\$?[{<\[]+|\$) ?([\w. ()-]{1,60}?) ?[}>\]]*$`)
	dummy      = pattern(`path/to/|^your[_ -]|[_ ]goes[_ ]here$|_here$|^(//|#) ?\.\.\.`)
)

// checkValues refuses arguments that hold a placeholder, and notes in the attempt a value that may be one.
func (s *Conversation) checkValues(a *attempt, v rawjson.Value) error {
	for key, value := range leaves(v) {
		text := value.Str()
		switch slot := placeholder(key, text); {
		case slot == made, slot == doubted && a.doubt != "":
		case strings.ContainsFunc(text, unicode.IsLetter) && strings.Contains(s.user(), text): // asked for
		case slot == shown:
			return fmt.Errorf("in the call of %s, %q is a placeholder and not a value", a.name, text)
		default:
			a.doubt = fmt.Sprintf("%q may be a placeholder", text)
		}
	}
	return s.checkResults(a.name, v)
}

var errTooEarly = errors.New("stands for a result that has not come yet: first make only the call that gives it")

// checkResults refuses a value that stands for the result of another call of the same reply.
func (s *Conversation) checkResults(tool string, arguments rawjson.Value) error {
	for _, value := range leaves(arguments) {
		const longest = 70
		if len(value.Raw()) > longest {
			continue
		}
		text := value.Str()
		if slot := resultSlot().FindStringSubmatch(text); slot != nil && s.namesResult(slot[1]) && !strings.Contains(s.user(), text) {
			return fmt.Errorf("in the call of %s, %q %w", tool, text, errTooEarly)
		}
	}
	return nil
}

var resultWords = []string{"result", "output", "content"}

// namesResult reports whether the name of a slot, such as read_file_content, stands for a result.
func (s *Conversation) namesResult(slot string) bool {
	if _, of, _ := strings.Cut(slot, " "); strings.HasPrefix(of, "of ") && containsAny(slot, resultWords) {
		return true
	}
	return slices.ContainsFunc(s.Tools, func(tool llm.Tool) bool {
		return strings.Contains(slot, tool.Name) && containsAny(slot, resultWords)
	})
}

// placeholder says whether a whole value is surely (shown) or perhaps (doubted) a slot for the real one.
func placeholder(key, value string) stance {
	const longest = 60
	if len(value) > longest {
		return made
	}
	lower := strings.ToLower(strings.TrimSpace(value))
	slot := slotForm().FindStringSubmatch(lower)
	switch {
	case lower == "..." || lower == "…" || lower == "<...>" || lower == "[...]":
		return shown
	case slot != nil && lower[0] == '<' &&
		(slices.Contains(strings.Fields(slot[1]), strings.ToLower(key)) || slotWords().MatchString(slot[1])):
		return shown
	case slot != nil && (lower[0] != '[' || slotWords().MatchString(slot[1])), lower == "string", dummy().MatchString(lower):
		return doubted
	}
	return made
}
