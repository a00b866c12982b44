package repair

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/rawjson"
)

// checkValues refuses arguments that hold a placeholder, and notes in the attempt a value that may be one.
func (s *Scene) checkValues(a *attempt, v rawjson.Value) error {
	for key, value := range leaves(v) {
		text := value.Str()
		switch slot := placeholder(key, text); {
		case slot == acting, slot == doubted && a.doubt != "":
		case strings.ContainsFunc(text, unicode.IsLetter) && strings.Contains(s.user(), text): // asked for
		case slot == shown:
			return fmt.Errorf("in the call of %s, %q is a placeholder and not a value", a.name, text)
		default:
			a.doubt = fmt.Sprintf("%q may be a placeholder", text)
		}
	}
	return nil
}

// placeholder says whether a whole value is surely (shown) or perhaps (doubted) a slot for the real one.
func placeholder(key, value string) stance {
	const longest = 60
	if len(value) > longest {
		return acting
	}
	lower := strings.ToLower(strings.TrimSpace(value))
	slot := phrases().slot.FindStringSubmatch(lower)
	switch {
	case lower == "..." || lower == "…" || lower == "<...>" || lower == "[...]":
		return shown
	case slot != nil && lower[0] == '<' &&
		(slices.Contains(strings.Fields(slot[1]), strings.ToLower(key)) || phrases().slotWords.MatchString(slot[1])):
		return shown
	case slot != nil && (lower[0] != '[' || phrases().slotWords.MatchString(slot[1])), lower == "string", phrases().dummy.MatchString(lower):
		return doubted
	}
	return acting
}
