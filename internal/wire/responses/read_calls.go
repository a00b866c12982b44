package responses

import (
	"bytes"
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// itemCall is the part of an item that calls use. Its text stays escaped, as a delta may end inside a character.
type itemCall struct {
	form            llm.ToolForm
	name, namespace string
	status          string
	extra           []byte

	opening, deltas, whole rawjson.String // the arguments as they were announced, streamed and stated at the end
}

// payload returns a copy of the arguments or free-form input in an item or a done event.
func payload(v rawjson.Value) rawjson.String {
	if form, _ := callForm(v); isBuiltin(form) {
		return rawjson.Escape(builtins[form].arguments(v))
	}
	value := v.Get("arguments")
	if !value.Exists() {
		value = v.Get("input")
	}
	if value.Kind() == rawjson.KindString || !value.Exists() {
		return bytes.Clone(value.Text())
	}
	return rawjson.Escape(value.Raw())
}

// hasArguments reports whether arguments are more than what backends put in place of those that they sent elsewhere.
func hasArguments(arguments rawjson.String) bool {
	return !arguments.Blank() && string(arguments) != "{}"
}

func (c *itemCall) state(arguments rawjson.String) {
	if hasArguments(arguments) || len(c.whole) == 0 {
		c.whole = arguments
	}
}

func (c *itemCall) arguments() rawjson.String {
	switch {
	case hasArguments(c.whole):
		return c.whole
	case hasArguments(c.opening) && !bytes.HasPrefix(c.deltas, c.opening):
		return slices.Concat(c.opening, c.deltas)
	case len(c.deltas) > 0:
		return c.deltas
	}
	return c.whole
}

func (r *reader) describeCall(it *item, body rawjson.Value) {
	it.form, _ = callForm(body)
	it.callID = cmp.Or(string(body.Get("call_id").Text()), it.callID)
	it.status = cmp.Or(body.Get("status").Str(), it.status)
	it.nameFrom(body)
	it.extra = r.unknown(body, "id", "type", "status", "call_id", "name", "namespace", "arguments", "input", "execution",
		"action", "actions", "operation")
}

func (c *itemCall) nameFrom(v rawjson.Value) {
	setOnce(&c.name, v.Get("name").Text())
	setOnce(&c.namespace, v.Get("namespace").Text())
}

// callPiece reads a delta of a call's arguments, or their end.
func (r *reader) callPiece(form llm.ToolForm, event rawjson.Value) {
	it := r.find(callItem, event, rawjson.Value{}, false)
	if it.name == "" {
		it.form = form
		it.nameFrom(event)
	}
	piece := event.Get("delta").Text()
	r.tally.CountBlank(piece)
	it.deltas = append(it.deltas, piece...)
	it.state(payload(event))
}

// calls returns the reply's calls, each once.
func (r *reader) calls() (calls []llm.Call, err error) {
	var tools *catalog
	type identity struct{ id, name, arguments string }
	seen := map[identity]bool{}
	for _, it := range r.items {
		if it.kind != callItem {
			continue
		}
		if tools == nil {
			tools = catalogOf(r.prompt)
		}
		key := newKey(rawjson.String(it.namespace).Decode(), rawjson.String(it.name).Decode(), it.form)
		call := llm.Call{ID: rawjson.String(it.callID).Decode(), Name: tools.name(key), Extra: it.extra}
		text := it.arguments()

		// Cut JSON shows that it was cut. Half a patch, or no arguments at all, would pass for whole.
		cut := it.status == "incomplete" || r.end.Stop != llm.StopEnd && it.status != "completed"
		switch _, declared := tools.index[key]; {
		case isBuiltin(it.form) && !declared: // a function may have its name
			return nil, llm.Faultf(llm.Broken, "the reply has a %s, and that tool is not declared", forms[it.form].call)
		case it.status == "incomplete" && r.end.Stop == llm.StopEnd, cut && (it.form == llm.Freeform || isBuiltin(it.form) || text.Blank()):
			return nil, llm.Faultf(llm.Broken, "the call of %s was cut off", call.Name)
		case it.form == llm.Freeform:
			call.Arguments = wire.FreeformArguments(text)
		case text.Blank() || string(text) == "null":
			call.Arguments = []byte("{}")
		default:
			call.Arguments = text.Bytes()
		}
		announcement := identity{id: cmp.Or(it.callID, it.id, it.index), name: call.Name}
		whole := identity{announcement.id, call.Name, string(call.Arguments)}
		if repeat := seen[whole] || seen[announcement] && !it.closed && text.Blank(); !repeat || whole.id == "" {
			seen[announcement], seen[whole] = true, true
			calls = append(calls, call)
		}
	}
	return calls, nil
}
