package rawjson

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Kind is the JSON type of a Value.
type Kind uint8

// The kinds. A member that is absent counts as null.
const (
	KindNull Kind = iota
	KindBool
	KindNumber
	KindString
	KindArray
	KindObject
)

var kindNames = [...]string{"null", "true or false", "a number", "a string", "an array", "an object"}

// A Value is a place in parsed JSON. The zero Value is an absent one.
//
// Reading null gives the zero of the wanted type. So does reading any other wrong type, but the first such mistake is
// kept for Err: a strict decoder reads straight through and checks once, and a lenient one never looks.
// A document's values belong to one goroutine at a time.
type Value struct {
	doc *Parser
	at  uint32
}

// A FieldError says which field of a document is wrong, and how.
type FieldError struct {
	Path    string // such as messages.0.content; empty for the document itself
	Problem string
}

func (e *FieldError) Error() string {
	if e.Path == "" {
		return "the body " + e.Problem
	}
	return e.Path + ": " + e.Problem
}

// Raw returns the value's bytes in the source, or nil if it is absent.
func (v Value) Raw() []byte {
	if v.doc == nil {
		return nil
	}
	n := v.doc.nodes[v.at]
	return v.doc.src[n.start:n.end:n.end]
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.doc == nil {
		return KindNull
	}
	switch v.doc.src[v.doc.nodes[v.at].start] {
	case '"':
		return KindString
	case '{':
		return KindObject
	case '[':
		return KindArray
	case 't', 'f':
		return KindBool
	case 'n':
		return KindNull
	}
	return KindNumber
}

// Exists reports whether the value is there and not null.
func (v Value) Exists() bool { return v.Kind() != KindNull }

// Want reports whether the value has that kind. Any other but null is a mistake.
func (v Value) Want(kind Kind) bool {
	got := v.Kind()
	if got != kind && got != KindNull {
		v.Fail("must be %s, not %s", kindNames[kind], kindNames[got])
	}
	return got == kind
}

// Get returns an object's member. Of a repeated name it takes the last, as the backends' parsers do.
func (v Value) Get(name string) (member Value) {
	if v.doc == nil || !v.Want(KindObject) {
		return member
	}
	nodes, src, escaped := v.doc.nodes, v.doc.src, v.doc.escapedNames
	for i, end := v.at+1, nodes[v.at].next; i < end; i = nodes[i+1].next {
		if spelt := String(src[nodes[i].start+1 : nodes[i].end-1]); string(spelt) == name || escaped && spelt.Is(name) {
			member = Value{v.doc, i + 1}
		}
	}
	return member
}

// Need is Get for a member that must exist.
func (v Value) Need(name string) Value {
	member := v.Get(name)
	if !member.Exists() && v.doc != nil && v.doc.err == nil {
		v.doc.err = &FieldError{strings.TrimPrefix(v.path()+"."+name, "."), "is required"}
	}
	return member
}

// Members yields an object's names and values in order.
func (v Value) Members() iter.Seq2[String, Value] {
	return func(yield func(String, Value) bool) {
		if !v.Want(KindObject) {
			return
		}
		nodes := v.doc.nodes
		for i := v.at + 1; i < nodes[v.at].next; i = nodes[i+1].next {
			if !yield(Value{v.doc, i}.Text(), Value{v.doc, i + 1}) {
				return
			}
		}
	}
}

// Map returns an object's members by name. Of a repeated name it takes the last.
func (v Value) Map() map[string]Value {
	byName := map[string]Value{}
	for name, value := range v.Members() {
		byName[name.Decode()] = value
	}
	return byName
}

// Items yields an array's values in order.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.Want(KindArray) {
			return
		}
		nodes := v.doc.nodes
		for i := v.at + 1; i < nodes[v.at].next; i = nodes[i].next {
			if !yield(Value{v.doc, i}) {
				return
			}
		}
	}
}

// Len counts an array's values.
func (v Value) Len() (n int) {
	for range v.Items() {
		n++
	}
	return n
}

// Size counts the values and names within a value, at any depth, without walking them.
func (v Value) Size() int {
	if v.doc == nil {
		return 0
	}
	return int(v.doc.nodes[v.at].next - v.at - 1)
}

// First returns an array's first value.
func (v Value) First() Value {
	for item := range v.Items() {
		return item
	}
	return Value{}
}

// Text returns a string as it stands in the source.
func (v Value) Text() String {
	if !v.Want(KindString) {
		return nil
	}
	raw := v.Raw()
	return String(raw[1 : len(raw)-1 : len(raw)-1])
}

// Str returns a decoded copy of a string.
func (v Value) Str() string { return v.Text().Decode() }

// Is reports whether the value is that string.
func (v Value) Is(s string) bool { return v.Kind() == KindString && v.Text().Is(s) }

// Bool returns a boolean.
func (v Value) Bool() bool { return v.Want(KindBool) && v.Raw()[0] == 't' }

// Float returns a number.
func (v Value) Float() float64 {
	if !v.Want(KindNumber) {
		return 0
	}
	f, err := strconv.ParseFloat(string(v.Raw()), 64)
	if err != nil {
		v.Fail("is out of range")
		return 0
	}
	return f
}

// Int returns a whole number.
func (v Value) Int() int {
	f := v.Float()
	if f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		v.Fail("must be a whole number")
		return 0
	}
	return int(f)
}

// CanonicalNumber spells 10, 10.0 and 1e1 alike: as 0, or as digits with no zero at either end and an exponent. It works
// on the digits, since a float would make one number of two long account ids. Stored identities of effects are hashes of
// this spelling, so it never changes.
func (v Value) CanonicalNumber() string {
	number := string(v.Raw())
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	const longestPower = 20 // past it the number stays as it is, since reading the power would take quadratic time
	if len(power) > longestPower {
		return number
	}
	exponent := big.NewInt(int64(len(digits) - len(significant) - len(fraction)))
	if stated, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, stated)
	}
	return mantissa[:len(mantissa)-len(unsigned)] + significant + "e" + exponent.String()
}

// Fail notes a mistake in this value, unless the document has one already.
func (v Value) Fail(format string, args ...any) {
	if v.doc != nil && v.doc.err == nil {
		v.doc.err = &FieldError{v.path(), fmt.Sprintf(format, args...)}
	}
}

// Err returns the first mistake found anywhere in the value's document, as a *FieldError.
func (v Value) Err() error {
	if v.doc == nil {
		return nil
	}
	return v.doc.err
}

func (v Value) path() string {
	var steps []string
	nodes := v.doc.nodes
	for parent := uint32(0); parent != v.at; {
		names := uint32(0) // how many nodes stand before each child
		if (Value{v.doc, parent}).Kind() == KindObject {
			names = 1
		}
		child, index := parent+1+names, 0
		for ; nodes[child].next <= v.at; index++ {
			child = nodes[child].next + names
		}
		if names == 1 {
			steps = append(steps, Value{v.doc, child - 1}.Str())
		} else {
			steps = append(steps, strconv.Itoa(index))
		}
		parent = child
	}
	return strings.Join(steps, ".")
}
