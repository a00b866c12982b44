package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/goccy/go-yaml/ast"
	"golang.org/x/net/http/httpguts"

	"tsugi/internal/lazy"
)

const day = 24 * time.Hour

func (f *file) read(data []byte, into *Config) {
	if root := f.parse(data); root != nil {
		f.decode("", root, reflect.ValueOf(into).Elem())
	}
}

// decode fills a value from the syntax tree. The YAML library's own decoder will not do: it cannot expand ${NAME}
// into a number, keeps no lines for the checks that follow, and quotes the source, keys included, in its errors.
func (f *file) decode(path string, node ast.Node, into reflect.Value) {
	switch node := node.(type) {
	case *ast.AnchorNode:
		f.decode(path, node.Value, into)
		f.anchors[node.Name.GetToken().Value] = node.Value // only now, so that nothing can hold itself
		return
	case *ast.AliasNode:
		if target := f.aliased(path, node); target != nil {
			f.decode(path, target, into)
		}
		return
	case *ast.TagNode:
		f.fail(path, "write a value that starts with ! in quotes")
		return
	case *ast.NullNode:
		delete(f.places, path)
		return
	}
	if params, ok := into.Addr().Interface().(*Params); ok {
		*params = f.decodeParams(path, node)
		return
	}
	if into.Kind() == reflect.Pointer && into.Type() != reflect.TypeFor[*regexp.Regexp]() {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		into = into.Elem()
	}
	switch into.Kind() {
	case reflect.Struct, reflect.Map:
		f.decodeMapping(path, node, into)
	case reflect.Slice:
		f.decodeList(path, node, into)
	default:
		f.decodeScalar(path, node, into)
	}
}

func (f *file) aliased(path string, alias *ast.AliasNode) ast.Node {
	target := f.anchors[alias.Value.GetToken().Value]
	f.require(target != nil, path, "no anchor of that name comes before; write a pattern that starts with * in quotes")
	return target
}

func (f *file) decodeMapping(path string, node ast.Node, into reflect.Value) {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		f.fail(path, "expected settings, each written as `name: value`")
		return
	}
	for _, pair := range mapping.Values {
		if pair.Key.IsMergeKey() {
			f.decode(path, pair.Value, into)
		}
	}
	for _, pair := range mapping.Values {
		if pair.Key.IsMergeKey() {
			continue
		}
		name, line := pair.Key.GetToken().Value, lineOf(pair.Key)
		child := strings.TrimPrefix(path+"."+name, ".")
		if into.Type() == reflect.TypeOf(Backend{}.Headers) && !httpguts.ValidHeaderFieldName(name) { // it may be a pasted line, secret and all
			f.failAt(line, path+": a header's name has only letters, digits and hyphens; write `Name: value`")
			continue
		}
		if into.Kind() == reflect.Map {
			if into.IsNil() {
				into.Set(reflect.MakeMap(into.Type()))
			}
			into.SetMapIndex(reflect.ValueOf(name), f.decodeEntry(child, line, pair.Value, into.Type().Elem()))
			continue
		}
		fields := settings(into.Type())
		if field, ok := fields[name]; ok {
			before := len(f.mistakes)
			f.mark(child, line)
			f.decode(child, pair.Value, into.FieldByIndex(field.Index))
			if field.Tag.Get("restricts") != "" && len(f.mistakes) == before {
				f.noteRestriction(child, line, into.FieldByIndex(field.Index))
			}
		} else {
			message := unknown("key", name, slices.Sorted(maps.Keys(fields)))
			f.failAt(line, strings.TrimPrefix(path+": "+message, ": "))
		}
	}
}

// noteRestriction refuses one that is written with no value. To read it as absent would turn it off in silence.
func (f *file) noteRestriction(path string, line int, value reflect.Value) {
	f.restrictions = append(f.restrictions, path)
	if !f.has(path) {
		f.failAt(line, path+": has no value; give it one, or remove it")
	}
	check := func(path string, value reflect.Value) {
		if value.Kind() == reflect.String && strings.TrimSpace(value.String()) == "" {
			f.fail(path, "is empty; give it a value, or remove it")
		}
	}
	check(path, value)
	for i := 0; value.Kind() == reflect.Slice && i < value.Len(); i++ {
		check(index(path, i), value.Index(i))
	}
}

// settings returns the fields of a struct that the file may set, by their keys.
func settings(of reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range of.Fields() {
		if name := field.Tag.Get("yaml"); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

// decodeList also takes one item for a list of it.
func (f *file) decodeList(path string, node ast.Node, into reflect.Value) {
	items := []ast.Node{node}
	if list, ok := node.(*ast.SequenceNode); ok {
		items = list.Values
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		into.Index(i).Set(f.decodeEntry(index(path, i), lineOf(item), item, into.Type().Elem()))
	}
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// decodeEntry returns an entry of a list or map, which is never nil. One that is left empty has its defaults.
func (f *file) decodeEntry(path string, line int, node ast.Node, of reflect.Type) reflect.Value {
	entry := reflect.New(of).Elem()
	if of.Kind() == reflect.Pointer {
		entry.Set(reflect.New(of.Elem()))
	}
	if d, ok := entry.Interface().(defaulter); ok {
		d.setDefaults()
	}
	f.mark(path, line)
	switch {
	case node.Type() != ast.NullType:
		f.decode(path, node, entry)
	case of.Kind() != reflect.Pointer || of == reflect.TypeFor[*regexp.Regexp]():
		f.fail(path, "has no value")
	}
	return entry
}

func (f *file) mark(path string, line int) { f.places[path] = place{line: line, order: len(f.places)} }

func (f *file) decodeScalar(path string, node ast.Node, into reflect.Value) {
	if _, ok := node.(ast.ScalarNode); !ok {
		f.fail(path, `expected one value, not a list or settings; write "${NAME}" in quotes`)
		return
	}
	at := f.places[path]
	at.text = textOf(node)
	text, unset, empty := expand(at.text)
	at.unset = cmp.Or(unset, empty)
	if address, _, hasQuery := strings.Cut(at.text, "?"); urlPath().MatchString(path) {
		if at.unset = unset; hasQuery { // only the query may be a key
			_, unset, _ = expand(address)
		}
	}
	f.places[path] = at

	switch isKey := keyPath().MatchString(path) || headerPath().MatchString(path); {
	case isKey && at.unset != "" && f.keysOptional:
		text = at.text
	case isKey && at.unset != "":
		text = "" // the checks leave its backend out, or refuse a caller's
	case unset != "":
		f.fail(path, "%s", notSet(unset))
		return
	}
	if err := setScalar(into.Addr().Interface(), text); err != nil {
		f.fail(path, "%v", err)
	}
}

func textOf(scalar ast.Node) string {
	if block, ok := scalar.(*ast.LiteralNode); ok {
		return strings.TrimSuffix(block.Value.Value, "\n")
	}
	return scalar.GetToken().Value
}

func notSet(name string) string { return "the environment variable " + name + " is not set" }

var (
	variable   = lazy.Regexp(`\$?\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)
	keyPath    = lazy.Regexp(`^(backends|keys)\b.*\.(key|keys\[\d+\])$`)
	headerPath = lazy.Regexp(`^backends\..+\.headers\.`)
	urlPath    = lazy.Regexp(`^backends\..+\.url$`)
)

// expand replaces ${NAME} and ${NAME:-fallback}. $${NAME} stands for the text ${NAME}. It names a variable without a
// fallback that is unset, and one that is empty, if there are such.
func expand(text string) (expanded, unset, empty string) {
	expanded = variable().ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		parts := variable().FindStringSubmatch(reference)
		value, set := os.LookupEnv(parts[1])
		switch fallback, ok := strings.CutPrefix(parts[2], ":-"); {
		case ok:
			return cmp.Or(value, fallback)
		case !set:
			unset = parts[1]
		case strings.TrimSpace(value) == "":
			empty = parts[1]
		}
		return value
	})
	return expanded, unset, empty
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// setScalar reads text into a pointer. No number in a config is negative. An error never repeats the text.
func setScalar(pointer any, text string) (err error) {
	expect := func(ok bool, what string) error {
		if ok {
			return nil
		}
		return errors.New("expected " + what)
	}
	switch into := pointer.(type) {
	case *string:
		*into = text
	case *bool:
		value, ok := booleans[strings.ToLower(text)]
		*into = value
		return expect(ok, "true or false")
	case *int:
		*into, err = strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		return expect(err == nil && *into >= 0, "a whole number, 0 or more")
	case *float64:
		*into, err = strconv.ParseFloat(text, 64)
		return expect(err == nil && *into >= 0 && !math.IsInf(*into, 0), "a number, 0 or more")
	case *time.Duration:
		*into, err = parseDuration(text)
		return expect(err == nil && *into >= 0, "a duration with its unit, such as 90s, 10m, 2h or 30d")
	case *Bytes:
		size, err := humanize.ParseBytes(text)
		*into = Bytes(min(size, math.MaxInt64))
		return expect(err == nil, "a size, such as 512MB or 2GiB")
	case **regexp.Regexp:
		*into, err = regexp.Compile(text)
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			return fmt.Errorf("expected a regular expression: %s", bad.Code)
		}
	}
	return err
}

// parseDuration is time.ParseDuration, with days.
func parseDuration(text string) (time.Duration, error) {
	days, ok := strings.CutSuffix(text, "d")
	if !ok || strings.ContainsAny(days, "hms") { // or all of 1h2d would count as days
		return time.ParseDuration(text)
	}
	asHours, err := time.ParseDuration(days + "h")
	return min(asHours, math.MaxInt64/24) * 24, err
}
