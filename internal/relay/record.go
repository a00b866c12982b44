package relay

import (
	"slices"
	"strings"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/secret"
	"tsugi/internal/store"
)

// The paths that a reply can take.
const (
	PathNative   = "native"
	PathText     = "text"
	PathRepaired = "repaired"
	PathRescued  = "rescued"
	PathFailed   = "failed"
)

// The kinds of note in a record.
const (
	NoteUnsure     store.NoteKind = "unsure"
	NoteReminder   store.NoteKind = "reminder"
	NoteLoop       store.NoteKind = "loop"
	NoteEffectRule store.NoteKind = "check `effects`"
	NoteLastResort store.NoteKind = "no model did better, so this reply goes out as it was"
	NoteCut        store.NoteKind = "a call was cut at the limit, and is not paid for again"
	NoteFiltered   store.NoteKind = "a content filter cut a call"
	NoteResent     store.NoteKind = "replayed the reply to request"
	NoteStopped    store.NoteKind = "stopped"
	NoteStopLifted store.NoteKind = "a new message lifted the stop"

	NoteStateUnread     store.NoteKind = "the run's state cannot be read"
	NoteStopUnread      store.NoteKind = "the run's stops cannot be read"
	NoteStopUnlifted    store.NoteKind = "the stop cannot be lifted"
	NoteBudgetUnread    store.NoteKind = "the budget cannot be read"
	NoteLedgerUnwritten store.NoteKind = "the effects ledger cannot be written"
	NoteReplyUnsaved    store.NoteKind = "the reply cannot be saved for a repeat"
)

var stopNames = [...]string{
	llm.StopEnd: "end", llm.StopCalls: "calls", llm.StopLength: "length", llm.StopSequence: "sequence",
	llm.StopRefusal: "refusal",
}

// noteProgress says in the record what repeats, if a step is taken about it.
func (d *dispatcher) noteProgress() {
	if status, step := d.plan.Progress(); step != "" {
		d.record.Notes = append(d.record.Notes, store.Note{Kind: NoteLoop, Detail: private.Quote(status.Tools())})
	}
}

// addAttempt counts an attempt into its request's record.
func addAttempt(record *store.Request, a route.Attempt, resp *response, notes []store.Note) {
	record.Model, record.Notes = a.Model.Name, append(record.Notes, notes...)
	if resp.prompt == nil {
		return
	}
	record.FirstToken = resp.firstToken
	for _, what := range resp.prompt.LeftOut {
		if !slices.Contains(record.LeftOut, what) {
			record.LeftOut = append(record.LeftOut, what)
		}
	}
}

// longestKept is more than a model writes in one reply, unless it has run away.
const longestKept = 1 << 20

// keepReply has the record keep a response that may have gone wrong, so that a case can be made of it.
func (d *dispatcher) keepReply(a route.Attempt, resp *response, j *judgement) {
	if d.record.NoContent || resp.prompt == nil || a.Kind == route.Question || resp.decoded {
		return
	}
	became := d.became(resp, j)
	if became == "" {
		return
	}
	kept := store.KeptReply{
		Attempt: len(d.results) + 1, Model: a.Model.Name, Became: became, Text: resp.written,
		Cut: resp.unfinished || isCut(resp.end.End.Stop),
	}
	// The guard writes out the calls that it stops. Those that failed their check are written in the same way.
	if calls := resp.end.End.Calls; len(calls) > 0 && j.fault != nil && !strings.HasSuffix(resp.written, "</tool_call>") {
		kept.Text, kept.Native = kept.Text+repair.Enveloped(calls...), true
	}
	if len(kept.Text) <= longestKept {
		d.record.Keep(kept, resp.conv, secret.Of(d.plan.Config().Secrets().Values...))
	}
}

// became says what was wrong with a response, or may have been. It returns "" for a good one, and where the backend failed.
func (d *dispatcher) became(resp *response, j *judgement) string {
	switch {
	case j.fault != nil:
		kind := j.fault.Kind
		if kind == llm.Empty || kind == llm.Broken || kind == llm.SchemaMismatch || kind == llm.Cut && resp.written != "" {
			return string(kind)
		}
	case j.unsure != nil:
		return string(NoteUnsure)
	case j.reply.path == PathRepaired:
		return PathRepaired
	case j.reply.path == PathText && d.plan.Role() != run.Side && (j.verdict == route.Announced || repair.NamesTool(resp.conv, resp.written)):
		return PathText
	}
	return ""
}

// enqueueRecord queues a record for the store. That comes before the reply's end, which a client may answer at once.
func (r *Relay) enqueueRecord(req *Request, record *store.Request, checkpoint *store.Checkpoint) {
	record.Duration = time.Since(req.Time)
	r.store.Record(*record, checkpoint)
}
