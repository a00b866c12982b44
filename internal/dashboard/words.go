package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/relay"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// This file puts a request's record in sentences.

// A sentence is tsugi's words, and then any that are quoted from a backend or a reply.
type sentence struct {
	Tone        tone
	Text, Quote string
}

func say(format string, args ...any) sentence { return sentence{Text: fmt.Sprintf(format, args...)} }

func (s sentence) quoting(words fmt.Stringer) sentence {
	s.Quote = words.String()
	return s
}

func (s sentence) in(t tone) sentence {
	s.Tone = t
	return s
}

var faults = map[llm.FaultKind]string{
	llm.Down:           "did not answer",
	llm.KeyRejected:    "turned its key away",
	llm.Cut:            "broke off its reply",
	llm.Empty:          "gave an empty reply",
	llm.Broken:         "gave a broken reply",
	llm.SchemaMismatch: "made a call that does not fit its tool",
	llm.Refused:        "refused the request",
	llm.TooLong:        "had no room for the prompt",
	llm.Invalid:        "could not take the request",
	llm.NotAllowed:     "was not allowed",
	llm.OverBudget:     "was not covered by the budget",
	llm.Canceled:       "was interrupted",
}

// faultWords says what a model did, after its name.
func faultWords(kind llm.FaultKind, status int) string {
	words := cmp.Or(faults[kind], "had a fault")
	switch {
	case status == 0:
		return words
	case status == http.StatusTooManyRequests:
		words = "was at a rate limit or quota"
	case kind == llm.Down:
		words = "was unavailable"
	}
	return fmt.Sprintf("%s (HTTP %d)", words, status)
}

func faultSentence(a route.AttemptRecord) sentence {
	return sentence{bad, a.Model + " " + faultWords(a.Fault.Kind, a.Fault.Status), faultQuote(a.Fault)}
}

// faultQuote leaves out of a fault's message what faultWords has said.
func faultQuote(fault *llm.Fault) string {
	words := strings.TrimPrefix(fault.Message.String(), fmt.Sprintf("HTTP %d: ", fault.Status))
	return strings.TrimPrefix(words, "the reply is empty: ")
}

// A request is a record as the pages tell it.
type request struct {
	*store.Request
	Number  int  // in its run, from 1
	More    int  // how many others a list has that are like it
	AtLeast bool // there may be more than those
	NewOut  bool // other models are ruled out than in the request before, or for other reasons
}

// Label is the word for what became of it, which is also its class.
func (r request) Label() string {
	if trouble := r.Trouble(); trouble != "" {
		return string(trouble)
	} else if r.note(relay.NoteStopped) != nil {
		return "stopped"
	}
	return ""
}

// Who names the model that gave its reply.
func (r request) Who() string {
	if r.Failed() {
		return "no reply"
	}
	return cmp.Or(r.Model, "tsugi itself")
}

func (r request) note(kind store.NoteKind) *store.Note {
	if i := slices.IndexFunc(r.Notes, func(n store.Note) bool { return n.Kind == kind }); i >= 0 {
		return &r.Notes[i]
	}
	return nil
}

// Cause is the one sentence that a list has for it.
func (r request) Cause() sentence {
	var failures []string
	var last sentence
	for _, a := range r.Decision.Attempts {
		if a.Failed() {
			last = faultSentence(a)
			failures = append(failures, last.Text)
		}
	}
	last.Text, last.Tone = strings.Join(slices.Compact(failures), ", then "), ""
	switch r.Trouble() {
	case store.Failed:
		if attempts := r.Decision.Attempts; len(attempts) == 0 {
			return say("No model was called").quoting(r.Error)
		} else if !attempts[len(attempts)-1].Failed() {
			return say("The request failed").quoting(r.Error)
		}
	case store.Stuck:
		return r.stuck().in("")
	case store.Rescued:
		last.Text = r.Model + " answered after " + cmp.Or(last.Text, "a fault")
	case store.Withheld:
		return noteSentence(*r.note(store.NoteWithheld)).in("")
	case store.Repaired:
		return say("%s wrote %s as text, and the agent got a real call", r.Model, r.repairedNames())
	case store.Flawed:
	}
	return last
}

func (r request) repairedNames() string {
	if r.Repair == nil {
		return "a call"
	}
	var names []string
	for _, call := range r.Repair.Calls {
		names = append(names, call.Name)
	}
	return strings.Join(slices.Compact(names), ", ")
}

func (r request) stuck() sentence {
	d := &r.Decision
	s := say("The run was stuck, and its model was told so")
	switch {
	case d.Progress == progress.Stop:
		s = say("The run was stuck, and no model took over, so tsugi ended the turn")
	case d.Progress == progress.Escalation && len(d.Ranked) > 0:
		s = say("The run was stuck, so the rest of the turn was escalated to %s", d.Ranked[0].Model)
	}
	if loop := r.note(relay.NoteLoop); loop != nil {
		s = s.quoting(loop.Detail.Map(func(tools string) string { return "it kept calling " + tools }))
	}
	return s.in(warning)
}

// Story tells all that was unusual about it, in the order in which it happened.
func (r request) Story() (story []sentence) {
	d := &r.Decision
	if d.Progress != "" {
		story = append(story, r.stuck())
	}
	for i, out := range r.RuledOut() {
		if r.NewOut && (d.Result != route.Moved || d.RuledOut[i].Model != d.Home) { // or else the move tells it
			story = append(story, out)
		}
	}
	if d.Result == route.Switched {
		story = append(story, r.Change())
	}
	// The record does not say which attempt's calls were withheld, but it was before any follow-up.
	followUp := slices.IndexFunc(d.Attempts, func(a route.AttemptRecord) bool { return a.Kind == route.FollowUp })
	told := func(note store.Note) bool { return note.Kind == store.NoteWithheld && followUp >= 0 }
	for i, a := range d.Attempts {
		if i == followUp {
			story = append(story, r.noteSentences(told)...)
		}
		story = append(story, attemptSentences(a, i > 0 && d.Attempts[i-1].Fault.NamesQuirk())...)
	}
	if d.Result == route.Moved {
		story = append(story, r.Change())
	}
	story = append(story, r.noteSentences(func(note store.Note) bool { return note.Kind != relay.NoteLoop && !told(note) })...)
	if r.Failed() {
		story = append(story, say("The request failed, with status %d", r.Status).quoting(r.Error).in(bad))
	}
	return story
}

func (r request) noteSentences(wanted func(store.Note) bool) (story []sentence) {
	for _, note := range r.Notes {
		if wanted(note) {
			story = append(story, noteSentence(note))
		}
	}
	return slices.Compact(story)
}

var attemptKinds = map[route.Kind]string{
	route.Fallback:   "%s was tried next",
	route.Retry:      "%s was asked again",
	route.Correction: "%s was shown its mistake, and asked again",
	route.Question:   "%s was asked whether it meant to make its call",
	route.Reminder:   "%s announced a call without making one, and was reminded",
	route.FollowUp:   "The agent never saw that call. %s was told why, and was asked to go on",
}

// attemptSentences tells why an attempt was made, unless it only repeats the last in another form, and how it failed.
func attemptSentences(a route.AttemptRecord, variant bool) (story []sentence) {
	if format := attemptKinds[a.Kind]; format != "" && !variant {
		if a.Kind == route.Fallback && a.Fault == nil {
			format = "%s took over"
		}
		story = append(story, say(format, a.Model))
	}
	if a.Failed() {
		story = append(story, faultSentence(a))
	} else if a.Fault != nil {
		story = append(story, say("%s was asked again, working around %s", a.Model, a.Fault.Quirks).quoting(a.Fault.Message))
	}
	return story
}

// Change says why the request gave its run, or its turn, to another model.
func (r request) Change() sentence {
	switch d := &r.Decision; d.Result {
	case route.Switched:
		return say("The run switched from %s to %s, as %s", d.Home, d.State.Home, r.why())
	case route.Moved:
		return r.moved()
	}
	return r.stuck()
}

func (r request) moved() sentence {
	d := &r.Decision
	from := d.Home
	if from == "" && len(d.Ranked) > 0 {
		from = d.Ranked[0].Model
	}
	why := "had to be rescued several times in a row"
	for _, a := range d.Attempts {
		if a.Model == from && a.Failed() && slices.Contains([]llm.FaultKind{llm.Down, llm.KeyRejected, llm.TooLong, llm.OverBudget}, a.Fault.Kind) {
			why = faultWords(a.Fault.Kind, a.Fault.Status)
		}
	}
	if !slices.ContainsFunc(d.Attempts, func(a route.AttemptRecord) bool { return a.Model == from }) {
		why = "was resting after a fault"
	}
	s := say("The run moved from %s to %s, as %[1]s %[3]s", from, d.State.Home, why)
	if i := slices.IndexFunc(d.RuledOut, func(out route.RuledOut) bool { return out.Model == from }); i >= 0 {
		s = say("The run moved from %s to %s, as %[1]s was ruled out", from, d.State.Home).quoting(d.RuledOut[i].Reason)
	}
	return s
}

func noteSentence(note store.Note) sentence {
	switch detail := note.Detail.String(); {
	case note.Kind == relay.NoteStayedText:
		return say("What looks like a call stayed text").quoting(note.Detail)
	case note.Kind == relay.NoteUnsure && detail == "confirmed":
		return say("The call might have been an example, and was made once the model confirmed it")
	case note.Kind == relay.NoteUnsure:
		return say("The call might have been an example, and was not confirmed, so it was not made")
	case note.Kind == store.NoteWithheld:
		return say("A call with a side effect was withheld").quoting(note.Detail).in(warning)
	case note.Kind == relay.NoteInPlace:
		return say("No other reply came of that, so the agent got a notice from tsugi in place of the call")
	case note.Kind == relay.NoteReminder:
		return say("After the reminder, %s", detail)
	case note.Kind == relay.NoteStopped:
		return say("The run was stopped %s", detail)
	case note.Kind == "":
		return sentence{}
	}
	return say("%s%s", strings.ToUpper(string(note.Kind[:1])), note.Kind[1:]).quoting(note.Detail)
}

// RuledOut says why each model that could not take the request could not.
func (r request) RuledOut() (story []sentence) {
	for _, out := range r.Decision.RuledOut {
		story = append(story, say("%s was ruled out", out.Model).quoting(out.Reason))
	}
	return story
}

var rankings = map[string]string{"order": "by the route's order", "cost": "by cost", "latency": "by speed", "balanced": "by cost and speed"}

// why gives the router's reason for its first choice, without the router's word for a run's model.
func (r request) why() string {
	d := &r.Decision
	first := "it ranks first " + rankings[d.Rank]
	if d.RuledOut != nil || slices.ContainsFunc(d.Ranked, func(s route.Score) bool { return s.Resting }) {
		first += " among the available models"
	}
	return strings.NewReplacer("it is the home", "it is the run's model", "the home", d.Home, "it ranks first", first).Replace(d.Why)
}

// Choice tells how its models were chosen, which is seldom unusual.
func (r request) Choice() (story []sentence) {
	d := &r.Decision
	if len(d.Ranked) > 0 && d.Progress != progress.Stop {
		story = append(story, say("%s came first on the route %s, as %s", d.Ranked[0].Model, d.Route, r.why()))
	}
	for _, score := range d.Ranked {
		if score.Resting {
			story = append(story, say("%s was resting after a fault", score.Model))
		}
	}
	story = append(story, r.RuledOut()...)
	if r.LeftOut != nil {
		story = append(story, sentence{Text: "Left out of the prompt", Quote: strings.Join(r.LeftOut, ", ")})
	}
	return story
}
