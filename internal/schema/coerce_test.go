package schema

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/rawjson"
)

func withA(member string) []byte { return []byte(`{"properties":{"a":` + member + `}}`) }

func TestCoerceConverts(t *testing.T) {
	for _, c := range []struct{ member, given, want string }{
		{`{"type":"integer"}`, `"9007199254740993"`, `9007199254740993`},
		{`{"type":"number"}`, `"1.10"`, `1.10`},
		{`{"type":"boolean"}`, `"true"`, `true`},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"type":"array","items":{"type":"integer"}}`, `"[\"1\", 2]"`, `[1,2]`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"5"`, `5`},
		{`{"properties":{"z":{"type":"integer"}}}`, `{"z":"1","b":"\ud83d"}`, `{"z":1,"b":"\ud83d"}`},
		{`{"prefixItems":[{"type":"string"},{"type":"integer"}]}`, `["1","1"]`, `["1",1]`},
	} {
		got, err := Coerce(withA(c.member), []byte(`{"a":`+c.given+`}`))
		if want := `{"a":` + c.want + `}`; string(got) != want {
			t.Errorf("%s under %s: got %s, %v; want %s", c.given, c.member, got, err, want)
		}
	}
}

func TestCoerceLeavesAlone(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(secret, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	for member, given := range map[string]string{
		`{"type":"integer"}`:                                 `2.0`,
		`{"type":"integer","minimum":5}`:                     `1e2`,
		`{"type":["integer","string"]}`:                      `"5"`,
		`{"anyOf":[{"type":"integer"},{"type":"string"}]}`:   `"5"`,
		`{"type":"string","nullable":true}`:                  `null`,
		`{"enum":[10]}`:                                      `1.0e1`,
		`{"type":"dict"}`:                                    `1`,
		`{"required":true,"properties":[],"enum":3}`:         `{}`,
		`{"$ref":"#/nowhere"}`:                               `1`,
		`{"$ref":"#/properties/a"}`:                          `1`,
		`{"$ref":"file://` + filepath.ToSlash(secret) + `"}`: `1`,
		`not JSON`: `1`,
	} {
		arguments := []byte(`{ "a" : ` + given + ` }`)
		if got, err := Coerce(withA(member), arguments); err != nil || &got[0] != &arguments[0] || len(got) != len(arguments) {
			t.Errorf("%s under %s: got %s, %v", given, member, got, err)
		}
	}
}

func TestCoerceRefuses(t *testing.T) {
	for _, c := range []struct{ member, given, want string }{
		{`{"type":"integer"}`, `2.5`, `the argument "a" must be a whole number, not 2.5`},
		{`{"type":"integer"}`, `"30s"`, `not the string "30s"`},
		{`{"type":"integer"}`, `"007"`, `whole number`},
		{`{"type":"integer"}`, `1e-99999999999999999999`, `whole number`},
		{`{"type":"string"}`, `42`, `must be a string`},
		{`{"type":"array"}`, `"ls -l"`, `must be an array`},
		{`{"enum":["on","off"]}`, `"On"`, `must be "on" or "off"`},
		{`{"const":9007199254740993}`, `9007199254740992`, `must be 9007199254740993`},
		{`{"items":{"required":["b"]}}`, `[{"b":1},{}]`, `"a.1.b" is required but missing`},
		{`{"additionalProperties":false}`, `{"b":1}`, `"a.b" is not allowed`},
		{`{"anyOf":[{"type":"null"},{"required":["b"]}]}`, `{}`, `"a.b" is required`},
		{`{"type":"string","allOf":[{"type":"integer"}]}`, `"1"`, `must be a string`},
		{`{}`, `{"b":1,"b":2}`, `"b" appears twice`},
		{`{}`, `"open`, `do not read as JSON`},
	} {
		_, err := Coerce(withA(c.member), []byte(`{"a":`+c.given+`}`))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s under %s: got %v, want %q", c.given, c.member, err, c.want)
		}
	}
}

func TestReferencesThatMultiplyEnd(t *testing.T) {
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	raw := []byte(`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`)
	if _, err := Coerce(raw, []byte(`{}`)); err != nil {
		t.Error(err)
	}
	if Load(raw).Lists("a") {
		t.Error("found a property that is not there")
	}
}

func TestLookingIntoASchema(t *testing.T) {
	s := Load([]byte(`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"properties":{
		"list":{"anyOf":[{"type":"array","items":{"enum":["x"]}},{"type":"null"}]}}}}}`))
	list, listed := s.Property("list"), s.Lists("list")
	if want := []rawjson.Kind{rawjson.KindArray, rawjson.KindNull}; !listed || !slices.Equal(list.Kinds(), want) {
		t.Errorf("list: listed %v, kinds %v", listed, list.Kinds())
	}
	if got := list.Items().Kinds(); !slices.Equal(got, []rawjson.Kind{rawjson.KindString}) {
		t.Errorf("items: kinds %v", got)
	}
	if !s.Expects("list") || s.Expects("other") || !Load(nil).Expects("other") {
		t.Error("Expects is wrong")
	}
}

func BenchmarkFit(b *testing.B) {
	raw := []byte(`{"type":"object","properties":{"file_path":{"type":"string"},"offset":{"type":"integer"}},
		"required":["file_path"],"additionalProperties":false}`)
	arguments := []byte(`{"file_path":"internal/schema/fit.go","offset":10}`)
	for b.Loop() {
		if _, err := Coerce(raw, arguments); err != nil {
			b.Fatal(err)
		}
	}
}
