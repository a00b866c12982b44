package repair

import (
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/llm"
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
