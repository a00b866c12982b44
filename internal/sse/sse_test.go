package sse

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func frames(body io.Reader) (all []string) {
	for r := NewReader(body); ; {
		frame, err := r.Next()
		if err != nil {
			return all
		}
		all = append(all, string(frame))
	}
}

var long = strings.Repeat("あ", 40000)

var framings = map[string]struct {
	body string
	want []string
}{
	"tidy":             {"event: a\ndata: 1\n\ndata: 2\n\n", []string{"1", "2"}},
	"CRLF":             {"event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", []string{"1", "2"}},
	"comments":         {": hi\n\n\ndata: 1\n: hi\nid: 7\n\n", []string{"1"}},
	"no space":         {"data:{}\n\n", []string{"{}"}},
	"byte-order mark":  {"\uFEFFdata: 1\n\n", []string{"1"}},
	"several lines":    {"data: {\ndata: }\n\n", []string{"{\n}"}},
	"no blank lines":   {"data: {\"a\":1}\ndata: {\"a\":2}\ndata: [DONE]\n", []string{`{"a":1}`, `{"a":2}`, "[DONE]"}},
	"no final newline": {"data: 1\n\ndata: 2", []string{"1", "2"}},
	"empty data":       {"data:\n\ndata: 1\n\n", []string{"1"}},
	"long":             {"data: " + long + "\n\n", []string{long}},
	"bare error":       {"data: 1\n\n{\"error\":1}\n", []string{"1", `{"error":1}`}},
	"lines of JSON":    {"{\"a\":1}\r\n\n{\"a\":2}", []string{`{"a":1}`, `{"a":2}`}},
	"a whole reply":    {"\n{\n \"a\": 1\n}\n", []string{"{\n \"a\": 1\n}"}},
}

func TestFraming(t *testing.T) {
	for name, tc := range framings {
		if got := frames(iotest.OneByteReader(strings.NewReader(tc.body))); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %.80q", name, got)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, tc := range framings {
		f.Add(tc.body[:min(len(tc.body), 200)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		whole, bytewise := frames(strings.NewReader(body)), frames(iotest.OneByteReader(strings.NewReader(body)))
		if !slices.Equal(whole, bytewise) {
			t.Fatalf("whole %q, byte by byte %q", whole, bytewise)
		}
	})
}
