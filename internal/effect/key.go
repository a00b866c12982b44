package effect

import (
	"fmt"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
	"tsugi/internal/schema"
)

// shortestKey is the fewest hex digits that still make a key unique.
const shortestKey = 16

// Relax returns the tools as a model's calls are checked against them: where tsugi sets the key, the model may leave it
// out or write anything.
func Relax(rules []*config.Effect, tools []llm.Tool) []llm.Tool {
	relaxed := tools
	for _, rule := range rules {
		for i := range tools {
			if rule.KeyArgument == "" || !rule.Tools.Match(tools[i].Name) || tools[i].Schema == nil ||
				spell(rule, &tools[i], run.Digest()) == "" {
				continue
			}
			if &relaxed[0] == &tools[0] {
				relaxed = slices.Clone(tools)
			}
			relaxed[i].Schema = withFreeArgument(relaxed[i].Schema, rule.KeyArgument)
		}
	}
	return relaxed
}

// Unrelaxed checks against their own schemas the calls that Relax has spared, and that get no key after all.
func Unrelaxed(rules []*config.Effect, req *llm.Request, calls []llm.Call) error {
	for _, call := range calls {
		keyed := func(rule *config.Effect) bool { return rule.KeyArgument != "" && rule.Tools.Match(call.Name) }
		tool := req.Tool(call.Name)
		if tool == nil || tool.Schema == nil || !slices.ContainsFunc(rules, keyed) {
			continue
		}
		if found := (Request{Rules: rules, Body: req}).find(call); found == nil || !keyed(found[0].rule) {
			if _, err := schema.Coerce(tool.Schema, call.Arguments); err != nil {
				return fmt.Errorf("the call of %s misses its schema: %w", call.Name, err)
			}
		}
	}
	return nil
}

func withFreeArgument(schema []byte, argument string) []byte {
	root, _ := rawjson.Parse(schema) // the request that holds it has been parsed
	w := new(rawjson.Writer).Object().Members(root, "properties", "required").Key("required").Array()
	for name := range root.Get("required").Items() {
		if !name.Is(argument) {
			w.Raw(name.Raw())
		}
	}
	w.EndArray().Key("properties").Object()
	for name, property := range root.Get("properties").Members() {
		if w.Name(name); name.Is(argument) {
			w.Object().EndObject()
		} else {
			w.Raw(property.Raw())
		}
	}
	return w.EndObject().EndObject().B
}

// spell returns 32 hex digits as a key that the tool's schema admits: a UUID, the bare digits, or fewer of them. It
// returns "" if the rule names no key argument, or the schema provides for none of these.
func spell(rule *config.Effect, tool *llm.Tool, digits string) string {
	if rule.KeyArgument == "" || tool == nil || tool.Form != llm.Function {
		return ""
	}
	arguments := schema.Load(tool.Schema)
	uuid := digits[:8] + "-" + digits[8:12] + "-4" + digits[13:16] + "-8" + digits[17:20] + "-" + digits[20:]
	for _, key := range []string{uuid, digits, digits[:shortestKey]} {
		if arguments.Expects(rule.KeyArgument) && arguments.Admits(rule.KeyArgument, key) {
			return key
		}
	}
	return ""
}

// declaresKey reports whether a tool lists a rule's key among its arguments. One that it merely lets in, nothing may read.
func declaresKey(rule *config.Effect, tool *llm.Tool) bool {
	return rule.KeyArgument != "" && tool != nil && schema.Load(tool.Schema).Lists(rule.KeyArgument)
}

// keyed reports whether an effect's key protects a further release of it.
func (m *match) keyed(req Request, e *Effect) bool {
	tool := req.Body.Tool(m.tool)
	return e.Key != "" && declaresKey(m.rule, tool) && schema.Load(tool.Schema).Admits(m.rule.KeyArgument, e.Key)
}

// withKey returns the arguments with the key last, and all else as it was written.
func (m *match) withKey(key string) []byte {
	name := m.rule.KeyArgument
	return new(rawjson.Writer).Object().Members(m.arguments, name).Name(rawjson.Escape(name)).Str(key).EndObject().B
}
