package schema

import (
	"regexp"
	"slices"

	"tsugi/internal/rawjson"
)

// Admits reports whether s lets a member hold that text. It is for a value that tsugi writes itself, which the client
// must not refuse, so unlike Coerce it heeds lengths and patterns.
func (s Schema) Admits(member, text string) bool {
	steps := 1000 // which ends any cycle of references
	return s.holds(&steps, func(object Schema) bool {
		property := object.get("properties").get(member)
		if !property.node.Exists() {
			property = object.get("additionalProperties")
		}
		return property.holds(&steps, func(part Schema) bool { return part.takes(text) })
	})
}

// holds applies a test to s, and to the schemas that it refers to or combines.
func (s Schema) holds(steps *int, test func(Schema) bool) bool {
	if *steps--; *steps < 0 || s.node.Kind() != rawjson.KindObject {
		return *steps >= 0 && !isFalse(s.node)
	}
	all, either := s.list("allOf"), append(s.list("anyOf"), s.list("oneOf")...)
	if target, ok := s.target(); ok {
		all = append(all, target)
	}
	return test(s) && !slices.ContainsFunc(all, func(part Schema) bool { return !part.holds(steps, test) }) &&
		(len(either) == 0 || slices.ContainsFunc(either, func(part Schema) bool { return part.holds(steps, test) }))
}

// takes reports whether the keywords of s itself allow a text that is not among any choices.
func (s Schema) takes(text string) bool {
	kinds, longest := s.types(), s.get("maxLength").node
	pattern, err := regexp.Compile(s.get("pattern").node.Str())
	return (kinds == nil || slices.Contains(kinds, "string")) && s.choices() == nil &&
		s.get("minLength").node.Int() <= len(text) && (!longest.Exists() || longest.Int() >= len(text)) &&
		(err != nil || pattern.MatchString(text))
}
