package relay

import (
	"slices"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// judge completes a result from its response. What a response means depends on the kind of attempt that it answers.
func (d *dispatcher) judge(r *result, reprompt repair.Reprompt) {
	if r.Unholdable = r.response.endless; r.Fault == nil && r.Kind != route.Question {
		cfg := d.plan.Config()
		checker{req: d.req, cfg: cfg, reprompt: reprompt, record: d.record}.check(r)
		if r.Fault != nil { // its reason may quote the reply
			r.Fault.Message = backend.Redact(cfg.Backends[r.Model.Backend], r.Fault.Message)
		}
	}
	switch r.Kind {
	case route.Question:
		d.judgeAnswer(r, reprompt, &d.results[r.About])
	case route.Reminder:
		d.judgeReminded(r, &d.results[r.About])
	default:
		if r.Fault == nil && r.unsure == nil && d.announces(r) {
			r.Verdict = route.Announced
		}
	}
	if r.Fault != nil && r.reply != nil {
		if r.LastResort = route.AsCalls; r.reply.path == PathText {
			r.LastResort = route.AsText
		}
	}
}

// judgeAnswer reads the answer to a question. Only a yes makes the calls.
func (d *dispatcher) judgeAnswer(r *result, question repair.Reprompt, about *result) {
	if r.Fault != nil {
		return
	}
	end := r.response.end.End
	if end.Stop == llm.StopLength || !question.Confirms(about.response.conv, r.response.written, end.Calls, about.unsure.Calls) {
		r.Verdict = route.Declined
		return
	}
	r.reply = about.confirmed
	if d.record.Note(NoteUnsure, "confirmed"); about.Kind == route.Reminder {
		d.addAnnouncement(r.reply, &d.results[about.About])
	}
}

// judgeReminded reads the reply to a reminder, of which only the calls count.
func (d *dispatcher) judgeReminded(r, announcement *result) {
	switch {
	case r.Fault != nil:
		r.reply = announcement.reply // the last resort, if the call is a bad one and stays so
	case r.Verdict == route.Unsure:
	case len(r.reply.end.End.Calls) == 0:
		r.Verdict = route.Declined
	default:
		d.addAnnouncement(r.reply, announcement)
	}
}

// addAnnouncement gives the calls that a reminder brought the words that announced them, in place of their own.
func (d *dispatcher) addAnnouncement(calls *reply, announcement *result) {
	d.record.Note(NoteReminder, "the call came")
	wordless := slices.DeleteFunc(slices.Clone(calls.events), func(e llm.Event) bool {
		return e.Kind == llm.EventText || e.Kind == llm.EventNote || e.Kind == llm.EventStart
	})
	calls.events = slices.Concat(announcement.reply.events, wordless)
}

// announces reports whether a good reply stops where its call should have come.
func (d *dispatcher) announces(r *result) bool {
	end, conv := r.reply.end.End, r.response.conv
	if len(end.Calls) > 0 || end.Stop != llm.StopEnd || end.Native != "" || r.response.parted || len(conv.Tools) == 0 ||
		!d.plan.Route().Repair || d.req.Body.Format != nil || d.req.Run.Role == run.Side {
		return false
	}
	var text strings.Builder
	var reasoning string
	for _, event := range llm.Fold(slices.Concat(d.client.sent.events(), r.reply.events)) {
		switch event.Kind {
		case llm.EventText:
			text.WriteString(event.Text)
		case llm.EventReasoning:
			reasoning = event.Text
		default:
		}
	}
	return repair.Announces(conv, text.String(), reasoning)
}
