package e2e

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// holds checks that the text has every one of the parts.
func holds(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	if absent := missing(text, parts); absent != nil {
		t.Errorf("%s lacks %q: %s", what, absent, tail(text, 2000))
	}
}

// lacks checks that the text has none of the parts.
func lacks(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q: %s", what, part, tail(text, 2000))
		}
	}
}

func missing(text string, parts []string) (absent []string) {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			absent = append(absent, part)
		}
	}
	return absent
}

func tail(text string, n int) string { return text[max(0, len(text)-n):] }

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("waited in vain")
	}
	return value
}

// quote returns a value as JSON, escaping no more than agents do.
func quote(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// member returns the JSON at a path of names in an object, or "" if there is none.
func member(body []byte, path ...string) string {
	for _, name := range path {
		var members map[string]json.RawMessage
		if json.Unmarshal(body, &members) != nil {
			return ""
		}
		body = members[name]
	}
	return string(body)
}

// canonical spells JSON in one way, without rounding its numbers. Other text stays as it is.
func canonical(text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	return quote(value)
}

func sameCalls(a, b []script.Call) bool {
	return slices.EqualFunc(a, b, func(a, b script.Call) bool {
		return a.Name == b.Name && canonical(a.Arguments) == canonical(b.Arguments)
	})
}

// each runs a parallel subtest for each name.
func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// eachPair runs a parallel subtest for each client wire on each backend wire.
func eachPair(t *testing.T, test func(t *testing.T, client, wire string)) {
	t.Helper()
	each(t, clientWires, func(t *testing.T, client string) {
		each(t, backendWires, func(t *testing.T, wire string) { test(t, client, wire) })
	})
}

// unquote returns the text of a JSON string, or "" for anything else.
func unquote(value string) (text string) {
	_ = json.Unmarshal([]byte(value), &text)
	return text
}
