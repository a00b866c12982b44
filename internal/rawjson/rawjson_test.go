package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, src string) Value {
	t.Helper()
	v, err := Parse([]byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// The standard library is the oracle: both take the same inputs, and a compacted value means the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, `[]`, `[1,]`, `{"a":1,}`, `{"a" 1}`, `{1:1}`, `[1 2]`, `nul`, `truex`, `-`, `01`, `1.`, `1e`, `-0.5E+7`,
		`"\ud83d"`, `"\x"`, `"\u12g4"`, "\"a\nb\"", "\"\xff\"", `"abcdefgh\"ijklmnop\\"`, "\"abcdefgh \x1f\"", `"!#!#!#!#! "`,
		` { "a" : [ true , null , { "b" : "c" } ] } `, `[}`, `{]`, "[\x00]", `"unclosed`, `"a\`,
	} {
		f.Add([]byte(seed))
	}
	decode := func(data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		return value
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		v, err := Parse(src)
		if errors.Is(err, errTooDeep) {
			return
		}
		if valid := json.Valid(src); valid != (err == nil) {
			t.Fatalf("Parse(%q): %v, but valid is %v", src, err, valid)
		}
		if compact := new(Writer).Compact(v).B; err == nil && !reflect.DeepEqual(decode(compact), decode(src)) {
			t.Fatalf("%q became %q", src, compact)
		}
	})
}

func TestDepth(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if _, err := Parse(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Parse(nested(MaxDepth + 1)); !errors.Is(err, errTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestMistakesNameTheirField(t *testing.T) {
	const src = `{"n":1.5,"list":[{"a":[1]},{"b":{"c":7}}]}`
	second := func(v Value) (last Value) {
		for last = range v.Get("list").Items() {
			continue
		}
		return last
	}
	for want, read := range map[string]func(Value){
		"n: must be a whole number":                  func(v Value) { v.Get("n").Int(); v.Get("n").Str() },
		"model: is required":                         func(v Value) { v.Need("model") },
		"list.1.b.c: must be a string, not a number": func(v Value) { second(v).Get("b").Get("c").Text() },
		"list.1.role: is required":                   func(v Value) { second(v).Need("role") },
		"the body must be an array, not an object":   func(v Value) { v.Len() },
	} {
		v := mustParse(t, src)
		if read(v); v.Err() == nil || v.Err().Error() != want {
			t.Errorf("got %v, want %s", v.Err(), want)
		}
	}
}

// A name that is repeated or respelt must not let a client show tsugi one value and a backend another.
func TestRepeatedAndEscapedNames(t *testing.T) {
	v := mustParse(t, `{"tools":1,"x":2,"t\u006fols":3}`)
	if got := v.Get("tools").Int(); got != 3 {
		t.Errorf("Get gave %d, want the last", got)
	}
	if got := string(Others(v, "tools")); got != `"x":2` {
		t.Errorf("Others gave %s", got)
	}
}

func TestStringsAreSlicesOfTheSource(t *testing.T) {
	src := []byte(`["a\n\u3042"]`)
	v, _ := Parse(src)
	text := v.First().Text()
	if &text[0] != &src[2] || text.Decode() != "a\nあ" {
		t.Errorf("got %q", text)
	}
	if _ = append(text, 'x'); src[len(src)-2] != '"' {
		t.Error("appending to a String wrote into the source")
	}
}

func TestWriter(t *testing.T) {
	w := Writer{B: []byte("data: ")}
	w.Object().Key("a").Text(Escape(`"q"`), String(`\n`)).Member("none", nil).Key("b").Array().Int(1).Bool(true).Null()
	w.EndArray().Raw([]byte(`"c":{}`)).Key("d").Quote([]byte(`{"e":"<"}`)).EndObject()
	if want := `data: {"a":"\"q\"\n","b":[1,true,null],"c":{},"d":"{\"e\":\"<\"}"}`; string(w.B) != want {
		t.Errorf("got  %s\nwant %s", w.B, want)
	}
}

func TestCanonicalNumber(t *testing.T) {
	for number, want := range map[string]string{
		"10": "1e1", "10.0": "1e1", "1E+1": "1e1", "-0.0e5": "0", "-0.0120": "-12e-3",
		"9007199254740993":          "9007199254740993e0",
		"10e99999999999999999999":   "1e100000000000000000000",
		"1.0E999999999999999999999": "1.0E999999999999999999999",
	} {
		if v, _ := Parse([]byte(number)); v.CanonicalNumber() != want {
			t.Errorf("%s is spelt %s, want %s", number, v.CanonicalNumber(), want)
		}
	}
}
