package relay

import (
	"context"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// The notes that say what became of a reply's calls.
const (
	NoteStayedText store.NoteKind = "stayed text"
	NoteInPlace    store.NoteKind = "the client got a notice in place of the withheld call"
)

// A reply is what the client is still to get of a message: all that has not been streamed, and the calls. The zero
// value is none.
type reply struct {
	model  string
	head   wire.Head
	path   string
	events []llm.Event
	end    llm.End
	extra  []byte // of the last event

	source     *string  // the text that its calls were made of, if they were repaired
	whyText    string   // why what looks like a call in it is not one
	withheld   bool     // it stands in for calls that would have repeated an effect
	effects    []string // the tools of the effects among its calls
	keyless    bool     // one of those would happen again if it were sent again
	notice     bool     // it is tsugi's own
	stopped    bool     // it is the notice of a stop, so a repeat of its request is to be answered anew
	lastResort bool
}

// commit stores what must outlive a reply, and then sends the rest of it, its calls and its end, in one write.
func (r *Relay) commit(ctx context.Context, d *dispatcher, reply reply) {
	req, record, end := d.req, d.record, &reply.end
	if len(end.Calls) > 0 {
		end.Stop, end.Native = llm.StopCalls, ""
	} else if end.Stop == llm.StopCalls {
		end.Stop = llm.StopEnd
	}
	rest := append(reply.events, llm.Event{Kind: llm.EventEnd, End: end, Extra: reply.extra})
	whole := &savedReply{
		Model: reply.model, Head: reply.head, Path: reply.path, Events: llm.Fold(slices.Concat(d.client.sent.events(), rest)),
	}
	message := llm.ReplyMessage(whole.Events)

	record.Model, record.Path, record.Stop = reply.model, reply.path, stopNames[end.Stop]
	d.explain(reply)
	var checkpoint *store.Checkpoint
	if record.Run.Role != run.Side || req.Body.Keep {
		checkpoint = &store.Checkpoint{Request: req.Body, Hashes: req.prefix.Messages, Reply: message, Keep: req.Body.Keep}
	}
	if len(end.Calls) == 0 && end.Stop != llm.StopLength && !reply.lastResort {
		d.recordAnswer(ctx, message, reply.notice)
	}
	if !reply.stopped {
		if err := r.saved.saveUnderKey(ctx, req, whole); err != nil {
			record.Note(NoteReplyUnsaved, err.Error())
		}
	}
	if !req.Run.Named {
		record.Mark = req.history.Mark([]llm.Message{message})
	}
	r.enqueueRecord(req, record, checkpoint)
	if reply.stopped { // or another replica would take a retry for a new message
		r.store.CatchUp(ctx)
	}

	gone := ctx.Err() != nil // asked first, since a client may hang up the moment that it has the last event
	if err := send(d.client.sink, whole, rest); (gone || err != nil) && !reply.keyless && !reply.stopped {
		if err := r.saved.saveDropped(ctx, req, whole); err != nil {
			record.Note(NoteReplyUnsaved, err.Error())
		}
	}
}

// explain tells the record what became of the reply's calls.
func (d *dispatcher) explain(reply reply) {
	record := d.record
	if record.Effects = reply.effects; reply.source != nil {
		record.Repair = store.NewRepair(*reply.source, reply.end.Calls) // as they go out, with any key that the ledger gave them
	}
	if reply.whyText != "" && len(reply.end.Calls) == 0 {
		record.Notes = append(record.Notes, store.Note{Kind: NoteStayedText, Detail: private.Quote(reply.whyText)})
	}
	if reply.withheld {
		record.Note(NoteInPlace, "")
	}
}

// resend gives a repeated request the reply that it has already had.
func (r *Relay) resend(req *Request, saved *savedReply, sink Sink, record *store.Request) {
	record.Model, record.Path = saved.Model, saved.Path
	record.Note(NoteResent, saved.Head.ID)
	r.enqueueRecord(req, record, nil)
	_ = send(sink, saved, saved.Events) // the reply is still under its key, or else may be made anew
}

func send(sink Sink, of *savedReply, events []llm.Event) error {
	sink.SetModel(of.Model, of.Head)
	sink.Send(events...)
	return sink.Flush()
}
