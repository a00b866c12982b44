package repair

import (
	"slices"
	"strings"
)

// resolve returns the declared name that a written one stands for, or the written one. It never goes by likeness.
func (conv *Conversation) resolve(written string) string {
	name := written
	for _, namespace := range namespaces {
		if !conv.declares(name) {
			name = strings.TrimPrefix(name, namespace)
		}
	}
	if numbered := strings.TrimRight(name, digits); !conv.declares(name) && strings.HasSuffix(numbered, ":") {
		name = strings.TrimSuffix(numbered, ":")
	}
	if !conv.declares(name) {
		name = strings.TrimSuffix(name, ".call")
	}
	if !conv.declares(name) {
		return written
	}
	return name
}

// resolveCall is resolve for a name that is surely a call's, where its case and more prefixes may differ too. Elsewhere
// read(fd) would be a call of Read. A disallowed tool counts, so that its call never goes to another.
func (conv *Conversation) resolveCall(written string) string {
	if name := conv.resolve(written); conv.declares(name) || written == "" {
		return name
	}
	bare := written
	if i := strings.IndexAny(bare, ".:/"); i > 0 && callPrefixes[strings.ToLower(bare[:i])] {
		bare = strings.TrimLeft(bare[i:], ".:/")
	}
	if numbered := strings.TrimRight(bare, digits); numbered != bare && strings.HasSuffix(numbered, ":") {
		bare = strings.TrimSuffix(numbered, ":")
	}
	var fits []string
	for name := range conv.names {
		if (strings.EqualFold(name, written) || strings.EqualFold(name, bare)) && !slices.Contains(fits, name) {
			fits = append(fits, name)
		}
	}
	if len(fits) != 1 {
		return written
	}
	return fits[0]
}

// resolveAs is resolveCall for a name that is surely a call's, and resolve for any other.
func (conv *Conversation) resolveAs(written string, surely bool) string {
	if surely {
		return conv.resolveCall(written)
	}
	return conv.resolve(written)
}

// names yields the name of every declared tool, allowed or not.
func (conv *Conversation) names(yield func(string) bool) {
	for i := range conv.Tools {
		if name := conv.Tools[i].Name; name != "" && !yield(name) {
			return
		}
	}
	for _, name := range conv.Disallowed {
		if name != "" && !yield(name) {
			return
		}
	}
}

// seesToolName reports whether a tool's name starts here. It looks no further than one matches.
func (r *reader) seesToolName() bool {
	for name := range r.conv.names {
		if r.has(name) {
			return true
		}
	}
	return false
}
