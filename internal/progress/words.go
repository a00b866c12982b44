package progress

import (
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// ForModel returns the note, which also goes to a model that takes over.
func (s Status) ForModel() string {
	return "This task is stuck in a loop. These calls keep being repeated, and keep giving the same results:\n" + s.list() +
		"Do not make them again. Go on with the task now, with a different tool call. If the task is already done, give your " +
		"answer. If you are waiting for something, run `sleep` before you look again."
}

// ForUser returns the reply that ends the turn. reasons say why other models did not take over.
func (s Status) ForUser(reasons []string) string {
	text := "tsugi: this turn was stopped, because the model is stuck in a loop. It keeps repeating these calls, with the same " +
		"results:\n\n" + s.list() + "\nNo other model is left to take over"
	if reasons != nil {
		text += " (" + strings.Join(reasons, "; ") + ")"
	}
	return text + ". The task is not finished: send a new message to go on."
}

// Tools returns the names of those that repeat.
func (s Status) Tools() string {
	var names []string
	for _, call := range s.Repeats {
		if !slices.Contains(names, call.Name) {
			names = append(names, call.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (s Status) list() string {
	const most = 8
	var list strings.Builder
	for _, call := range s.Repeats[:min(most, len(s.Repeats))] {
		fmt.Fprintf(&list, "- %s%s\n", call.Name, gist(call))
	}
	if more := len(s.Repeats) - most; more > 0 {
		fmt.Fprintf(&list, "- and %d more\n", more)
	}
	return list.String()
}

// gist returns the start of a call's values, as code. It must not look like a call, which a model would copy.
func gist(call llm.Call) string {
	const longest = 120
	arguments, _ := rawjson.Parse(call.Arguments) // a history's are valid
	var values []string
	for name, value := range arguments.Members() {
		text := string(value.Raw())
		if value.Kind() == rawjson.KindString {
			text = value.Str()
		}
		if words := strings.Fields(strings.ReplaceAll(text, "`", "'")); len(words) > 0 && !isComment(call.Name, name) {
			values = append(values, strings.Join(words, " "))
		}
	}
	all := strings.Join(values, ", ")
	if all == "" {
		return ""
	}
	if short := fmt.Sprintf("%.*s", longest, all); short != all {
		all = short + "…"
	}
	return ": `" + all + "`"
}
