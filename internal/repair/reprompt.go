package repair

import (
	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A Reprompt is a second request to a model about its own reply: a correction, a question or a reminder.
//
// Local servers can constrain an answer to a JSON schema while the prompt, and so its cache, stays as it was. A small model
// cannot then get the form wrong. It is not shown the schema, so the words describe the form too.
type Reprompt struct {
	Prompt string
	Schema []byte // nil if the answer is not constrained

	tool    string // the one whose call is asked for again, if one is
	outline outline
	source  string // that call, as the model first wrote it
}

// Format returns what to ask of the backend, or nil.
func (p Reprompt) Format() *llm.Format {
	if p.Schema == nil {
		return nil
	}
	return &llm.Format{Name: "reply", Schema: p.Schema, Said: true}
}

// WantsJSON reports whether the answer may be JSON that only Reply makes sense of, so that it must be read whole.
func (p Reprompt) WantsJSON() bool { return p.Schema != nil || p.tool != "" }

// Reply turns a constrained answer into the ordinary reply that it stands for, to be judged like any other. It reports false
// if the answer was not constrained, as when a server ignores the schema.
func (p Reprompt) Reply(answer string) (reply string, constrained bool) {
	body := jsonBody().FindStringSubmatch(answer)
	switch {
	case !p.WantsJSON() || body == nil, p.Schema == nil && containsAny(body[1], `"`+p.tool+`"`, `"name"`, `"arguments"`):
		return answer, false
	case p.tool != "": // asked in words too, a model may send the arguments alone
		return Enveloped(llm.Call{Name: p.tool, Arguments: []byte(body[1])}), p.Schema != nil
	}
	literal, _ := wholeLiteral(body[1])
	if v, err := rawjson.Parse(literal); err == nil && v.Get(answerKey).Kind() == rawjson.KindString && count(v) == 1 {
		return v.Get(answerKey).Str(), true
	}
	return "<tool_call>" + body[1] + "</tool_call>", true
}

// jsonBody matches JSON, whole or not, less any reasoning, fence or stop token around it.
var jsonBody = lazy.Regexp(`(?s)^\s*(?:<think>.*?</think>\s*)?(?:` + "```\\w*" + `\s*)?((?:\{|\[\s*[{\]]).*?)\s*(?:` + "```" + `\s*)?(?:<[|/]?\w+\|?>\s*)*$`)

const answerKey = "answer"

// Enveloped writes calls as a model would.
func Enveloped(calls ...llm.Call) (text string) {
	for _, call := range calls {
		w := new(rawjson.Writer).Object().Key("name").Str(call.Name).Member("arguments", call.Arguments).EndObject()
		text += "<tool_call>" + string(w.B) + "</tool_call>"
	}
	return text
}

// callOrAnswer returns the schema of a call of any of the tools, or perhaps an answer.
func callOrAnswer(tools []llm.Tool, answer bool) []byte {
	w := new(rawjson.Writer).Object().Key("anyOf").Array()
	if answer {
		w.Raw([]byte(`{"type":"object","properties":{"` + answerKey + `":{"type":"string","minLength":1}},` +
			`"required":["` + answerKey + `"],"additionalProperties":false}`))
	}
	for _, tool := range tools {
		w.Object().Key("type").Str("object").Key("properties").Object()
		w.Key("name").Object().Key("enum").Array().Str(tool.Name).EndArray().EndObject()
		w.Member("arguments", argumentsSchema(tool.Schema)).EndObject()
		w.Member("required", []byte(`["name","arguments"]`)).Key("additionalProperties").Bool(false).EndObject()
	}
	return w.EndArray().EndObject().B
}

// argumentsSchema returns the plain part of a tool's schema. Servers compile it to a grammar, and fail on references,
// patterns and large bounds. The call is still checked against the whole schema.
func argumentsSchema(whole []byte) []byte {
	w := new(rawjson.Writer)
	if root, err := rawjson.Parse(whole); err == nil && root.Get("properties").Kind() == rawjson.KindObject {
		simplify(w, root)
		return w.B
	}
	return []byte(`{"type":"object"}`)
}

func simplify(w *rawjson.Writer, node rawjson.Value) {
	w.Object()
	for key, value := range node.Members() {
		switch kind := value.Kind(); {
		case key.Is("type"), (key.Is("enum") || key.Is("required")) && kind == rawjson.KindArray:
			w.Name(key).Compact(value)
		case key.Is("items"):
			simplify(w.Name(key), value)
		case key.Is("properties") && kind == rawjson.KindObject:
			w.Name(key).Object()
			for name, property := range value.Members() {
				simplify(w.Name(name), property)
			}
			w.EndObject()
		}
	}
	w.EndObject()
}
