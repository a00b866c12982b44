package schema

import "testing"

func TestMend(t *testing.T) {
	const integer, leftOut, refused = `{"type":"integer"}`, "left out", "refused"
	for _, c := range []struct{ member, given, want string }{
		{integer, `4120.0`, `4120`},
		{integer, `4.12e3`, `4120`},
		{integer, `-412000E-2`, `-4120`},
		{integer, `"4120.0"`, `4120`},
		{integer, `-0.0`, `0`},
		{integer, `12345678901234567890.0`, `12345678901234567890`},
		{integer, `1e99999999999999999999`, `1e99999999999999999999`},
		{integer, `4120.5`, refused},
		{`{"items":{"type":["integer","null"]}}`, `[1.0,null]`, `[1,null]`},
		{`{"anyOf":[{"type":"null"},{"type":"integer"}]}`, `1.0`, `1`},
		{`{"type":"number"}`, `1.0`, `1.0`},
		{`{"type":["integer","number"]}`, `1.0`, `1.0`},
		{`{"anyOf":[{"type":"integer"},{"type":"number"}]}`, `1.0`, `1.0`},

		{integer, `""`, leftOut},
		{integer, `" \n"`, leftOut},
		{`{"enum":["on"]}`, `""`, leftOut},
		{`{"type":"string","minLength":1}`, `""`, leftOut},
		{`{"type":"string"}`, `""`, `""`},
		{`{"items":{"properties":{"b":` + integer + `}}}`, `[{"b":"","c":""}]`, `[{"c":""}]`},
		{`{"items":` + integer + `}`, `[""]`, refused},
		{`{"properties":{"b":` + integer + `},"required":["b"]}`, `{"b":""}`, refused},
		{`{"properties":{"b":` + integer + `},"allOf":[{"required":["b"]}]}`, `{"b":""}`, refused},
		{`{"additionalProperties":false}`, `{"b":""}`, refused},
	} {
		want := `{"a":` + c.want + `}`
		switch c.want {
		case leftOut:
			want = `{}`
		case refused:
			want = ""
		}
		if got, err := Load(withA(c.member)).Mend([]byte(`{"a":` + c.given + `}`)); string(got) != want {
			t.Errorf("%s under %s: got %s, %v; want %s", c.given, c.member, got, err, want)
		}
	}
}
