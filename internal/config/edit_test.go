package config

import (
	"strings"
	"testing"
)

func TestSet(t *testing.T) {
	const head = "# mine\nbackends: {b: {wire: ollama}}\n\nmodels:\n"
	for _, c := range []struct{ name, before, after string }{
		{"m", "  m:  # best\n     id: x # why\n  n:\n", "  m:  # best\n     context: 9\n     id: x # why\n  n:\n"},
		{"m", "  m:\n    context:  4096   # small\n", "  m:\n    context: 9   # small\n"},
		{"m", "  m:\n    context: # later\n", "  m:\n    context: 9 # later\n"},
		{"m", "  m: {id: 'a:{b', context: \"${W:-1}\"} # c", "  m: {id: 'a:{b', context: 9} # c"},
		{"日本:7b", "  \"日本:7b\": {id: 語, context: 1, tools: none}\n", "  \"日本:7b\": {id: 語, context: 9, tools: none}\n"},
		{"m:7b", "  m:7b: {id: x}\n", "  m:7b: {context: 9, id: x}\n"},
		{"m", "  m: {}\n", "  m: {context: 9}\n"},
		{"m", "  m: # c\n  n:\n", "  m: {context: 9} # c\n  n:\n"},
		{"m", "  m: &shared {id: x}\n  n: *shared\n", ""},
		{"absent", "  m:\n", ""},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			got, err := Set([]byte(saved(head+c.before)), Setting{"models", c.name, "context", "9"})
			if refused := err != nil; refused != (c.after == "") || !refused && string(got) != saved(head+c.after) {
				t.Errorf("%q became %q (%v)", c.before, got, err)
			}
		}
	}
}

func TestAddModels(t *testing.T) {
	models := []*Model{{Name: "a:7b", ID: "a:7b", Backend: "b"}, {Name: "#1: x", ID: "null", Backend: "b"}}
	for _, before := range []string{"backends: {b: {wire: ollama}} # c", "models: # c\nbackends: {b: {wire: ollama}}\n"} {
		after, err := AddModels([]byte(before), models)
		if err != nil {
			t.Fatal(err)
		}
		got := mustParse(t, string(after)).OrderedModels()
		if len(got) != 2 || got[0].ID != "a:7b" || got[1].Name != "#1: x" || got[1].ID != "null" ||
			!strings.Contains(string(after), "# c") {
			t.Errorf("%q became %q", before, after)
		}
	}
}
