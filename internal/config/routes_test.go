package config

import (
	"fmt"
	"strings"
	"testing"
)

const twoCallers = oneBackend + "models: {a: , b: }\nkeys: [{name: ci, key: hunter2}, {name: ada, key: hunter3}]\n"

func TestNoSlipWidensARouteForSomeKeys(t *testing.T) {
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		twoCallers + "routes: [{keys: [ci, adda]}]": `:4: routes[0].keys[1]: unknown key name "adda"; did you mean "ada"?`,
		twoCallers + "routes: [{keys: ['*']}]":      `unknown key name "*"`,
		twoCallers + "routes: [{keys: []}]":         "routes[0].keys: name at least one key",
		twoCallers + "routes:\n- keys:":             "routes[0].keys: has no value",
		twoCallers + "routes: [{keys: '${EMPTY}'}]": "routes[0].keys[0]: is empty",
		twoCallers + "routes: [{keys: [hunter2]}]":  `this is a key's secret; write its name, "ci"`,
		oneBackend + "routes: [{keys: [ci]}]":       "routes[0].keys: the config has no `keys`",
	} {
		_, err := Parse("f.yaml", []byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestWarningsAboutRoutesForSomeKeys(t *testing.T) {
	const trial = "trial: {model: b, share: 0.5}"
	for routes, want := range map[string]string{
		"{keys: ci, models: [b]}, {models: [a]}":                          "",
		"{keys: ci, models: [b]}, {keys: [ci, ada], models: [a]}":         "",
		"{roles: side}, {match: x}, {keys: ci, rank: cost}":               "",
		"{rank: cost}, {keys: ci, match: 'x*'}":                           "routes[1]: routes[0] takes all its requests",
		"{keys: [ci, ada], rank: cost}, {keys: ci, roles: side}":          "routes[1]: routes[0] takes all its requests",
		"{keys: ci, " + trial + "}, {rank: cost, " + trial + "}":          "the same name and trial model",
		"{keys: ci, " + trial + "}, {name: n, rank: cost, " + trial + "}": "",
	} {
		got := strings.Join(mustParse(t, twoCallers+"routes: ["+routes+"]").Warnings(), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\n got %q\nwant %q", routes, got, want)
		}
	}
}
