package relay

import (
	"bytes"
	"errors"
	"slices"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
	"tsugi/internal/run"
	"tsugi/internal/schema"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// judge decides what a finished reply amounts to. Beside a fault it returns what a direct connection would have
// given the client, where that can do no harm.
func (t *try) judge() (*draft, *llm.Fault) {
	end := t.draft.end.End
	cut := end.Stop == llm.StopLength || end.Stop == llm.StopRefusal
	if len(end.Calls) > 0 {
		reply, fault := t.judgeNative(end.Calls, cut)
		if fault != nil && t.faulty == nil {
			for _, call := range end.Calls {
				_, err := rawjson.Parse(call.Arguments)
				t.faulty = append(t.faulty, repair.BrokenCall{Name: call.Name, Arguments: call.Arguments, Incomplete: cut || err != nil})
			}
		}
		return reply, fault
	}
	result := repair.Result{Verdict: repair.Text}
	if t.scanner != nil {
		result = t.inContext(t.scanner.End(cut))
	}
	return t.judgeWritten(result, cut)
}

func (t *try) judgeWritten(result repair.Result, cut bool) (*draft, *llm.Fault) {
	if t.kind == reminder && result.Verdict == repair.Unsure && !result.Doubted {
		result.Verdict = repair.Calls // the announcement speaks for it
	}
	if len(result.Calls) > 1 && t.Request.Choice.Serial && result.Verdict == repair.Calls {
		result.Verdict, result.Reason = repair.Broken, "the reply makes several calls, and only one at a time is allowed"
	}
	if err := effect.Unrelaxed(t.config.Effects, t.Request, result.Calls); err != nil && result.Verdict == repair.Calls {
		result.Verdict, result.Reason = repair.Broken, err.Error()
	}
	if t.held {
		if err := t.ask.Check(result.Calls); err != nil {
			result.Verdict, result.Reason = repair.Broken, err.Error()
		}
	}
	switch result.Verdict {
	case repair.Calls:
		return t.checkLoop(t.repaired(result))
	case repair.Unsure:
		t.unsure = &result
		return &t.draft, nil
	case repair.Broken:
		t.faulty, t.unheld = result.BrokenCalls, cut
		return nil, llm.Faultf(llm.Broken, "%s", result.Reason)
	}
	return t.judgeText(t.finish(PathText, result.Held, nil))
}

func (t *try) judgeText(reply *draft) (*draft, *llm.Fault) {
	switch stop := reply.end.End.Stop; {
	case t.kind == reminder:
		return reply, nil // no call is a good answer to it
	case t.spoke && stop == llm.StopCalls:
		return reply, llm.Faultf(llm.Broken, "the reply ends as if with a tool call, but holds none")
	case t.spoke && stop == llm.StopEnd && t.Request.Format != nil:
		return reply, checkFormat(t.Request.Format, reply.events)
	case t.spoke && !t.added && stopsShort(t.before):
		t.unheld = true
		return reply, llm.Faultf(llm.Broken, "the reply only repeats what was shown, which stops inside a sentence")
	case t.spoke:
		return reply, nil
	case stop == llm.StopSequence, stop == llm.StopLength && t.Request.MaxTokens == 1:
		return reply, nil // the client's own setting ended it, and would end any other model's
	case stop == llm.StopRefusal:
		return nil, llm.Faultf(llm.Refused, "the provider's filter gave a refusal, and no answer")
	case stop == llm.StopLength:
		return nil, llm.Faultf(llm.Empty, "the reply is empty: it reached its token limit before any text or tool call")
	}
	return nil, llm.Faultf(llm.Empty, "the reply is empty: it has no text and no tool call")
}

func (t *try) judgeNative(native []llm.Call, cut bool) (*draft, *llm.Fault) {
	// Blank arguments usually mean none. At a cut they may be ones that never came.
	blank := func(call llm.Call) bool { return len(bytes.TrimSpace(call.Arguments)) == 0 }
	if stop := t.draft.end.End.Stop; stop == llm.StopRefusal || cut && slices.ContainsFunc(native, blank) {
		return nil, llm.Faultf(llm.Broken, "the reply was cut off in a call (%s)", stopNames[stop])
	}
	var held []llm.Event
	if t.scanner != nil {
		held = t.scanner.Flush()
	}
	conv := t.conv
	conv.Tools = append(slices.Clip(conv.Tools), t.deferredTools(native)...)
	for _, tool := range t.prompt.Tools {
		if tool.Form == llm.Hosted && t.chosen(tool.Name) {
			conv.Tools = append(conv.Tools, tool) // only its provider's own call of it can be right
		}
	}
	calls, err := repair.CheckCalls(conv, native)
	for i := range calls {
		calls[i].Name = t.prompt.ClientName(calls[i].Name) // a near miss may be one of the backend's name for the tool
	}
	missed := errors.Is(err, repair.ErrSchema)
	if err == nil {
		err = effect.Unrelaxed(t.config.Effects, t.Request, calls)
		missed = err != nil
	}
	switch {
	case missed:
		t.missed = calls
		return t.finish(PathNative, held, oneLine(calls)), llm.AsFault(err, llm.SchemaMismatch)
	case err != nil:
		return nil, llm.AsFault(err, llm.Broken)
	case t.ask.Prompt != "" || !slices.EqualFunc(native, calls, sameShape):
		if result := repair.GuardCalls(t.conv, calls); result.Verdict != repair.Calls {
			t.written += result.Source
			result.Prose, result.Held = held, append(slices.Clip(held), llm.Event{Kind: llm.EventText, Text: result.Source})
			t.draft.end.End.Stop, t.draft.end.End.Held = llm.StopEnd, nil
			return t.judgeWritten(result, false)
		}
	}
	return t.checkLoop(t.finish(PathNative, held, oneLine(calls)))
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

// oneLine respaces arguments that were written over several lines, which an event's data cannot hold.
func oneLine(calls []llm.Call) []llm.Call {
	for i, call := range calls {
		if bytes.ContainsAny(call.Arguments, "\r\n") {
			arguments, _ := rawjson.Parse(call.Arguments) // they have been judged whole
			calls[i].Arguments = new(rawjson.Writer).Compact(arguments).B
		}
	}
	return calls
}

func (t *try) repaired(result repair.Result) *draft {
	calls := oneLine(result.Calls)
	for i := range calls {
		calls[i].ID, calls[i].Name = wire.NewCallID(), t.prompt.ClientName(calls[i].Name)
	}
	reply := t.finish(PathRepaired, result.Prose, calls)
	reply.repair = store.NewRepair(result.Source, calls)
	return reply
}

// inContext weighs calls again after prose that the scanner has not seen, such as what another attempt sent. It may
// have announced an example.
func (t *try) inContext(result repair.Result) repair.Result {
	if (t.before != "" || t.parted) && result.Verdict == repair.Calls &&
		repair.Read(t.conv, t.before+"\n"+t.written, false).Verdict != repair.Calls {
		result.Verdict = repair.Unsure
	}
	return result
}

func (t *try) checkLoop(reply *draft) (*draft, *llm.Fault) {
	calls, repeats := reply.end.End.Calls, t.config.Limits.Repeats
	if !run.Loops(t.Request, effect.AsBefore(t.config.Effects, t.Request.Messages, calls), repeats) {
		return reply, nil
	}
	t.note("loop: " + calls[0].Name)
	t.unheld = true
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
