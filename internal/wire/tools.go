package wire

import (
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

const maxToolName = 64

var noArguments = []byte(`{"type":"object","properties":{}}`)

func (p *Prompt) fitTools() {
	// Of the forms of tool_choice, only "this one" is known to every wire. The others become a shorter list.
	only := p.Choice.Only
	narrow := !p.Verbatim && len(only) > 0 && (len(only) > 1 || p.Choice.Mode != llm.ChoiceRequired)
	p.Choice.Only = nil

	tools := make([]llm.Tool, 0, len(p.Tools))
	for _, tool := range p.Tools {
		switch {
		case tool.Form == llm.Hosted && !p.Verbatim:
			p.LeaveOut("tool " + tool.Name)
		case !narrow || slices.Contains(only, tool.Name):
			tools = append(tools, p.fitTool(tool))
			if !narrow && slices.Contains(only, tool.Name) {
				p.Choice.Only = append(p.Choice.Only, p.targetName(tool.Name))
			}
		}
	}
	if p.Tools = tools; len(tools) == 0 {
		p.Choice = llm.Choice{}
	}
}

func (p *Prompt) fitTool(tool llm.Tool) llm.Tool {
	name, schema := p.targetName(tool.Name), tool.Schema
	if name != tool.Name {
		if p.names == nil {
			p.names = map[string]string{}
		}
		p.names[name] = tool.Name
	}
	if refused := p.Target.Quirks.RefusedSchemas; len(refused) > 0 {
		if parsed, err := rawjson.Parse(schema); err == nil {
			schema = stripSchema(new(rawjson.Writer), parsed, refused).B
		}
	}
	if p.Verbatim && name == tool.Name && len(schema) == len(tool.Schema) {
		return tool
	}
	if schema == nil {
		schema = noArguments
	}
	return llm.Tool{Name: name, Description: tool.Description, Schema: schema, Strict: tool.Strict}
}

// targetName shortens a tool's name, or respells it, in the same way on every turn.
func (p *Prompt) targetName(name string) string {
	if p.Verbatim && p.Wire != config.WireChat || p.lacks(llm.FeatureTools) || isPlain(name, maxToolName) {
		return name
	}
	const suffix = 8
	stem := []byte(name[:min(len(name), maxToolName-suffix-1)])
	for i, c := range stem {
		if !isPlainByte(c) {
			stem[i] = '_'
		}
	}
	return string(stem) + "_" + digest(name, suffix)
}

// How a keyword holds schemas. Under the first kind, the names are the user's and not keywords.
var (
	holdsSchemasByName = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
	holdsData          = []string{"const", "default", "enum", "examples"}
)

// stripSchema copies a schema without the refused keywords. An enum is refused only if it is not of strings.
func stripSchema(w *rawjson.Writer, schema rawjson.Value, refused []string) *rawjson.Writer {
	if schema.Kind() == rawjson.KindArray {
		w.Array()
		for item := range schema.Items() {
			stripSchema(w, item, refused)
		}
		return w.EndArray()
	}
	if schema.Kind() != rawjson.KindObject {
		return w.Raw(schema.Raw())
	}
	w.Object()
	for keyword, value := range schema.Members() {
		switch {
		case slices.ContainsFunc(refused, keyword.Is) && (!keyword.Is("enum") || !allStrings(value)):
		case slices.ContainsFunc(holdsData, keyword.Is):
			w.Name(keyword).Raw(value.Raw())
		case slices.ContainsFunc(holdsSchemasByName, keyword.Is):
			w.Name(keyword).Object()
			for name, inner := range value.Members() {
				stripSchema(w.Name(name), inner, refused)
			}
			w.EndObject()
		default:
			stripSchema(w.Name(keyword), value, refused)
		}
	}
	return w.EndObject()
}

func allStrings(array rawjson.Value) bool {
	for item := range array.Items() {
		if item.Kind() != rawjson.KindString {
			return false
		}
	}
	return true
}
