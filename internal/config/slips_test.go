package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const oneBackend = "backends: {b: {preset: ollama, region: jp}}\n"

func TestSlipsAreRefusedWithTheirLine(t *testing.T) {
	t.Setenv("EMPTY", "")
	const policy, key = "policies:\n  default:\n    ", "keys:\n  - name: a\n    key: dummy\n    "
	for text, want := range map[string]string{
		policy + "regions:":                                 ":4: policies.default.regions: has no value",
		policy + "regions: # [jp]\n    budget: {}":          ":4: policies.default.regions: has no value",
		policy + "regions: ~":                               ":4: policies.default.regions: has no value",
		policy + "regions: &none":                           ":4:",
		policy + "regions: []":                              ":4: policies.default.regions: name at least one",
		policy + "regions: [jp, ' ']":                       ":4: policies.default.regions[1]: is empty",
		policy + "regions:\n      -":                        ":5: policies.default.regions[0]: has no value",
		policy + "regions: ${EMPTY}":                        ":4: policies.default.regions[0]: is empty",
		policy + "regions: ${UNSET_HERE:-}":                 ":4: policies.default.regions[0]: is empty",
		policy + "regions: jp\n    'regions': us":           ":5:",
		policy + "Regions: [jp]":                            `:4: policies.default: unknown key "Regions"`,
		policy + "<<: {regions: jp}\n    regions:":          ":5: policies.default.regions: has no value",
		policy + "budget:":                                  ":4: policies.default.budget: has no value",
		policy + "budget: {run: 1, day: }":                  ":4: policies.default.budget.day: has no value",
		policy + "budget: {day: '${EMPTY}'}":                ":4: policies.default.budget.day: expected a number",
		policy + "store_content:":                           ":4: policies.default.store_content: has no value",
		policy + "deny_tools:":                              ":4: policies.default.deny_tools: has no value",
		policy + "deny_tools: Bash, WebFetch":               ":4: policies.default.deny_tools[0]: expected one tool's name",
		policy + "deny_tools: ['Bash(rm:*)']":               ":4: policies.default.deny_tools[0]: expected one tool's name",
		policy + "deny_tools:\n    - a\n       - b":         "policies.default.deny_tools[0]: expected one tool's name",
		policy + "regions: jp\n  default: {}":               ":5:",
		"policies: {default: {regions: jp}, default: {}}":   ":2:",
		"policies: {Default: {regions: jp}}":                ":2: policies.Default: the policy that applies to every request is spelt",
		"---\n# a\n---\npolicies: {default: {regions: jp}}": "a second document",
		"keys:":                  ":2: keys: has no value",
		key + "policy:":          ":5: keys[0].policy: has no value",
		key + "policy: ${EMPTY}": ":5: keys[0].policy: is empty",
		key + "budget:":          ":5: keys[0].budget: has no value",
		key + "budget: {day: 1}\npolicies: {'key \"a\"': {}}": ":5: keys[0].budget: a policy has the name",
		"models: {m: {region: '${EMPTY}'}}":                   ":2: models.m.region: is empty",
		"models: {m: {deny_tools: }}":                         ":2: models.m.deny_tools: has no value",
		"routes: [{models: }]":                                ":2: routes[0].models: has no value",
		"effects: [{tools: 'charge, refund'}]":                ":2: effects[0].tools[0]: expected one tool's name",

		"models: {m: {price: }}":                                                      ":2: models.m.price: has no value",
		"models: {m: {price: {}}}":                                                    ":2: models.m.price: state both input and output",
		"models: {m: {price: {input: 3}}}":                                            ":2: models.m.price: state both input and output",
		"models: {m: {price: {input: , output: 3}}}":                                  ":2: models.m.price: state both input and output",
		"models: {m: {price: {input: 1, output: 1, tiers: [{input: 2, output: 2}]}}}": "tiers[0].above: expected the size",
		"models: {m: {price: {input: 1, output: 1, tiers: [{above: 9, input: 2}]}}}":  "tiers[0]: state both",

		"keys: [{name: a, key: abc}]":                           ":2: keys[0].key: a key needs at least 4",
		"keys: [{name: a, key: ' 鍵鍵 '}]":                        ":2: keys[0].key: a key needs at least 4",
		"keys: [{name: a, key: 123456789012345}]\nlisten: ':1'": ":2: keys[0].key: other machines could guess it",
		"keys: [{name: a, key: '${UNSET_HERE}'}]":               ":2: keys[0].key: the environment variable UNSET_HERE",
		"keys: [{name: a, key: 'tsugi-${EMPTY}'}]":              ":2: keys[0].key: the environment variable EMPTY",
		"keys: [{name: a, key: $OPS_KEY}]":                      ":2: keys[0].key: this reads no variable",
		"keys: [{name: a, key: '${OPS-KEY}'}]":                  ":2: keys[0].key: this reads no variable",
	} {
		if _, err := Parse("f", []byte(oneBackend+text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := Parse("f", []byte("backends: {b: {preset: groq, key: k, region: jp, url: '${EMPTY}'}}")); err == nil {
		t.Error("a gateway with an empty url would give its region to the provider")
	}
}

func TestWhatIsHarmlessLoadsWithNoWarning(t *testing.T) {
	for _, text := range []string{
		"models:\nroutes:\npolicies:\neffects:\nhosts:\nlimits:", "keys: []", "models: {m: {context: , deny_tools: []}}",
		"policies: {default: {deny_tools: [], budget: {}, regions: jp}}", "keys: [{name: a, key: dummy}]",
		"listen: ':1'\nhosts: [box]\nkeys: [{name: a, key: 1234567890123456, policy: p}]\npolicies: {p: {store_content: no}}",
		"models: {a: , b: }\nroutes: [{match: b, models: [b]}, {models: [a, b]}]", "models: {a: , b: }\nroutes: [{rank: cost}]",
	} {
		if warnings := mustParse(t, oneBackend+text).Warnings(); len(warnings) > 0 {
			t.Errorf("%q: %q", text, warnings)
		}
	}
}

func TestWarnings(t *testing.T) {
	const sonnet = "backends: {b: {preset: anthropic, key: k}}\nmodels: {m: "
	for text, want := range map[string]string{
		oneBackend + "policies: {jp-only: {regions: jp}}":                  "No key has the policy jp-only, so only the header X-Tsugi-Policy",
		oneBackend + "policies: {default: {regions: JP}}":                  `the region "JP", which no backend or model has`,
		oneBackend + "policies:\n  default:\n  # regions: [jp]":            ":3: policies.default: this policy restricts nothing",
		oneBackend + "models: {a: , b: }\nroutes: [{models: [a, b]}]":      "Asking by name for b does not get that model first",
		oneBackend + "hosts: [box]\nkeys: [{name: a, key: dummy}]":         ":2: hosts: if a proxy lets other machines in",
		"backends: {b: {preset: vllm, key: token-123}}\nmodels: {m: }":     "If it is free, give it `price: {input: 0, output: 0}`",
		"backends: {b: {preset: groq, keys: [k, '${UNSET_HERE}']}}":        "UNSET_HERE is not set, so its other keys are used",
		sonnet + "{id: claude-unheard-of}}":                                "No price is known for m",
		sonnet + "{id: claude-sonnet-4-5, price: {input: 3, output: 15}}}": "the catalogue has cache_read, cache_write, tiers",
	} {
		if got := mustParse(t, text).Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q\n got %q\nwant %s", text, got, want)
		}
	}
}

// Each line in turn is indented wrongly, or loses its value or a space.
func TestNoSlipOnOneLineLiftsARestrictionInSilence(t *testing.T) {
	const text = `keys:
  - name: tokyo
    key: tokyo-key
    policy: jp-only
    budget:
      day: 1
backends:
  local:
    preset: ollama
    region: jp
models:
  abroad:
    region: us
    deny_tools:
      - charge
policies:
  default:
    budget:
      run: 1
      day: 2
    store_content: false
  jp-only:
    regions:
      - jp
    deny_tools:
      - Bash
      - WebFetch`
	inForce := func(c *Config) []any {
		m := c.OrderedModels()[0]
		return []any{c.Keys, c.PoliciesOf("tokyo", false), m.Region, m.DenyTools}
	}
	want, lines := mustParse(t, text), strings.Split(text, "\n")
	for i, line := range lines {
		name, _, _ := strings.Cut(line, ": ")
		slips := []string{name + ":", strings.Replace(line, ": ", ":", 1), strings.Replace(line, "- ", "-", 1), strings.Replace(line, ":", "", 1)}
		for indent := range 10 {
			slips = append(slips, strings.Repeat(" ", indent)+strings.TrimSpace(line))
		}
		for _, slip := range slips {
			got, err := Parse("f", []byte(strings.Join(slices.Concat(lines[:i], []string{slip}, lines[i+1:]), "\n")))
			if err == nil && len(got.Warnings()) == 0 && !reflect.DeepEqual(inForce(got), inForce(want)) {
				t.Errorf("line %d as %q loads in silence", i+1, slip)
			}
		}
	}
}

func TestABackendWithNoKeyIsLeftOut(t *testing.T) {
	t.Setenv("EMPTY", " ")
	t.Setenv("GROQ_API_KEY", "")
	t.Setenv("DEEPSEEK_API_KEY", "of another account")
	for settings, want := range map[string]string{
		"preset: groq":                                      "GROQ_API_KEY",
		"preset: groq, key: '${UNSET_HERE:-}'":              "GROQ_API_KEY",
		"preset: deepseek, key: '${UNSET_HERE}'":            "UNSET_HERE",
		"preset: vllm, key: 'sk-${EMPTY}'":                  "EMPTY",
		"preset: vllm, keys: ['${EMPTY}', '${UNSET_HERE}']": "EMPTY",
		"preset: groq, keys: ['${EMPTY}', k]":               "",
		"preset: groq, url: 'http://proxy'":                 "",
		"preset: vllm, key: '${UNSET_HERE:-}'":              "",
		"preset: deepseek":                                  "",
	} {
		backends := "backends: {free: {preset: ollama}, b: {" + settings + "}}\n"
		if b := mustParse(t, backends).Backends["b"]; b.MissingKey != want || want != "" && b.Keys != nil {
			t.Errorf("%s: got %+v", settings, b)
		}
		_, err := Parse("f", []byte(backends+"models: {m: {backend: b}}"))
		if (err != nil) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s, with no other model: %v", settings, err)
		}
	}
}

func TestADiscoveredModelIsAFallbackOnlyIfNoneIsCheaper(t *testing.T) {
	const (
		free     = "free: {preset: ollama}, "
		keyed    = "keyed: {preset: vllm, key: token-123}, "
		provider = "provider: {preset: groq, key: k}, "
	)
	for backends, want := range map[string]string{
		keyed: "keyed", keyed + provider: "keyed", free + keyed + provider: "free",
		free + "keyed: {preset: vllm, key: token-123, price: {input: 0, output: 0}}": "free keyed",
		provider + "keyed: {preset: vllm, key: '${UNSET_HERE}'}":                     "keyed",
	} {
		c, models := mustParse(t, "backends: {"+backends+"}"), map[string]*Model{}
		for name := range c.Backends {
			models[name] = &Model{Name: name, ID: name, Backend: name, Discovered: true}
		}
		if got := strings.Join(c.WithModels(models).RouteFor("", "other").Models, " "); got != want {
			t.Errorf("%s: the chain is %s, want %s", backends, got, want)
		}
	}
}

func TestPoliciesOfACaller(t *testing.T) {
	c := mustParse(t, `
keys: [{name: a, key: aaaa, policy: p, budget: {day: 1}}, {name: b, key: bbbb, budget: {run: 1}}, {name: c, key: cccc}]
policies: {p: {budget: {day: 2}}, q: {budget: {day: 3}}}`)
	for caller, want := range map[string]string{
		"a": `default, p, key "a"`, "c": "default", "admin": `default, p, q, key "a", key "b"`,
	} {
		var got []string
		for _, policy := range c.PoliciesOf(caller, caller == "admin") {
			got = append(got, policy.Name)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s has %q", caller, got)
		}
	}
}
