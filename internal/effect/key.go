package effect

import (
	"regexp"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// shortestKey is the fewest hex digits that still make a key unique.
const shortestKey = 16

// Prepare returns the calls with a stand-in key in each that is an effect, so that they can be checked against their
// schemas whether or not the model wrote a key. Ledger.Release sets the real one.
func Prepare(rules []*config.Effect, req *llm.Request, calls []llm.Call) []llm.Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		if m := find(rules, call); m != nil && m.arguments.Kind() == rawjson.KindObject {
			if key := m.spell(req.Tool(call.Name), m.identity); key != "" {
				calls[i].Arguments = m.withKey(key)
			}
		}
	}
	return calls
}

// spell returns 32 hex digits as a key that the tool's schema admits: a UUID, the bare digits, or fewer of them. It
// returns "" if the rule names no key argument, or the schema admits none of these.
func (m *match) spell(tool *llm.Tool, digits string) string {
	if m.rule.KeyArgument == "" {
		return ""
	}
	uuid := digits[:8] + "-" + digits[8:12] + "-4" + digits[13:16] + "-8" + digits[17:20] + "-" + digits[20:]
	for _, key := range []string{uuid, digits, digits[:shortestKey]} {
		if admits(tool, m.rule.KeyArgument, key) {
			return key
		}
	}
	return ""
}

// admits reports whether a tool's schema lets an argument hold that key.
func admits(tool *llm.Tool, argument, key string) bool {
	if tool == nil || tool.Schema == nil {
		return true
	}
	if tool.Form != llm.Function {
		return false
	}
	root, _ := rawjson.Parse(tool.Schema) // the request that holds it has been parsed
	property := root.Get("properties").Get(argument)
	if !property.Exists() {
		property = root.Get("additionalProperties")
	}
	if limit := property.Get("maxLength"); string(property.Raw()) == "false" || limit.Exists() && limit.Int() < len(key) {
		return false
	}
	if pattern, err := regexp.Compile(property.Get("pattern").Str()); err == nil && !pattern.MatchString(key) {
		return false
	}
	// The argument is checked alone, under the definitions that its schema may refer to.
	alone := new(rawjson.Writer).Object().Key("properties").Object().Member("key", property.Raw()).EndObject().
		Member("$defs", root.Get("$defs").Raw()).Member("definitions", root.Get("definitions").Raw()).EndObject()
	arguments := new(rawjson.Writer).Object().Key("key").Str(key).EndObject().B
	fitted, err := schema.Fit(alone.B, arguments)
	return err == nil && schema.Equal(fitted, arguments)
}

// withKey returns the arguments with the key last, and all else as it was written.
func (m *match) withKey(key string) []byte {
	name := m.rule.KeyArgument
	return new(rawjson.Writer).Object().Members(m.arguments, name).Name(rawjson.Escape(name)).Str(key).EndObject().B
}
