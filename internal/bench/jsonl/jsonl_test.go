package jsonl

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type row struct {
	Name  string    `json:"name"`
	Time  time.Time `json:"time"`
	Count *int      `json:"count"`
	Rows  []row     `json:"rows"`
}

func names(text string) (read string, _ error) {
	err := Read("f", strings.NewReader(text), func(number int, line []byte) error {
		var r row
		err := Line(line, &r, "name")
		read += fmt.Sprint(number, r.Name, " ")
		return err
	})
	return read, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"name\":\"ā\"}\n\n{\"name\":\"継\"}\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, windows, little, big, strings.TrimSpace(clean), strings.ReplaceAll(clean, "{", "\ufeff{")} {
		if got, err := names(text); got != "1ā 3継 " || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestErrorsAreInPlainWords(t *testing.T) {
	for line, want := range map[string]string{
		`{}`:                      `"name" is missing`,
		`{"name":1}`:              `"name" must be a string, not a number`,
		`{"count":1.5}`:           `"count" must be a whole number, not 1.5`,
		`{"time":"noon"}`:         `"time" must be a time such as "2027-01-31T09:30:00Z"`,
		`{"rows":[{"rows":{}}]}`:  `"rows" of item 1 of "rows" must be a list, not an object`,
		`"a"`:                     `the JSON must be an object, not a string`,
		`{"name":"a","name":"b"}`: `"name" is given twice`,
		`{"name":"a`:              `the JSON is cut short`,
		`{"name":"ā",}`:           `this is not JSON: "," is out of place in column 12; no comma comes`,
		`{'name':'a'}`:            `this is not JSON: "'" is out of place in column 2; strings take`,
		`{"name":"C:\Users"}`:     `this is not JSON: "\\" is out of place in column 12; in a string, a backslash`,
		`{"name":"a"}{}`:          `this is not JSON: "{" is out of place in column 13`,
		"{\"name\":\"caf\xe9\"}":  `the text is not UTF-8`,
		`[{"name":"a"}]`:          `this is a JSON list`,
		"{\n \"name\": \"a\"\n}":  `this object is spread over several lines`,
	} {
		if _, err := names("\n" + line); err == nil || !strings.HasPrefix(err.Error(), "f:2: "+want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
