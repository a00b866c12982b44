package relay

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/schema"
	"tsugi/internal/seam"
	"tsugi/internal/wire"
)

// A validator decides whether a whole response is a good reply, mending its form where that is allowed. Beside a fault
// it gives the reply that a direct connection would have, where that can do no harm.
type validator struct {
	req      *Request
	cfg      *config.Config
	attempt  route.Attempt
	reprompt repair.Reprompt // what the model was asked beyond the request, if anything
	resp     *response
}

func (v validator) validate() judgement {
	end := v.resp.end.End
	if v.req.Body.Warming { // whatever token a backend had to be allowed, the client wants none
		end.Stop, end.Held, end.Native = llm.StopLength, nil, ""
		opening := slices.DeleteFunc(v.resp.prose.events, func(e llm.Event) bool { return e.Kind != llm.EventStart })
		return judgement{reply: v.reply(PathText, prose{events: opening}, nil)}
	}
	cut := isCut(end.Stop)
	if len(end.Calls) == 0 {
		found := repair.Result{Verdict: repair.Text}
		if v.resp.scanner != nil {
			found = v.resp.inContext(v.resp.scanner.End(cut))
		}
		return v.written(found, cut)
	}
	j := v.native(cut)
	if j.fault != nil && j.broken == nil {
		for _, call := range end.Calls {
			_, err := rawjson.Parse(call.Arguments)
			j.broken = append(j.broken, repair.BrokenCall{Name: call.Name, Arguments: call.Arguments, Incomplete: cut || err != nil})
		}
	}
	return j
}

// isCut reports whether a reply was ended for its model, by a limit or a filter.
func isCut(stop llm.Stop) bool { return stop == llm.StopLength || stop == llm.StopRefusal }

// native validates structured calls.
func (v validator) native(cut bool) judgement {
	resp, end := v.resp, v.resp.end.End
	if cut { // arguments that parse prove nothing: servers close a cut call, and more calls may have been meant
		return judgement{fault: llm.Faultf(llm.Broken, "the reply was cut off in a call (%s)", stopNames[end.Stop])}
	}
	var held []llm.Event
	if resp.scanner != nil {
		held = resp.scanner.Flush()
	}
	conv := resp.conv
	conv.Tools = append(slices.Clip(conv.Tools), nativeOnlyTools(v.req, v.attempt.Model, resp.prompt, end.Calls)...)
	calls, err := repair.CheckCalls(conv, end.Calls)
	for i := range calls {
		calls[i].Name = resp.prompt.ClientName(calls[i].Name) // a near miss may be one of the backend's name for the tool
	}
	mismatch := errors.Is(err, repair.ErrSchema)
	if err == nil {
		err = v.strictly(calls)
		mismatch = err != nil
	}
	switch {
	case mismatch:
		reply := v.reply(PathNative, resp.prose.ending(held), calls)
		return judgement{reply: reply, fault: llm.AsFault(err, llm.SchemaMismatch), mismatched: calls, schemaCannotFix: v.outOfBounds(calls)}
	case err != nil:
		return judgement{fault: llm.AsFault(err, llm.Broken)}
	case v.reprompt.Prompt != "" || !slices.EqualFunc(end.Calls, calls, sameShape):
		// A call that tsugi asked for or reshaped is not the model's alone, so it passes the guard as a written one does.
		if found := repair.GuardCalls(resp.conv, calls); found.Verdict != repair.Calls {
			resp.written += found.Source
			found.Prose, found.Held = held, append(slices.Clip(held), llm.Event{Kind: llm.EventText, Text: found.Source})
			end.Stop, end.Held = llm.StopEnd, nil
			return v.written(found, false)
		}
	}
	return judgement{reply: v.reply(PathNative, resp.prose.ending(held), calls)}
}

// strictly holds calls to what tsugi took out of the client's schemas.
func (v validator) strictly(calls []llm.Call) error {
	return cmp.Or(effect.Unrelaxed(v.cfg.Effects, v.req.Body, calls), v.resp.prompt.CheckBounds(calls))
}

// outOfBounds reports whether only other values could mend the calls, which a constrained correction may not bring.
func (v validator) outOfBounds(calls []llm.Call) bool {
	return errors.Is(v.resp.prompt.CheckBounds(calls), schema.ErrBounds)
}

// written validates what repair found in the text.
func (v validator) written(found repair.Result, cut bool) judgement {
	tooMany := len(found.Calls) > 1 && v.req.Body.Choice.Serial
	if v.attempt.Kind == route.Reminder && found.Verdict == repair.Unsure && !found.Doubted {
		found.Verdict = repair.Calls // the announcement speaks for it
	}
	if tooMany && found.Verdict == repair.Calls {
		found.Verdict, found.Reason = repair.Broken, "the reply makes several calls, and only one at a time is allowed"
	}
	if err := v.strictly(found.Calls); err != nil && found.Verdict == repair.Calls {
		found.Verdict, found.Reason = repair.Broken, err.Error()
	}
	if v.resp.decoded {
		if err := v.reprompt.Check(found.Calls); err != nil {
			found.Verdict, found.Reason = repair.Broken, err.Error()
		}
	}
	switch found.Verdict {
	case repair.Calls:
		return judgement{reply: v.repaired(found)}
	case repair.Broken:
		return judgement{fault: llm.Faultf(llm.Broken, "%s", found.Reason), broken: found.BrokenCalls, schemaCannotFix: cut}
	case repair.Unsure:
		j := judgement{reply: v.reply(PathText, v.resp.prose.ending(found.Held), nil), unsure: &found}
		j.reply.whyText = cmp.Or(found.Reason, "the words before it may announce an example")
		if v.attempt.Model.Unsure != config.UnsureText && !tooMany {
			j.verdict, j.confirmed = route.Unsure, v.repaired(found)
		}
		return j
	}
	j := v.text(v.resp.prose.ending(found.Held))
	if found.Shown {
		j.reply.whyText = found.Reason
	}
	return j
}

// text validates a reply that makes no call.
func (v validator) text(text prose) judgement {
	j, body := judgement{reply: v.reply(PathText, text, nil), onlyRepeats: text.spoke && !text.added}, v.req.Body
	switch stop := j.reply.end.Stop; {
	case v.attempt.Kind == route.Reminder: // no call is a good answer to it
	case text.spoke && stop == llm.StopCalls:
		j.fault = llm.Faultf(llm.Broken, "the reply ends as if with a tool call, but holds none")
	case text.spoke && stop == llm.StopEnd && body.Format != nil:
		weakened := v.resp.prompt.FormatChanged // the backend was not given the format as the client has it
		if weakened {
			j.reply.events = unfenced(text.events)
		}
		j.fault = checkFormat(body.Format, j.reply.events, weakened || body.Format.Strict)
	case text.spoke:
	case j.reply.end.WindowFull:
		return judgement{fault: llm.Faultf(llm.TooLong, "the prompt leaves no room in the window for a reply")}
	case stop == llm.StopSequence, stop == llm.StopLength && body.MaxTokens == 1:
		// The client's own setting ended it, and would end any other model's.
	case stop == llm.StopRefusal:
		return judgement{fault: llm.Faultf(llm.Refused, "the provider's filter gave a refusal, and no answer")}
	case stop == llm.StopLength:
		return judgement{fault: llm.Faultf(llm.Empty, "the reply is empty: it reached its token limit before any text or tool call")}
	default:
		return judgement{fault: llm.Faultf(llm.Empty, "the reply is empty: it has no text and no tool call")}
	}
	return j
}

func (v validator) reply(path string, text prose, calls []llm.Call) reply {
	for i, call := range calls {
		if bytes.ContainsAny(call.Arguments, "\r\n") { // which an event's data cannot hold
			arguments, _ := rawjson.Parse(call.Arguments) // they have been checked whole
			calls[i].Arguments = new(rawjson.Writer).Compact(arguments).B
		}
	}
	end := *v.resp.end.End
	end.Calls = calls
	end.Usage.Input = cmp.Or(end.Usage.Input, v.attempt.Tokens) // agents compact by this count, so an estimate beats a zero
	return reply{
		model: v.attempt.Model.Name, head: v.req.head(v.attempt), path: path, events: text.events, end: end, extra: v.resp.end.Extra,
	}
}

// repaired makes a reply of the calls that were found in the text.
func (v validator) repaired(found repair.Result) reply {
	calls := slices.Clone(found.Calls)
	for i := range calls {
		calls[i].ID, calls[i].Name = wire.NewCallID(), v.resp.prompt.ClientName(calls[i].Name)
	}
	reply := v.reply(PathRepaired, v.resp.prose.ending(found.Prose), calls)
	reply.source = &found.Source
	return reply
}

var fenced = lazy.Regexp("(?is)^\\s*```(?:json)?\\s*\n(.*?)\\s*```\\s*$")

// unfenced takes away a code fence that holds the whole of a reply's text.
func unfenced(events []llm.Event) []llm.Event {
	folded := llm.Fold(events)
	for i, event := range folded {
		if event.Kind == llm.EventText {
			folded[i].Text = fenced().ReplaceAllString(event.Text, "$1")
		}
	}
	return folded
}

func checkFormat(format *llm.Format, events []llm.Event, withBounds bool) *llm.Fault {
	text := []byte(llm.PlainText(llm.ReplyMessage(events).Blocks))
	value, err := schema.Parse(text)
	if err == nil {
		err = schema.Check(format.Schema, value)
	}
	if err != nil && (withBounds || !errors.Is(err, schema.ErrBounds)) {
		return llm.Faultf(llm.Broken, "the reply is not the JSON that was asked for: %v", err)
	}
	return nil
}

// inContext weighs calls again after prose that the scanner has not seen, such as what another attempt sent. It may
// have announced an example.
func (r *response) inContext(found repair.Result) repair.Result {
	if r.before == "" && !r.parted || found.Verdict != repair.Calls {
		return found
	}
	joined := seam.After(r.before)
	if whole := r.before + "\n" + joined.Join(r.written) + joined.Rest(); repair.Read(r.conv, whole, false).Verdict != repair.Calls {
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
