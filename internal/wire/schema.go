package wire

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// notAtRoot are the keywords that Anthropic and OpenAI refuse at the root of a tool's schema.
var notAtRoot = []string{"oneOf", "anyOf", "allOf", "not", "enum", "const"}

// ToolSchema reads the schema of a tool's arguments, for Tool.Schema and Tool.LooseRoot.
func ToolSchema(v rawjson.Value) (schema []byte, loose bool) {
	for keyword := range v.Members() {
		loose = loose || slices.ContainsFunc(notAtRoot, keyword.Is)
	}
	return Object(v), loose || !v.Get("type").Is("object")
}

// plainRoot makes a schema that of an object, and puts in the description what its root may not hold. Calls are
// still checked against the client's schema.
func (p *Prompt) plainRoot(tool *llm.Tool) {
	root, _ := rawjson.Parse(tool.Schema) // it is a slice of a valid body
	var w, rules rawjson.Writer
	w.Object().Key("type").Str("object")
	if !root.Get("properties").Exists() {
		w.Key("properties").Object().EndObject()
	}
	for keyword, value := range root.Members() {
		if slices.ContainsFunc(notAtRoot, keyword.Is) {
			p.LeaveOut("schema keyword " + keyword.Decode() + " at the root, which is only described")
			rules.Name(keyword).Compact(value)
		} else if !keyword.Is("type") && value.Exists() {
			w.Name(keyword).Raw(value.Raw())
		}
	}
	if tool.Schema = w.EndObject().B; rules.B != nil {
		tool.Strict = false // it would forbid the arguments that only the rules name
		tool.Description = slices.Concat(tool.Description,
			rawjson.Escape("\n\nThe arguments must also fit this schema: {"+string(rules.B)+"}"))
	}
}

// FreeformSchema is that of a free-form tool which is offered as a function.
var FreeformSchema = []byte(`{"type":"object","properties":{"input":{"type":"string",` +
	`"description":"The whole input of the tool, as plain text."}},"required":["input"],"additionalProperties":false}`)

// FreeformArguments carries a free-form tool's text as arguments.
func FreeformArguments(input rawjson.String) []byte {
	w := rawjson.Writer{B: make([]byte, 0, len(input)+len(`{"input":""}`))}
	return w.Object().Key("input").Text(input).EndObject().B
}

// DescribeFreeform makes a tool a free-form one, and says in words what a backend of its own wire would enforce.
func DescribeFreeform(tool *llm.Tool, grammar rawjson.Value) {
	definition := grammar.Get("definition").Text()
	tool.Schema, tool.LooseRoot, tool.Grammar = FreeformSchema, false, len(definition) > 0
	words := "\n\nPass the free-form text as the string argument `input`."
	if tool.Grammar {
		words += " It must follow this " + cmp.Or(grammar.Get("syntax").Str(), "formal") + " grammar:\n"
	}
	tool.Description = slices.Concat(tool.Description, rawjson.Escape(words), definition)
}

// How a keyword holds schemas. Under the first kind, the names are the user's and not keywords.
var (
	holdsSchemasByName = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
	holdsData          = []string{"const", "default", "enum", "examples"}
)

// A stripper copies a schema without the keywords that the target refuses.
type stripper struct {
	rawjson.Writer
	prompt   *Prompt
	stripped bool
}

func (s *stripper) copy(schema rawjson.Value) {
	switch schema.Kind() {
	case rawjson.KindArray:
		s.Array()
		for item := range schema.Items() {
			s.copy(item)
		}
		s.EndArray()
	case rawjson.KindObject:
		s.Object()
		for keyword, value := range schema.Members() {
			s.member(keyword, value)
		}
		s.EndObject()
	default:
		s.Raw(schema.Raw())
	}
}

// rareKeywords are those that Gemini refuses. An enum is among them only if it is not of strings.
var rareKeywords = []string{
	"$schema", "$id", "$comment", "additionalProperties", "const", "enum", "exclusiveMinimum", "exclusiveMaximum",
	"multipleOf", "patternProperties", "propertyNames", "uniqueItems", "examples", "deprecated",
}

func (s *stripper) member(keyword rawjson.String, value rawjson.Value) {
	refused := slices.ContainsFunc(rareKeywords, keyword.Is)
	switch {
	case refused && (!keyword.Is("enum") || !allStrings(value)):
		s.stripped = true
		s.prompt.LeaveOut("schema keyword " + keyword.Decode())
	case slices.ContainsFunc(holdsData, keyword.Is):
		s.Name(keyword).Raw(value.Raw())
	case slices.ContainsFunc(holdsSchemasByName, keyword.Is):
		s.Name(keyword).Object()
		for name, inner := range value.Members() {
			s.Name(name)
			s.copy(inner)
		}
		s.EndObject()
	default:
		s.Name(keyword)
		s.copy(value)
	}
}

func allStrings(array rawjson.Value) bool {
	for item := range array.Items() {
		if item.Kind() != rawjson.KindString {
			return false
		}
	}
	return true
}
