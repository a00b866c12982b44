//nolint:misspell // the table is in many languages
package repair

import (
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

// Question asks whether the calls of an unsure reply were meant. It quotes no arguments for the model to copy.
//
// A small model leans to the word that is offered last, and is swayed by the rest too, so measure any change with
// TestRealQuestion. Where something speaks against the call, that is "show".
func Question(unsure Result, constrain bool) Reprompt {
	calls, what, it := unsure.Calls, "a call", "it"
	if len(calls) > 1 {
		what, it = "calls", "them"
	}
	if constrain {
		choice := `Is it an example, quotation, proposal or question that is only to be read ("show"), ` +
			`or did you make it to get me its result ("run")?`
		if unsure.Doubted {
			choice = `Did you make it to get me its result ("run"), or is it an example, a quotation, a report of the past ` +
				`or a proposal that is only to be read ("show")?`
		}
		return Reprompt{Schema: []byte(`{"type":"string","enum":["run","show"]}`), Prompt: fmt.Sprintf(
			`Your last message has %s of %s. %s If in doubt, answer "show". Answer with one word.`, what, toolNames(calls), choice)}
	}
	return Reprompt{Prompt: fmt.Sprintf("Your last message has %s of %s written as text. Nothing has been run. "+
		"If you were only showing, quoting or proposing %[3]s, answer with the one word NO. "+
		"If you meant to run %[3]s now, send %[3]s again, unchanged and with no other text.",
		what, toolNames(calls), it)}
}

func toolNames(calls []llm.Call) string {
	var names []string
	for _, call := range calls {
		if !slices.Contains(names, call.Name) {
			names = append(names, call.Name)
		}
	}
	return strings.Join(names, " and ")
}

// assents are all the words that may stand beside a call that is confirmed. Any other may be a denial.
var assents = strings.Fields(`
yes yeah yep sure ok okay of course certainly correct right please i i'm meant mean intended want did do to run running
i'll will let me here's execute it this that them the call now here is again
はい 実行します 是 是的 好的 네 예 sí sim oui ja sì да`)

// Confirms reports whether the answer to a question is a yes: the word "run" where that was asked for, or else those same
// calls, written or structured, with nothing but assent beside them.
func (p Reprompt) Confirms(conv Conversation, answer string, native, calls []llm.Call) bool {
	// The request has been weighed already, and a repeat is now what was asked for.
	conv.User, conv.Results = nil, nil
	s := scanned(conv, answer)
	var prose strings.Builder
	for _, event := range s.around() {
		if event.Kind == llm.EventText {
			prose.WriteString(event.Text + " ")
		}
	}
	words := strings.Fields(normal(prose.String()))
	if p.Schema != nil && len(native)+len(s.blocks) == 0 {
		return slices.Equal(words, []string{"run"})
	}
	given, err := CheckCalls(conv, native)
	if len(native) == 0 {
		given = s.judge(false).Calls
	}
	objects := func(word string) bool { return !slices.Contains(assents, word) }
	return err == nil && len(calls) > 0 && slices.EqualFunc(given, calls, sameCall) &&
		!slices.ContainsFunc(words, objects) && !strings.ContainsAny(prose.String(), "?？")
}

func sameCall(a, b llm.Call) bool { return a.Name == b.Name && schema.Equal(a.Arguments, b.Arguments) }
