package effect

import (
	"fmt"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// Withheld is a call that must not go out.
type Withheld struct {
	Call    llm.Call
	Effect  string // the ID of the effect that it would repeat
	Why     string // for the record
	Told    string // for the model, as the call's result
	Refusal string // for the client, if the model insists
}

func withhold(req Request, call llm.Call, m *match, e *Effect) Withheld {
	w := Withheld{Call: call, Effect: e.ID}
	toModel, toUser, since, rest := "this same call", "the call of "+call.Name, "", ""
	remedy := "run it yourself or from a new conversation"
	if m.script != nil {
		toModel, toUser = "the command "+m.line(), m.line()
		if m.rule.Repeat != config.RepeatNever {
			since, remedy = ", and nothing has been done since", "run it yourself, or have the agent check first"
		}
		if !m.command.Alone() {
			rest = " None of this script was run: send its other commands without that one."
		}
	}
	switch {
	case e.State != Succeeded:
		w.Why = "it was sent before, and its result never arrived"
		w.Told = "Not run: " + toModel + " was sent before, and its result never arrived, so it may have taken effect. " +
			"Check whether it did in some other way, and go on from there." + rest
		w.Refusal = "tsugi did not repeat " + toUser + ": it was sent once already and its result never arrived, " +
			"so it may have taken effect. Check whether it did. If not, " + remedy + "."
		return w
	case req.predates(e) && len(e.sentIn(req)) == 0:
		w.Why = "a conversation with the same words had just made it"
		w.Told = "Not run: a conversation with the same words as this one has just made this same call. Do not make it " +
			"again now. Tell the user so, and that they can ask for it in a new message if it is to be made once more."
		w.Refusal = "tsugi did not send " + toUser + ": a conversation with the same words has just made it. " +
			"If you want it done once more, say so in a new message."
		return w
	}
	outcome, next := "has already succeeded", "Go on with the rest of the task."
	if e.Unverified {
		outcome, next = "has already been tried", "If its result does not show that it worked, check that before you try again."
	}
	w.Why = "it " + outcome
	w.Told = "Not run again: " + toModel + " " + outcome + since + ". " + next + rest
	w.Refusal = "tsugi did not repeat " + toUser + ": it " + outcome + " in this turn. If you want it done once more, ask again."
	result := e.Result
	if !req.Run.Named { // what the ledger has may be another conversation's
		result = e.resultIn(req)
	}
	if result != "" {
		w.Told += " Its result was:\n" + result
	}
	return w
}

// withholdDouble is for a command that one reply has twice, in a script that cannot be left out.
func withholdDouble(call llm.Call, m *match) Withheld {
	return Withheld{
		Call: call, Effect: m.identity, Why: "the reply would run one command twice",
		Told:    "Not run: this reply would run " + m.line() + " twice. Make its calls again, with that command once.",
		Refusal: "tsugi did not send the model's calls: they would run " + m.line() + " twice.",
	}
}

func (m *match) line() string { return fmt.Sprintf("`%.200s`", m.command.Line) }
