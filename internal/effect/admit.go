package effect

import (
	"regexp"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// admits reports whether a tool's schema lets an argument hold that key. Package schema leaves bounds and patterns to
// the client, but a key that the client refuses would fail every release.
func admits(tool *llm.Tool, argument, key string) bool {
	if tool == nil || tool.Schema == nil {
		return true
	}
	if tool.Form != llm.Function {
		return false
	}
	const mostSteps = 1000                // which ends any cycle of references
	root, _ := rawjson.Parse(tool.Schema) // the request that holds it has been parsed
	w := &schemaWalk{root, mostSteps}
	return w.holds(root, func(object rawjson.Value) bool {
		property := object.Get("properties").Get(argument)
		if !property.Exists() {
			property = object.Get("additionalProperties")
		}
		return w.holds(property, func(node rawjson.Value) bool { return takes(node, key) })
	})
}

type schemaWalk struct {
	root  rawjson.Value
	steps int
}

// holds applies a test to a schema, and to those that it refers to or combines.
func (w *schemaWalk) holds(node rawjson.Value, test func(rawjson.Value) bool) bool {
	if w.steps--; w.steps < 0 || node.Kind() != rawjson.KindObject {
		return w.steps >= 0 && string(node.Raw()) != "false"
	}
	all := slices.Collect(node.Get("allOf").Items())
	if pointer, local := strings.CutPrefix(node.Get("$ref").Str(), "#/"); local {
		target := w.root
		for name := range strings.SplitSeq(pointer, "/") {
			target = target.Get(name)
		}
		all = append(all, target)
	}
	either := slices.AppendSeq(slices.Collect(node.Get("anyOf").Items()), node.Get("oneOf").Items())
	return test(node) && !slices.ContainsFunc(all, func(part rawjson.Value) bool { return !w.holds(part, test) }) &&
		(len(either) == 0 || slices.ContainsFunc(either, func(part rawjson.Value) bool { return w.holds(part, test) }))
}

// takes reports whether a schema's own keywords allow a key.
func takes(node rawjson.Value, key string) bool {
	types := node.Get("type")
	names := []rawjson.Value{types}
	if types.Kind() == rawjson.KindArray {
		names = slices.Collect(types.Items())
	}
	isString := func(name rawjson.Value) bool { return strings.EqualFold(name.Str(), "string") }
	longest := node.Get("maxLength")
	pattern, err := regexp.Compile(node.Get("pattern").Str())
	return (!types.Exists() || slices.ContainsFunc(names, isString)) &&
		!node.Get("enum").Exists() && !node.Get("const").Exists() &&
		node.Get("minLength").Int() <= len(key) && (!longest.Exists() || longest.Int() >= len(key)) &&
		(err != nil || pattern.MatchString(key))
}
