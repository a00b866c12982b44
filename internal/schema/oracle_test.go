package schema

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func pick(t *rapid.T, from ...string) string { return rapid.SampledFrom(from).Draw(t, "pick") }

func drawValue(t *rapid.T, depth int) string {
	scalars := []string{`null`, `true`, `1`, `1.0`, `2.5`, `"x"`, `"1"`, `"true"`, `"null"`, `"[1]"`, `"{\"a\":\"1\"}"`, `[]`, `{}`}
	if depth == 0 || rapid.Bool().Draw(t, "scalar") {
		return pick(t, scalars...)
	}
	shape := pick(t, `[%[1]s]`, `[%s,%s]`, `{"a":%[1]s}`, `{"a":%s,"b":%s}`, `{"c":%s,"b":%s}`)
	return fmt.Sprintf(shape, drawValue(t, depth-1), drawValue(t, depth-1))
}

// drawSchema draws from the keywords that Coerce checks, and with loose also from those that it leaves to the client.
func drawSchema(t *rapid.T, depth int, loose bool) string {
	simple := []string{
		`true`, `false`, `{}`, `{"type":"string"}`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":"boolean"}`,
		`{"type":["integer","null"]}`, `{"enum":[1,"x",null,[1]]}`, `{"const":null}`, `{"$ref":"#/$defs/tree"}`,
	}
	shapes := []string{
		`{"type":"array","items":%[1]s}`, `{"prefixItems":[%s],"items":%s}`, `{"anyOf":[%s,%s]}`, `{"allOf":[%s,%s]}`,
		`{"type":"object","properties":{"a":%s,"b":%s},"required":["a"]}`, `{"properties":{"a":%s},"additionalProperties":%s}`,
	}
	if loose {
		simple = append(simple, `{"type":"number","minimum":2}`, `{"pattern":"^x"}`, `{"minItems":2}`)
		shapes = append(shapes, `{"oneOf":[%s,%s]}`, `{"not":%[1]s}`, `{"if":%s,"then":%s}`,
			`{"patternProperties":{"^[bc]":%s},"additionalProperties":%s}`)
	}
	if depth == 0 || rapid.IntRange(0, 2).Draw(t, "simple") == 0 {
		return pick(t, simple...)
	}
	return fmt.Sprintf(pick(t, shapes...), drawSchema(t, depth-1, loose), drawSchema(t, depth-1, loose))
}

func oracle(t *rapid.T, schema string) func(arguments string) bool {
	read := func(text string) any {
		v, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return v
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("mem:tool", read(schema)); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("mem:tool")
	return func(arguments string) bool { return compiled.Validate(read(arguments)) == nil }
}

// What a JSON Schema library accepts, Coerce leaves as it is. On the keywords that Coerce checks, the library accepts
// whatever Coerce returns.
func TestCoerceAgainstALibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		loose := rapid.Bool().Draw(t, "loose")
		schema := `{"$defs":{"tree":{"type":["array","integer"],"items":{"$ref":"#/$defs/tree"}}},"properties":{"a":` +
			drawSchema(t, 3, loose) + `}}`
		valid := oracle(t, schema)
		for range 10 {
			arguments := `{"a":` + drawValue(t, 2) + `}`
			got, err := Coerce([]byte(schema), []byte(arguments))
			if valid(arguments) && string(got) != arguments || !loose && err == nil && !valid(string(got)) {
				t.Fatalf("%s under %s: got %s, %v", arguments, schema, got, err)
			}
		}
	})
}
