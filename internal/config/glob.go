package config

import (
	"slices"
	"strings"
)

// Globs are patterns in which * stands for any text, slashes too, and every other character for itself.
type Globs []string

// Match reports whether any pattern fits the whole name.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return matchGlob(pattern, name) })
}

func matchGlob(pattern, name string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !starred {
		return ok && name == ""
	}
	for ok {
		if literal, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(name, literal)
		}
		_, name, ok = strings.Cut(name, literal)
	}
	return false
}
