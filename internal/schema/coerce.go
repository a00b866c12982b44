package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/rawjson"
)

// Coerce converts arguments losslessly and checks them. Arguments that already fit come back as the same bytes. Key order
// and number digits are kept. The error names the path and the cause in words that a model can act on. An unreadable
// schema blocks nothing.
//
// There is one conversion: where the schema takes no string, a string that holds JSON becomes that JSON.
func Coerce(schema, arguments []byte) ([]byte, error) { return Load(schema).run(walk{}, arguments) }

// Mend is Coerce with two more conversions, for a call that a strictly typed client must read. Where the schema takes an
// integer and no other number, 4120.0 becomes 4120. A blank string that an optional member cannot be is left out.
func (s Schema) Mend(arguments []byte) ([]byte, error) { return s.run(walk{mend: true}, arguments) }

// Arguments reads one object that has one reading, or a string that holds one.
func Arguments(arguments []byte) (rawjson.Value, error) {
	v, err := Parse(arguments)
	if err != nil {
		return v, fmt.Errorf("the arguments do not read as JSON: %w", err)
	}
	if inner, ok := unquoted(v); ok {
		v = inner
	}
	if v.Kind() != rawjson.KindObject {
		return v, errors.New("the arguments must be an object, not " + describe(v))
	}
	return v, nil
}

func (s Schema) run(w walk, arguments []byte) ([]byte, error) {
	v, err := Arguments(arguments)
	if err != nil {
		return nil, err
	}
	if bytes.TrimSpace(arguments)[0] == '"' {
		arguments = v.Raw()
	}
	w.steps = baseSteps + stepsPerByte*len(arguments)
	fitted, m := w.coerce(s, v)
	switch {
	case w.steps < 0:
		return arguments, nil
	case m != nil:
		return nil, m
	case fitted == v:
		return arguments, nil
	}
	return fitted.Raw(), nil
}

// A schema that needs more steps or more depth than this, as a cycle of references does, counts as unreadable.
const (
	baseSteps    = 50_000
	stepsPerByte = 16
	maxDepth     = 4 * rawjson.MaxDepth
)

// A walk checks one value against one schema. Its methods return the value itself unless they converted part of it.
type walk struct {
	convert bool
	mend    bool // with the conversions of Mend
	bounds  bool // with the checks of Check
	steps   int  // left; below zero, the walk unwinds and its result means nothing
	depth   int
}

// coerce converts v only if it does not fit as it is. A converted value is checked afresh, because what one keyword
// converted another may have accepted before.
func (w *walk) coerce(s Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	if w.check(s, v) == nil {
		return v, nil
	}
	w.convert = true
	v, m := w.fit(s, v)
	if m == nil {
		m = w.check(s, v)
	}
	return v, m
}

func (w *walk) check(s Schema, v rawjson.Value) *mismatch {
	convert := w.convert
	w.convert = false
	_, m := w.fit(s, v)
	w.convert = convert
	return m
}

func (w *walk) fit(s Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	w.depth++
	defer func() { w.depth-- }()
	if w.steps--; w.depth > maxDepth {
		w.steps = -1
	}
	switch {
	case w.steps < 0, !v.Exists() && s.get("nullable").node.Bool():
		return v, nil
	case isFalse(s.node):
		return v, &mismatch{problem: "is not allowed; leave it out"}
	case s.node.Kind() != rawjson.KindObject:
		return v, nil
	}
	v, m := w.own(s, v)
	all := s.list("allOf")
	if target, ok := s.target(); ok {
		all = append(all, target)
	}
	for i := 0; m == nil && i < len(all); i++ {
		v, m = w.fit(all[i], v)
	}
	// Clients' validators read oneOf as anyOf often enough that a value matching two branches is let through.
	for _, keyword := range [...]string{"anyOf", "oneOf"} {
		if branches := s.list(keyword); m == nil && len(branches) > 0 {
			v, m = w.either(branches, v)
		}
	}
	return v, m
}

// own applies the keywords of s that speak of the value directly.
func (w *walk) own(s Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	names, choices := s.types(), s.choices()
	w.steps -= len(choices)
	if problem := whyNot(v, names, choices); problem != "" {
		inner, ok := unquoted(v)
		if !w.convert || !ok || whyNot(inner, names, choices) != "" {
			return v, &mismatch{problem: problem}
		}
		v = inner
	}
	if w.bounds {
		if m := w.withinBounds(s, v); m != nil {
			return v, m
		}
	}
	switch v.Kind() {
	case rawjson.KindNumber:
		if w.mend && slices.Contains(names, "integer") && !slices.Contains(names, "number") {
			return w.integer(v)
		}
	case rawjson.KindObject:
		return w.object(s, v)
	case rawjson.KindArray:
		return w.array(s, v)
	}
	return v, nil
}

// integer spells a whole number in digits alone. One that no client's integer could hold stays as it is.
func (w *walk) integer(v rawjson.Value) (rawjson.Value, *mismatch) {
	const mostZeros = 308
	digits, power, _ := strings.Cut(strings.ToLower(v.CanonicalNumber()), "e")
	zeros, _ := strconv.Atoi(power) // 0 if there is none
	if !bytes.ContainsAny(v.Raw(), ".eE") || len(power) > len("308") || zeros > mostZeros {
		return v, nil
	}
	if !w.convert {
		return v, &mismatch{problem: "must be a whole number in digits alone, not " + describe(v)}
	}
	plain, _ := rawjson.Parse([]byte(digits + strings.Repeat("0", zeros)))
	return plain, nil
}

func isWhole(v rawjson.Value) bool {
	return !strings.Contains(strings.ToLower(v.CanonicalNumber()), "e-")
}

// either fits v to one of the branches. Of several mismatches it reports the deepest, which is the branch that was meant.
func (w *walk) either(branches []Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	if w.convert && slices.ContainsFunc(branches, func(s Schema) bool { return w.check(s, v) == nil }) {
		return v, nil
	}
	var deepest *mismatch
	for _, branch := range branches {
		fitted, m := w.fit(branch, v)
		if m == nil {
			return fitted, nil
		}
		if deepest == nil || len(m.path) > len(deepest.path) {
			deepest = m
		}
	}
	return v, deepest
}

func (w *walk) object(s Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	listed, given := s.get("properties").node.Map(), v.Map()
	required := s.list("required")
	w.steps -= len(listed) + len(required)
	for _, name := range required {
		if _, ok := given[name.node.Str()]; !ok && name.node.Kind() == rawjson.KindString {
			return v, &mismatch{path: []string{name.node.Str()}, problem: "is required but missing"}
		}
	}
	others := s.get("additionalProperties")
	if s.get("patternProperties").node.Exists() {
		others = Schema{} // patterns are not read, so any name may be one that they allow
	}
	var before, after []rawjson.Value
	for key, value := range v.Members() {
		name, member := key.Decode(), others
		node, isListed := listed[name]
		if isListed {
			member = Schema{s.root, node}
		}
		fitted, m := w.fit(member, value)
		if w.mend && isListed && isBlank(value) && !slices.ContainsFunc(required, func(r Schema) bool { return r.node.Is(name) }) {
			if m == nil && value.Is("") && member.get("minLength").node.Float() > 0 {
				m = &mismatch{problem: "must not be empty"}
			}
			if m != nil && w.convert {
				fitted, m = rawjson.Value{}, nil
			}
		}
		if m != nil {
			return v, m.under(name)
		}
		before, after = append(before, value), append(after, fitted)
	}
	return rebuilt(v, before, after), nil
}

func isBlank(v rawjson.Value) bool { return v.Kind() == rawjson.KindString && v.Text().Blank() }

func (w *walk) array(s Schema, v rawjson.Value) (rawjson.Value, *mismatch) {
	first := append(s.list("prefixItems"), s.list("items")...) // before 2020, a tuple was a list under items
	w.steps -= len(first)
	rest, before := s.get("items"), slices.Collect(v.Items())
	after := make([]rawjson.Value, len(before))
	for i, value := range before {
		item := rest
		if i < len(first) {
			item = first[i]
		}
		fitted, m := w.fit(item, value)
		if m != nil {
			return v, m.under(strconv.Itoa(i))
		}
		after[i] = fitted
	}
	return rebuilt(v, before, after), nil
}

// whyNot says why v is not of one of the types or not among the choices, or is empty.
func whyNot(v rawjson.Value, names []string, choices []rawjson.Value) string {
	isType := func(name string) bool {
		return types[name].kind == v.Kind() && (name != "integer" || isWhole(v))
	}
	var wanted []string
	switch {
	case len(names) > 0 && !slices.ContainsFunc(names, isType):
		for _, name := range names {
			wanted = append(wanted, types[name].noun)
		}
	case len(choices) > 0 && !slices.ContainsFunc(choices, func(c rawjson.Value) bool { return equal(c, v) }):
		for _, choice := range choices[:min(len(choices), 20)] {
			wanted = append(wanted, fmt.Sprintf("%.60s", choice.Raw()))
		}
	default:
		return ""
	}
	return "must be " + strings.Join(wanted, " or ") + ", not " + describe(v)
}

func describe(v rawjson.Value) string {
	switch v.Kind() {
	case rawjson.KindObject:
		return "an object"
	case rawjson.KindArray:
		return "an array"
	case rawjson.KindString:
		return fmt.Sprintf("the string %.60q", v.Str())
	}
	return fmt.Sprintf("%.60s", v.Raw())
}

// unquoted returns the JSON that a string holds.
func unquoted(v rawjson.Value) (rawjson.Value, bool) {
	if v.Kind() != rawjson.KindString {
		return v, false
	}
	inner, err := Parse(v.Text().Bytes())
	return inner, err == nil && inner.Kind() != rawjson.KindString
}

// rebuilt returns an array or object with its values replaced by the fitted ones, or v itself if none has changed.
// A member whose fitted value is absent is left out.
func rebuilt(v rawjson.Value, values, fitted []rawjson.Value) rawjson.Value {
	if slices.Equal(values, fitted) {
		return v
	}
	var w rawjson.Writer
	if v.Kind() == rawjson.KindObject {
		for key := range v.Members() {
			if raw := fitted[0].Raw(); raw != nil {
				w.Name(key).Raw(raw)
			}
			fitted = fitted[1:]
		}
	}
	for _, item := range fitted { // an object has none left
		w.Raw(item.Raw())
	}
	raw := v.Raw()
	whole, err := rawjson.Parse(slices.Concat(raw[:1], w.B, raw[len(raw)-1:]))
	if err != nil {
		return v // too deep once converted, so the last check refuses it as it was
	}
	return whole
}

// A mismatch is a value that its schema refuses.
type mismatch struct {
	path    []string
	problem string
}

func (m *mismatch) under(step string) *mismatch {
	m.path = slices.Insert(m.path, 0, step)
	return m
}

func (m *mismatch) Error() string {
	if len(m.path) == 0 {
		return "the object of arguments " + m.problem
	}
	return fmt.Sprintf("the argument %.200q %s", strings.Join(m.path, "."), m.problem)
}
