package ollama

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// defaultContext replaces Ollama's own default, which on most machines is too small for an agent's first request.
const defaultContext = 32768

type encoder struct {
	rawjson.Writer
	prompt *wire.Prompt
}

// thinking is the value of think for each effort. Ollama refuses any other level.
var thinking = [...]string{
	llm.EffortNone: `false`, llm.EffortMinimal: `"low"`, llm.EffortLow: `"low"`, llm.EffortMedium: `"medium"`,
	llm.EffortHigh: `"high"`, llm.EffortXHigh: `"high"`, llm.EffortMax: `"max"`,
}

// The messages come last, so that one turn's body starts as the one before did.
func encodeRequest(dst []byte, prompt *wire.Prompt) []byte {
	e := encoder{rawjson.Writer{B: dst}, prompt}
	e.Object().Key("model").Str(prompt.Target.Model).Key("stream").Bool(true).Key("truncate").Bool(false)
	e.Member("think", []byte(thinking[prompt.Effort]))
	if format := prompt.Format; format != nil && format.Schema != nil {
		e.Member("format", format.Schema)
	} else if format != nil {
		e.Key("format").Str("json")
	}
	e.options()
	e.tools()
	e.messages()
	return e.EndObject().B
}

func (e *encoder) options() {
	prompt := e.prompt
	// The window never follows the prompt's size: a change reloads the model, and so empties its cache.
	e.Key("options").Object().Key("num_ctx").Int(cmp.Or(prompt.Target.Context, defaultContext))
	if prompt.MaxTokens > 0 {
		e.Key("num_predict").Int(prompt.MaxTokens)
	}
	for name, value := range prompt.Sampling.Given {
		e.Member(name, value)
	}
	if len(prompt.Stop) > 0 {
		e.Key("stop").Strs(prompt.Stop)
	}
	e.EndObject()
}

// tools offers only those that the model may call, which is as near as this wire comes to a tool_choice.
func (e *encoder) tools() {
	choice := e.prompt.Choice
	if len(e.prompt.Tools) == 0 || choice.Mode == llm.ChoiceNone {
		return
	}
	if choice.Mode == llm.ChoiceRequired {
		e.prompt.LeaveOut("tool_choice")
	}
	if choice.Serial {
		e.prompt.LeaveOut("parallel_tool_calls")
	}
	e.Key("tools").Array()
	for i := range e.prompt.Tools {
		tool := &e.prompt.Tools[i]
		if len(choice.Only) > 0 && !slices.Contains(choice.Only, tool.Name) {
			continue
		}
		if tool.Strict {
			e.prompt.LeaveOut("strict")
		}
		e.Object().Key("type").Str("function").Key("function").Object().Key("name").Str(tool.Name)
		e.Key("description").Text(tool.Description).Key("parameters")
		e.parameters(tool.Schema)
		e.EndObject().EndObject()
	}
	e.EndArray()
}

// parameters writes a tool's schema. Ollama reads it into structs, and refuses the whole request for a valid schema
// that does not fit them.
func (e *encoder) parameters(schema []byte) {
	root, err := rawjson.Parse(schema)
	if err != nil { // the tool has none
		e.Raw(wire.NoArguments)
		return
	}
	e.schema(root, true)
}

func (e *encoder) schema(v rawjson.Value, root bool) {
	e.Object() // a schema that is just true becomes {}, which means the same
	for name, member := range v.Members() {
		switch kind := member.Kind(); {
		case name.Is("properties") && kind == rawjson.KindObject:
			e.Name(name).Object()
			for property, schema := range member.Members() {
				if string(schema.Raw()) != "false" {
					e.Name(property)
					e.schema(schema, false)
				}
			}
			e.EndObject()
		case name.Is("anyOf") && kind == rawjson.KindArray:
			e.Name(name).Array()
			for schema := range member.Items() {
				e.schema(schema, false)
			}
			e.EndArray()
		case name.Is("type") && root:
			e.Name(name).Str("object")
		case name.Is("required") && kind != rawjson.KindArray:
			e.prompt.LeaveOut("a schema's required that is not a list")
		default:
			e.Name(name).Raw(member.Raw())
		}
	}
	e.EndObject()
}
