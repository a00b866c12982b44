package relay

import (
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// The second asks: a correction, a question and a reminder. Each goes to the model whose reply it is about, and only
// adds to the prompt, so the cache stays warm.

// answer makes an attempt at the reply. earlier is the model's last bad one, if it has given any.
func (x *exchange) answer(attempt route.Attempt, earlier *try) *try {
	if attempt.Correct == nil || earlier == nil {
		return x.try(attempt, addition{messages: x.handOver()})
	}
	mayHold := !earlier.unheld
	earlier.unheld = true
	return x.holding(attempt, func(hold bool) addition {
		ask := repair.Correction(earlier.conv, earlier.fault.Message, earlier.faulty, hold && mayHold)
		add := addition{ask: ask, messages: earlier.exchanged(ask)}
		if len(earlier.missed) > 0 {
			add.messages = answered(earlier.missed, func(llm.Call) string { return ask.Prompt })
		}
		if ask.Schema == nil {
			add.messages = append(add.messages, x.handOver()...)
		}
		return add
	})
}

// exchanged returns the model's reply, and what it is then asked.
func (t *try) exchanged(ask repair.Reprompt) []llm.Message {
	return []llm.Message{llm.Say(llm.Assistant, t.written), llm.Say(llm.User, ask.Prompt)}
}

// holding holds an attempt's answer to a schema where the backend can, and asks in words where it cannot or refuses to.
func (x *exchange) holding(attempt route.Attempt, add func(hold bool) addition) *try {
	hold := x.config.Backends[attempt.Model.Backend].Quirks.Has(quirk.HoldsFormat) && x.Request.Format == nil
	t := x.try(attempt, add(hold))
	if t.ask.Schema != nil && t.fault != nil && t.fault.Kind == llm.Refused {
		if again, ok := x.trip.Again("ask in words", time.Now()); ok {
			return x.try(again, add(false))
		}
	}
	return t
}

// confirm asks the model whether it meant the calls of an unsure reply. Without a yes, the reply stands as text.
func (x *exchange) confirm(t *try) *try {
	switch {
	case t.unsure == nil:
	case x.confirms(t):
		x.note("unsure: confirmed")
		t.repaired(*t.unsure)
	default:
		x.note("unsure: left as text")
		t.finish(PathText, t.unsure.Held, nil)
	}
	return t
}

func (x *exchange) confirms(t *try) bool {
	calls := t.unsure.Calls
	if t.Model.Unsure == config.UnsureText || len(calls) > 1 && x.Request.Choice.Serial {
		return false
	}
	attempt, ok := x.trip.Again("unsure", time.Now())
	if !ok {
		return false
	}
	q := x.holding(attempt, func(hold bool) addition {
		ask := repair.Question(*t.unsure, hold)
		return addition{kind: question, ask: ask, messages: slices.Concat(t.messages, t.exchanged(ask))}
	})
	end := q.draft.end.End
	return q.fault == nil && end.Stop != llm.StopLength && q.ask.Confirms(t.conv, q.written, end.Calls, calls)
}

// remind asks once for a call that a reply announced and did not make. If none comes, the text stands. If a faulty one
// does, that is the attempt to recover from, with the text as its last resort.
func (x *exchange) remind(t *try) *try {
	if x.reminded || !t.announces() {
		return t
	}
	attempt, ok := x.trip.Again("reminder", time.Now())
	if !ok {
		return t
	}
	x.reminded = true
	ask := repair.Reminder()
	r := x.confirm(x.try(attempt, addition{kind: reminder, ask: ask, messages: slices.Concat(t.messages, t.exchanged(ask))}))
	switch {
	case r.fault == nil && len(r.reply.end.End.Calls) > 0:
		x.note("reminder: the call came")
		wordless := slices.DeleteFunc(r.reply.events, func(e llm.Event) bool {
			return e.Kind == llm.EventText || e.Kind == llm.EventNote || e.Kind == llm.EventStart
		})
		r.reply.events = append(t.reply.events, wordless...)
		return r
	case r.fault != nil && (r.fault.Kind == llm.Broken || r.fault.Kind == llm.SchemaMismatch) && !r.unheld:
		r.reply = t.reply
		return r
	}
	x.note("reminder: no call came")
	return t
}

// announces reports whether a good reply stops where its call should have come.
func (t *try) announces() bool {
	if t.fault != nil || t.unsure != nil || t.parted || !t.trip.Route().Repair || len(t.conv.Tools) == 0 ||
		t.Request.Format != nil || t.Run.Role == run.Side {
		return false
	}
	if end := t.reply.end.End; len(end.Calls) > 0 || end.Stop != llm.StopEnd || end.Native != "" {
		return false
	}
	var text strings.Builder
	var reasoning string
	for _, event := range llm.Fold(slices.Concat(t.sent.events(), t.reply.events)) {
		switch event.Kind {
		case llm.EventText:
			text.WriteString(event.Text)
		case llm.EventReasoning:
			reasoning = event.Text
		default:
		}
	}
	return repair.Announces(t.conv, text.String(), reasoning)
}
