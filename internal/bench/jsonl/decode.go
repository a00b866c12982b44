package jsonl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Line decodes a line that Read gave, which must be an object with the required members.
func Line(line []byte, into any, required ...string) error {
	const rule = "each line must be one whole JSON object"
	switch {
	case line[0] == '[':
		return errors.New("this is a JSON list; " + rule + ", as `jq -c '.[]' FILE` writes them")
	case string(line) == "{":
		return errors.New("this object is spread over several lines; " + rule + ", as `jq -c . FILE` writes them")
	}
	if err := Value(line, into); err != nil {
		return err
	}
	return Require(line, required...)
}

// Require checks that an object has some members, and that they are not null.
func Require(object []byte, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	var members map[string]jsontext.Value
	err := Value(object, &members)
	for _, name := range names {
		if err == nil && (members[name] == nil || members[name].Kind() == 'n') {
			err = fmt.Errorf("%q is missing", name)
		}
	}
	return err
}

// Document decodes the whole text of a file.
func Document(name string, text []byte, into any) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return fmt.Errorf("%s is empty", name)
	}
	if offset, err := decode(text, into); err != nil {
		return fmt.Errorf("%s:%d: %w", name, LineAt(text, offset), err)
	}
	return nil
}

// LineAt returns the number of the line that a byte is in.
func LineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// Value decodes a value whose place the caller will name.
func Value(text []byte, into any) error {
	_, err := decode(text, into)
	return err
}

// decode says what is wrong, and at which byte.
func decode(text []byte, into any) (offset int, _ error) {
	if at := notUTF8(text); at >= 0 {
		return at, errors.New("the text is not UTF-8; save the file in that encoding")
	}
	err := json.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true)) // a model may write half of an escaped pair
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = min(int(syntax.ByteOffset), len(bytes.TrimRight(text, " \t\r\n")))
		return offset, badSyntax(syntax, text[:offset], text[offset:])
	}
	if value, ok := errors.AsType[*json.SemanticError](err); ok {
		return min(int(value.ByteOffset), len(text)), badValue(value)
	}
	return 0, err
}

// notUTF8 returns the place of the first byte that shows another encoding, or -1. UTF-16 without a mark is full of zeros.
func notUTF8(text []byte) int {
	if utf8.Valid(text) {
		return bytes.IndexByte(text, 0)
	}
	return bytes.IndexRune(text, utf8.RuneError)
}

func badSyntax(err *jsontext.SyntacticError, before, rest []byte) error {
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("%s is given twice", place(err.JSONPointer))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || len(rest) == 0 {
		return errors.New("the JSON is cut short, or lacks a closing quote or bracket")
	}
	found, _ := utf8.DecodeRune(rest)
	hint := ""
	switch next := bytes.TrimLeft(rest[1:], " \t\r\n"); {
	case found == ',' && bytes.IndexAny(next, "]}") == 0:
		hint = "; no comma comes before a closing bracket"
	case strings.ContainsRune("'‘’“”", found):
		hint = `; strings take straight double quotes (")`
	case found == '\\':
		hint = `; in a string, a backslash is written \\`
	case found < ' ':
		hint = `; in a string, a tab is written \t and a line break \n`
	case found == '{' || found == '[' || found == '"':
		hint = "; a comma, a colon, a line break or a backslash may be missing before it"
	}
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("this is not JSON: %q is out of place in column %d%s", string(found), column, hint)
}

var kinds = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '[': "a list", '{': "an object"}

func badValue(err *json.SemanticError) error {
	given := cmp.Or(kinds[err.JSONKind], "this")
	if len(err.JSONValue) > 0 && len(err.JSONValue) < 40 {
		given = strings.Map(printable, string(err.JSONValue))
	}
	if err.GoType == reflect.TypeFor[time.Time]() {
		return fmt.Errorf(`%s must be a time such as "2027-01-31T09:30:00Z"`, place(err.JSONPointer))
	}
	return fmt.Errorf("%s must be %s, not %s", place(err.JSONPointer), wanted(err.GoType), given)
}

func printable(c rune) rune {
	if strconv.IsPrint(c) {
		return c
	}
	return ' '
}

func wanted(t reflect.Type) string {
	if t == nil {
		return "something else"
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return wanted(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return "a list"
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number, 0 or more"
	case zero.CanFloat():
		return "a number"
	}
	return "an object"
}

// place spells /calls/0/name as "name" of item 1 of "calls".
func place(pointer jsontext.Pointer) string {
	words := ""
	for token := range pointer.Tokens() {
		step := strconv.Quote(token)
		if i, err := strconv.Atoi(token); err == nil {
			step = "item " + strconv.Itoa(i+1)
		}
		words = strings.TrimSuffix(step+" of "+words, " of ")
	}
	return cmp.Or(words, "the JSON")
}
