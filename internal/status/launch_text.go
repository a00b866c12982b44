package status

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
)

// Flags lead a suggested command to the launch's config. Each is empty, or starts with a space.
type Flags struct {
	Store  string // for a command that reads the store
	Models string // for one that calls the models, which may be those of --upstream
}

// Lines says what a user should know of a launch once the agent has ended. The lines may hold whatever a backend has sent.
func (s *Summary) Lines(flags Flags) []string {
	if s.Totals.Requests == 0 {
		return []string{"The agent made no request."}
	}
	var replies, spending, troubles []string
	for _, use := range s.Models {
		if use.Replies > 0 {
			replies = append(replies, fmt.Sprintf("%s %d", use.Name, use.Replies))
		}
		if use.Cost != (cost.Amount{}) {
			spending = append(spending, use.spending())
		}
		if 2*use.Missed > use.First && use.Trouble.Kind != "" {
			troubles = append(troubles, use.failure(), "Try: "+use.Trouble.advice(flags))
		}
	}
	first := strings.Join(append([]string{s.Totals.spending()}, s.Totals.counts(false)...), ", ") + "."
	if replies != nil {
		first += " Replies: " + strings.Join(replies, ", ") + "."
	}
	lines := []string{first}
	if spending != nil {
		lines = append(lines, english.PluralWord(len(spending), "A paid model was used", "Paid models were used")+": "+strings.Join(spending, "; ")+".")
	}
	if s.Stuck > 0 {
		lines = append(lines, fmt.Sprintf("A model went round in circles, and tsugi stepped in %s.", english.Plural(s.Stuck, "time", "")))
	}
	if s.Error != "" {
		lines = append(lines, "The last error that the agent got: "+s.Error)
	}
	return append(lines, troubles...)
}

func (use ModelUse) spending() string {
	if use.Cost.USD == 0 {
		return use.Name + ", at an unknown cost, as the config has no `price` for it"
	}
	return use.Name + ", for " + Dollars(use.Cost)
}

func (use ModelUse) failure() string {
	text := fmt.Sprintf("%s, the first model, answered %d of %s", use.Name, use.First-use.Missed, english.Plural(use.First, "request", ""))
	if use.Trouble.RuledOut {
		return text + ". It was ruled out: " + use.Trouble.reason()
	}
	return fmt.Sprintf("%s, and failed %d of %s. Last: %s", text, use.Failures, english.Plural(use.Calls, "call", ""), use.Trouble.reason())
}

// remedies say what to try for each kind of fault. MODELS and STORE stand for the Flags, and REQUEST for the id.
var remedies = map[llm.FaultKind]string{
	llm.Down:           "check that its server is running, with `tsugi doctor MODELS`.",
	llm.Cut:            "see its server's log for why replies break off, and run `tsugi doctor MODELS`.",
	llm.KeyRejected:    "check its key and its credit, with `tsugi doctor MODELS`.",
	llm.TooLong:        "give it a larger window (`context` in the config, and on its server), or the agent fewer tools.",
	llm.OverBudget:     "raise `budget` in the config; `tsugi status STORE` shows what is left.",
	llm.Empty:          badReplies,
	llm.Broken:         badReplies,
	llm.SchemaMismatch: badReplies,
}

const badReplies = "`tsugi doctor MODELS` tests its tool calls, and names a fix; or put a stronger model first. " +
	"To report the reply: `tsugi runs case REQUEST STORE`."

func (t Trouble) advice(flags Flags) string {
	remedy := cmp.Or(remedies[t.Kind], "`tsugi explain REQUEST STORE` says why, and `tsugi doctor MODELS` what to change.")
	return strings.NewReplacer(" MODELS", flags.Models, " STORE", flags.Store, "REQUEST", t.Request).Replace(remedy)
}
