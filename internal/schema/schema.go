// Package schema converts a call's arguments without loss and checks them against the tool's JSON Schema. It also
// rewrites a schema in the dialect that a backend takes.
//
// It checks what decides the meaning of a call: types, required and unknown members, enum and const, at every depth
// and through local references and combinators. Bounds and patterns are the client's to judge, and only Check looks
// at them. Whatever it cannot read allows anything, so it is never stricter than a client.
package schema

import (
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/rawjson"
)

// A Schema describes one value. The zero Schema allows anything.
type Schema struct{ root, node rawjson.Value }

// Load reads a schema. It refers to raw, which must not change.
func Load(raw []byte) Schema {
	root, _ := rawjson.Parse(raw) // what does not parse is absent, and allows anything
	return Schema{root, root}
}

// Property returns the schema of a member, which is the zero Schema if s does not list it.
func (s Schema) Property(name string) Schema {
	for _, part := range s.parts() {
		if p := part.get("properties").get(name); p.node.Exists() {
			return p
		}
	}
	return Schema{}
}

// Lists reports whether s lists a member of that name.
func (s Schema) Lists(name string) bool { return s.Property(name).node.Exists() }

// Names yields the members that s lists.
func (s Schema) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, part := range s.parts() {
			for name := range part.get("properties").node.Members() {
				if !yield(name.Decode()) {
					return
				}
			}
		}
	}
}

// Open reports whether s has no list of members, not even an empty one.
func (s Schema) Open() bool {
	return !slices.ContainsFunc(s.parts(), func(part Schema) bool { return part.get("properties").node.Exists() })
}

// Expects reports whether s lists a member of that name or provides for members that it does not list.
func (s Schema) Expects(name string) bool {
	return s.Lists(name) || s.Open() || slices.ContainsFunc(s.parts(), func(part Schema) bool {
		others := part.get("additionalProperties").node
		return others.Exists() && !isFalse(others) || part.get("patternProperties").node.Exists()
	})
}

// Items returns the schema of an array's values.
func (s Schema) Items() Schema {
	for _, part := range s.parts() {
		if items := part.get("items"); items.node.Kind() == rawjson.KindObject {
			return items
		}
	}
	return Schema{}
}

// Kinds returns the kinds of value that s names, or none if it leaves the kind open.
func (s Schema) Kinds() []rawjson.Kind {
	var kinds []rawjson.Kind
	for _, part := range s.parts() {
		for _, name := range part.types() {
			kinds = append(kinds, types[name].kind)
		}
		for _, choice := range part.choices() {
			kinds = append(kinds, choice.Kind())
		}
	}
	return kinds
}

// IsObject reports whether s names no other kind of value than an object.
func (s Schema) IsObject() bool {
	return !slices.ContainsFunc(s.Kinds(), func(kind rawjson.Kind) bool { return kind != rawjson.KindObject })
}

// parts returns s and the schemas that it refers to or combines, up to a number that ends any cycle.
func (s Schema) parts() []Schema {
	const most = 64
	parts := []Schema{s}
	for i := 0; i < len(parts) && len(parts) < most; i++ {
		if target, ok := parts[i].target(); ok {
			parts = append(parts, target)
		}
		parts = slices.Concat(parts, parts[i].list("allOf"), parts[i].list("anyOf"), parts[i].list("oneOf"))
	}
	return parts
}

func (s Schema) get(keyword string) Schema { return Schema{s.root, s.node.Get(keyword)} }

func (s Schema) list(keyword string) []Schema {
	var list []Schema
	if array := s.get(keyword).node; array.Kind() == rawjson.KindArray {
		for item := range array.Items() {
			list = append(list, Schema{s.root, item})
		}
	}
	return list
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// target follows a $ref that is a pointer into the same document. No other kind is ever followed.
func (s Schema) target() (Schema, bool) {
	pointer, local := strings.CutPrefix(s.get("$ref").node.Str(), "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return Schema{}, false
	}
	at := Schema{s.root, s.root}
	for _, step := range strings.Split(pointer, "/")[1:] {
		if at.node.Kind() != rawjson.KindArray {
			at = at.get(pointerEscapes.Replace(step))
			continue
		}
		items := slices.Collect(at.node.Items())
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(items) {
			return Schema{}, false
		}
		at.node = items[i]
	}
	return at, at.node.Exists()
}

var types = map[string]struct {
	kind rawjson.Kind
	noun string
}{
	"null":    {rawjson.KindNull, "null"},
	"boolean": {rawjson.KindBool, "true or false"},
	"number":  {rawjson.KindNumber, "a number"},
	"integer": {rawjson.KindNumber, "a whole number"},
	"string":  {rawjson.KindString, "a string"},
	"array":   {rawjson.KindArray, "an array"},
	"object":  {rawjson.KindObject, "an object"},
}

// types returns the names under "type", or none if any is not a JSON Schema type.
func (s Schema) types() []string {
	var names []string
	if one := s.get("type").node; one.Kind() == rawjson.KindString {
		names = append(names, one.Str())
	}
	for _, item := range s.list("type") {
		names = append(names, item.node.Str())
	}
	for _, name := range names {
		if _, known := types[name]; !known {
			return nil
		}
	}
	return names
}

// choices returns the only values that s allows, if it has const or enum.
func (s Schema) choices() []rawjson.Value {
	if only := s.get("const").node; only.Raw() != nil {
		return []rawjson.Value{only}
	}
	return slices.Collect(s.get("enum").node.Items())
}
