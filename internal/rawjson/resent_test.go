package rawjson

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// continued parses a source as the server does.
func continued(p *Parser, src string) (Value, error) {
	if n := p.Shared([]byte(src)); n > 0 && len(src) <= cap(p.Source()) {
		return p.Continue([]byte(src), n)
	}
	return p.Parse(append(make([]byte, 0, 2*len(src)+64), src...))
}

// describe reads all that there is to know of a value, through Once.
func describe(v Value) string {
	return Once(v, func(v Value) string {
		parts := []string{string(v.Raw())}
		if v.Kind() == KindObject {
			parts = append(parts, describe(v.Get("a")))
			for _, member := range v.Members() {
				parts = append(parts, describe(member))
			}
		} else if v.Kind() == KindArray {
			for item := range v.Items() {
				parts = append(parts, describe(item))
			}
		}
		return fmt.Sprintf("%.200s", strings.Join(parts, "|"))
	})
}

// Whatever a Parser has read before, it gives what a new one gives.
func FuzzContinue(f *testing.F) {
	f.Add(`[{"a":1},`, `2]`, `23]`, `{"a":[]}]`)
	f.Add(`[1`, `]`, `2]`, `2e]`)
	f.Add(`{"\u0061":["x"],"b":"y`, `"}`, `z"}`, `","a":2}`)
	f.Add(`[[1],[2]]`, ``, ` `, `x`)
	f.Add(`[true,"a`, ``, `"]`, `",`)
	f.Fuzz(func(t *testing.T, start, first, second, third string) {
		var p Parser
		for _, end := range []string{first, second, third, first} {
			got, err := continued(&p, start+end)
			want, wantErr := Parse([]byte(start + end))
			if fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%q: got %v, want %v", start+end, err, wantErr)
			}
			if err == nil && (!slices.Equal(p.nodes, want.doc.nodes) || got.Size() < 40 && describe(got) != describe(want)) {
				t.Fatalf("%q: got %s, want %s", start+end, describe(got), describe(want))
			}
		}
	})
}

func TestOnceReadsOnlyWhatIsNew(t *testing.T) {
	var p Parser
	for _, step := range []struct {
		src, read string
		mistake   bool
	}{
		{`["a"]`, `"a"`, false},
		{`["a","b"]`, `"a""b"`, false}, // a source that has come only once may never come again
		{`["a","b","c"]`, `"b""c"`, false},
		{`["a","x","c"]`, `"x""c"`, false},
		{`["a",1,"c"]`, `1"c"`, true},
		{`["a",1,"c","d"]`, `1"c""d"`, true},
	} {
		v, err := continued(&p, step.src)
		if err != nil {
			t.Fatal(err)
		}
		var read strings.Builder
		for item := range v.Items() {
			text := Once(item, func(v Value) String { read.Write(v.Raw()); return v.Text() })
			if item.Kind() == KindString && string(text) != item.Str() {
				t.Errorf("%s: %s was kept as %s", step.src, item.Raw(), text)
			}
		}
		if read.String() != step.read || (v.Err() != nil) != step.mistake {
			t.Errorf("%s: read %s, with the mistake %v; want %s", step.src, &read, v.Err(), step.read)
		}
	}
}
