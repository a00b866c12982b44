package repair

import (
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

// Question returns what to ask the model after an unsure reply. It leans neither way, and quotes no arguments for the
// model to copy. Do not ask more plainly for the call alone: small models then confirm examples (see TestRealQuestion).
func Question(calls []llm.Call) string {
	var names []string
	for _, call := range calls {
		if !slices.Contains(names, call.Name) {
			names = append(names, call.Name)
		}
	}
	what, it := "a call", "it"
	if len(calls) > 1 {
		what, it = "calls", "them"
	}
	return fmt.Sprintf("Your last message has %s of %s written as text. Nothing has been run. "+
		"If you were only showing, quoting or proposing %[3]s, answer with the one word NO. "+
		"If you meant to run %[3]s now, send %[3]s again, unchanged and with no other text.",
		what, strings.Join(names, " and "), it)
}

// Confirms reports whether the answer to Question is those same calls and nothing else, written or structured.
func Confirms(scene Scene, answer string, native, calls []llm.Call) bool {
	// The request has been weighed already, and a repeat is now what was asked for.
	scene.User, scene.Results = nil, nil
	again := Read(scene, answer, false)
	given, words := again.Calls, again.Prose
	if len(native) > 0 {
		var err error
		if given, err = Judge(scene, native); err != nil {
			return false
		}
	}
	speaks := func(e llm.Event) bool { return e.Kind == llm.EventText && strings.TrimSpace(e.Text) != "" }
	return len(calls) > 0 && !slices.ContainsFunc(words, speaks) && slices.EqualFunc(given, calls, sameCall)
}

func sameCall(a, b llm.Call) bool { return a.Name == b.Name && schema.Equal(a.Arguments, b.Arguments) }
