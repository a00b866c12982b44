// Package wires lists the wires that tsugi speaks. A wire is an API's format, and one wire.Spec says all there is to say
// of it. No other package tests a wire's name, except preset, which says which wire a cloud serves where.
//
// Every rule that a backend has about a history is applied in one step, wire.Fit: pairing calls with results, ids, tool
// names, signatures, the order of roles, schemas and cache marks. A wire's encoder only spells the result.
package wires

import (
	"cmp"
	"net/http"
	"slices"

	"tsugi/internal/wire"
	"tsugi/internal/wire/anthropic"
	"tsugi/internal/wire/chat"
	"tsugi/internal/wire/ollama"
	"tsugi/internal/wire/responses"
)

// All is the list. A new wire is a package beside these, and a line here.
var All = []*wire.Spec{
	anthropic.Spec,
	chat.Spec,
	responses.Spec,
	ollama.Spec,
}

// Default is the wire that nearly every server speaks in full.
var Default = chat.Spec

// Named returns the wire of that name, or nil.
func Named(name string) *wire.Spec {
	return Find(func(spec *wire.Spec) bool { return spec.Name == name })
}

// Find returns the first wire that fits, or nil.
func Find(fits func(*wire.Spec) bool) *wire.Spec {
	if i := slices.IndexFunc(All, fits); i >= 0 {
		return All[i]
	}
	return nil
}

// Names lists the wires.
func Names() (names []string) {
	for _, spec := range All {
		names = append(names, spec.Name)
	}
	return names
}

// ForErrors returns the wire in which to refuse a request: that of its route, or of whoever asks for the list of
// models. Anywhere else it is Anthropic's, whose errors OpenAI's clients can read too.
func ForErrors(r *http.Request) *wire.Spec {
	own := Find(func(spec *wire.Spec) bool { return spec.Client != nil && spec.Client.Route == r.URL.Path })
	if own == nil && r.URL.Path == "/v1/models" && r.Header.Get(anthropic.VersionHeader) == "" {
		return Default
	}
	return cmp.Or(own, anthropic.Spec)
}
