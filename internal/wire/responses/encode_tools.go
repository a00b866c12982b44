package responses

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// tools comes after input, whose items may hold definitions. Any tool not written by then goes as a plain function.
func (e *encoder) tools() {
	if len(e.prompt.Tools) == 0 || !e.prompt.Takes("tools") {
		return
	}
	start := len(e.B)
	e.Key("tools").Array()
	count := e.definitions("", e.prompt.Source.Get("tools"))
	for i := range e.prompt.Tools {
		if !e.offered[i] {
			e.function(&e.prompt.Tools[i])
			count++
		}
	}
	if e.EndArray(); count == 0 {
		e.B = e.B[:start]
	}
	e.choice()
	serial := e.prompt.Choice.Serial
	if (serial || e.prompt.Source.Get("parallel_tool_calls").Exists()) && e.field("parallel_tool_calls") {
		e.Bool(!serial)
	}
}

func (e *encoder) function(tool *llm.Tool) {
	e.Object().Key("type").Str("function").Key("name").Str(tool.Name)
	if len(tool.Description) > 0 {
		e.Key("description").Text(tool.Description)
	}
	schema := tool.Schema
	if schema == nil { // it has a Source, but the item that declared it is gone
		schema = wire.NoArguments
	}
	// Unless told otherwise, OpenAI makes a schema strict, and with that every optional argument required.
	e.Member("parameters", schema).Key("strict").Bool(tool.Strict).Raw(tool.Extra).EndObject()
}

// definitions copies those of the client's definitions that are still in the prompt, and counts them.
func (e *encoder) definitions(namespace string, list rawjson.Value) (count int) {
	for entry := range list.Items() {
		if namespace == "" && entry.Get("type").Is("namespace") {
			count += e.group(entry.Get("name").Str(), entry)
		} else if i, ok := e.catalog.index[keyOf(namespace, entry)]; ok {
			e.Raw(entry.Raw())
			e.offered[i] = true
			count++
		}
	}
	return count
}

// group copies a namespace or an item that holds definitions. With none left it is left out, unless it answers a call.
func (e *encoder) group(namespace string, group rawjson.Value) (count int) {
	start := len(e.B)
	e.Object()
	for name, value := range group.Members() {
		if e.Name(name); name.Is("tools") && value.Kind() == rawjson.KindArray {
			e.Array()
			count += e.definitions(namespace, value)
			e.EndArray()
		} else {
			e.Raw(value.Raw())
		}
	}
	if e.EndObject(); count == 0 && !group.Get("type").Is(forms[llm.Search].output) {
		e.B = e.B[:start]
	}
	return count
}

func (e *encoder) choice() {
	choice, source := e.prompt.Choice, e.prompt.Source.Get("tool_choice")
	var only []*llm.Tool
	for _, name := range choice.Only {
		if tool := e.prompt.Tool(name); tool != nil {
			only = append(only, tool)
		}
	}
	if choice.Mode == llm.ChoiceAuto && choice.Only == nil && !source.Exists() || !e.field("tool_choice") {
		return
	}
	switch asked := e.catalog.choice(source); {
	case source.Exists() && asked.Mode == choice.Mode && slices.Equal(asked.Only, choice.Only) &&
		len(only) == len(choice.Only):
		e.Raw(source.Raw())
	case len(choice.Only) == 0 || choice.Mode == llm.ChoiceNone:
		e.Str(wire.ChoiceModes[choice.Mode])
	case len(only) == 0:
		e.Str(wire.ChoiceModes[llm.ChoiceNone])
	case len(only) == 1 && choice.Mode == llm.ChoiceRequired:
		e.reference(only[0])
	default:
		e.Object().Key("type").Str("allowed_tools").Key("mode").Str(wire.ChoiceModes[choice.Mode]).Key("tools").Array()
		for _, tool := range only {
			e.reference(tool)
		}
		e.EndArray().EndObject()
	}
}

func (e *encoder) reference(tool *llm.Tool) {
	e.Object().Key("type")
	if tool.Source.Exists() {
		e.Raw(tool.Source.Get("type").Raw()).Member("server_label", tool.Source.Get("server_label").Raw())
	} else {
		e.Str("function")
	}
	if form := formOf(tool); form <= llm.Freeform && tool.Form != llm.Hosted {
		writeToolName(&e.Writer, tool, tool.Name)
	}
	e.EndObject()
}
