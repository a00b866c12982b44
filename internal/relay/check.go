package relay

import (
	"bytes"
	"errors"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/schema"
	"tsugi/internal/store"
)

// A checker decides whether a whole response is a good reply, mending its form where that is allowed.
type checker struct {
	req      *Request
	cfg      *config.Config
	reprompt repair.Reprompt // what the model was asked beyond the request, if anything
	record   *store.Request
}

// check sets a result's reply or its fault. It sets both where the reply is what a direct connection would have given
// the client, and can do no harm.
func (c checker) check(r *result) {
	resp, end := &r.response, r.response.end.End
	cut := end.Stop == llm.StopLength || end.Stop == llm.StopRefusal
	if len(end.Calls) == 0 {
		found := repair.Result{Verdict: repair.Text}
		if resp.scanner != nil {
			found = resp.inContext(resp.scanner.End(cut))
		}
		r.reply, r.Fault = c.checkWritten(r, found, cut)
		return
	}
	if r.reply, r.Fault = c.checkNative(r, cut); r.Fault != nil && r.broken == nil {
		for _, call := range end.Calls {
			_, err := rawjson.Parse(call.Arguments)
			r.broken = append(r.broken, repair.BrokenCall{Name: call.Name, Arguments: call.Arguments, Incomplete: cut || err != nil})
		}
	}
}

// checkNative checks structured calls.
func (c checker) checkNative(r *result, cut bool) (*reply, *llm.Fault) {
	resp, end := &r.response, r.response.end.End
	// Blank arguments usually mean none. At a cut they may be ones that never came.
	blank := func(call llm.Call) bool { return len(bytes.TrimSpace(call.Arguments)) == 0 }
	if end.Stop == llm.StopRefusal || cut && slices.ContainsFunc(end.Calls, blank) {
		return nil, llm.Faultf(llm.Broken, "the reply was cut off in a call (%s)", stopNames[end.Stop])
	}
	var held []llm.Event
	if resp.scanner != nil {
		held = resp.scanner.Flush()
	}
	conv := resp.conv
	conv.Tools = append(slices.Clip(conv.Tools), nativeOnlyTools(c.req, r.Model, resp.prompt, end.Calls)...)
	calls, err := repair.CheckCalls(conv, end.Calls)
	for i := range calls {
		calls[i].Name = resp.prompt.ClientName(calls[i].Name) // a near miss may be one of the backend's name for the tool
	}
	mismatch := errors.Is(err, repair.ErrSchema)
	if err == nil {
		err = effect.Unrelaxed(c.cfg.Effects, c.req.Body, calls)
		mismatch = err != nil
	}
	switch {
	case mismatch:
		r.mismatched = calls
		return r.newReply(PathNative, resp.prose.ending(held), calls), llm.AsFault(err, llm.SchemaMismatch)
	case err != nil:
		return nil, llm.AsFault(err, llm.Broken)
	case c.reprompt.Prompt != "" || !slices.EqualFunc(end.Calls, calls, sameShape):
		// A call that tsugi asked for or reshaped is not the model's alone, so it passes the guard as a written one does.
		if found := repair.GuardCalls(resp.conv, calls); found.Verdict != repair.Calls {
			resp.written += found.Source
			found.Prose, found.Held = held, append(slices.Clip(held), llm.Event{Kind: llm.EventText, Text: found.Source})
			end.Stop, end.Held = llm.StopEnd, nil
			return c.checkWritten(r, found, false)
		}
	}
	return c.checkLoop(r, r.newReply(PathNative, resp.prose.ending(held), calls))
}

// checkWritten checks what repair found in the text.
func (c checker) checkWritten(r *result, found repair.Result, cut bool) (*reply, *llm.Fault) {
	tooMany := len(found.Calls) > 1 && c.req.Body.Choice.Serial
	if r.Kind == route.Reminder && found.Verdict == repair.Unsure && !found.Doubted {
		found.Verdict = repair.Calls // the announcement speaks for it
	}
	if tooMany && found.Verdict == repair.Calls {
		found.Verdict, found.Reason = repair.Broken, "the reply makes several calls, and only one at a time is allowed"
	}
	if err := effect.Unrelaxed(c.cfg.Effects, c.req.Body, found.Calls); err != nil && found.Verdict == repair.Calls {
		found.Verdict, found.Reason = repair.Broken, err.Error()
	}
	if r.response.decoded {
		if err := c.reprompt.Check(found.Calls); err != nil {
			found.Verdict, found.Reason = repair.Broken, err.Error()
		}
	}
	switch found.Verdict {
	case repair.Calls:
		return c.checkLoop(r, r.repaired(found))
	case repair.Broken:
		r.broken, r.Unholdable = found.BrokenCalls, cut
		return nil, llm.Faultf(llm.Broken, "%s", found.Reason)
	case repair.Unsure:
		if r.unsure = &found; r.Model.Unsure != config.UnsureText && !tooMany {
			r.Verdict, r.confirmed = route.Unsure, r.repaired(found)
		}
		return r.newReply(PathText, r.response.prose.ending(found.Held), nil), nil
	}
	return c.checkText(r, r.response.prose.ending(found.Held))
}

// checkText checks a reply that makes no call.
func (c checker) checkText(r *result, text prose) (*reply, *llm.Fault) {
	reply, body := r.newReply(PathText, text, nil), c.req.Body
	switch stop := reply.end.End.Stop; {
	case r.Kind == route.Reminder:
		return reply, nil // no call is a good answer to it
	case text.spoke && stop == llm.StopCalls:
		return reply, llm.Faultf(llm.Broken, "the reply ends as if with a tool call, but holds none")
	case text.spoke && stop == llm.StopEnd && body.Format != nil:
		return reply, checkFormat(body.Format, reply.events)
	case text.spoke && !text.added && stopsShort(r.response.before):
		r.Unholdable = true
		return reply, llm.Faultf(llm.Broken, "the reply only repeats what was shown, which stops inside a sentence")
	case text.spoke:
		return reply, nil
	case stop == llm.StopSequence, stop == llm.StopLength && body.MaxTokens == 1:
		return reply, nil // the client's own setting ended it, and would end any other model's
	case stop == llm.StopRefusal:
		return nil, llm.Faultf(llm.Refused, "the provider's filter gave a refusal, and no answer")
	case stop == llm.StopLength:
		return nil, llm.Faultf(llm.Empty, "the reply is empty: it reached its token limit before any text or tool call")
	}
	return nil, llm.Faultf(llm.Empty, "the reply is empty: it has no text and no tool call")
}

func (c checker) checkLoop(r *result, reply *reply) (*reply, *llm.Fault) {
	calls, body, repeats := reply.end.End.Calls, c.req.Body, c.cfg.Limits.Repeats
	if !run.Loops(body, effect.AsBefore(c.cfg.Effects, body.Messages, calls), repeats) {
		return reply, nil
	}
	c.record.Note(NoteLoop, calls[0].Name)
	r.Unholdable = true
	return reply, llm.Faultf(llm.Broken, "this is a loop: the same call of %s has just had the same result %d times, "+
		"so it needs another call or an answer", calls[0].Name, repeats)
}

func checkFormat(format *llm.Format, events []llm.Event) *llm.Fault {
	text := []byte(llm.PlainText(llm.ReplyMessage(events).Blocks))
	value, err := rawjson.Parse(text)
	if err == nil && value.Kind() == rawjson.KindObject {
		var fitted []byte
		if fitted, err = schema.Coerce(format.Schema, value.Raw()); err == nil && !bytes.Equal(fitted, value.Raw()) {
			err = errors.New("a value has the wrong JSON type")
		}
	}
	if err != nil {
		return llm.Faultf(llm.Broken, "the reply is not the JSON that was asked for: %v", err)
	}
	return nil
}

// inContext weighs calls again after prose that the scanner has not seen, such as what another attempt sent. It may
// have announced an example.
func (r *response) inContext(found repair.Result) repair.Result {
	if (r.before != "" || r.parted) && found.Verdict == repair.Calls &&
		repair.Read(r.conv, r.before+"\n"+r.written, false).Verdict != repair.Calls {
		found.Verdict = repair.Unsure
	}
	return found
}

// sameShape reports whether a call has the name and the keys that the model gave it.
func sameShape(given, judged llm.Call) bool {
	if given.Name != judged.Name || bytes.Equal(given.Arguments, judged.Arguments) {
		return given.Name == judged.Name
	}
	before, err := schema.Arguments(given.Arguments)
	after, _ := rawjson.Parse(judged.Arguments) // they have been judged whole
	for key := range before.Members() {
		if err == nil && after.Get(key.Decode()).Raw() == nil {
			return false
		}
	}
	return true
}
