package rawjson

import (
	"slices"
	"strconv"
)

// A Writer appends JSON to B, and supplies the commas. Its methods return it, so that a small object fits on a line.
// B may already hold other text, such as an event's "data: ", if that ends in a space or a newline.
type Writer struct{ B []byte }

func (w *Writer) next() []byte {
	if len(w.B) == 0 {
		return w.B
	}
	switch w.B[len(w.B)-1] {
	case '{', '[', ':', ' ', '\n':
		return w.B
	}
	return append(w.B, ',')
}

func (w *Writer) set(b []byte) *Writer {
	w.B = b
	return w
}

// Object opens an object.
func (w *Writer) Object() *Writer { return w.set(append(w.next(), '{')) }

// EndObject closes an object.
func (w *Writer) EndObject() *Writer { return w.set(append(w.B, '}')) }

// Array opens an array.
func (w *Writer) Array() *Writer { return w.set(append(w.next(), '[')) }

// EndArray closes an array.
func (w *Writer) EndArray() *Writer { return w.set(append(w.B, ']')) }

// Key writes a member's name, which must need no escaping.
func (w *Writer) Key(name string) *Writer {
	return w.set(append(append(append(w.next(), '"'), name...), '"', ':'))
}

// Name writes a member's name that came from outside.
func (w *Writer) Name(name String) *Writer { return w.set(append(w.Text(name).B, ':')) }

// Str writes text as a string.
func (w *Writer) Str(text string) *Writer { return w.set(appendQuoted(w.next(), text)) }

// Strs writes an array of strings.
func (w *Writer) Strs(texts []string) *Writer {
	w.Array()
	for _, text := range texts {
		w.Str(text)
	}
	return w.EndArray()
}

// Quote writes bytes, such as a JSON value, as a string.
func (w *Writer) Quote(text []byte) *Writer { return w.set(appendQuoted(w.next(), text)) }

// Text writes one string made of all the parts.
func (w *Writer) Text(parts ...String) *Writer {
	b := append(w.next(), '"')
	for _, part := range parts {
		b = append(b, part...)
	}
	return w.set(append(b, '"'))
}

// Int writes a number.
func (w *Writer) Int(n int) *Writer { return w.set(strconv.AppendInt(w.next(), int64(n), 10)) }

// Bool writes true or false.
func (w *Writer) Bool(b bool) *Writer { return w.set(strconv.AppendBool(w.next(), b)) }

// Null writes null.
func (w *Writer) Null() *Writer { return w.set(append(w.next(), "null"...)) }

// Raw writes JSON as it is: a value, or members joined by commas. It writes nothing for none.
func (w *Writer) Raw(json []byte) *Writer {
	if len(json) == 0 {
		return w
	}
	return w.set(append(w.next(), json...))
}

// Member writes a name and a raw value, or nothing if there is no value.
func (w *Writer) Member(name string, json []byte) *Writer {
	if len(json) == 0 {
		return w
	}
	return w.Key(name).Raw(json)
}

// Members copies an object's members, but for those named, into the object that is open.
func (w *Writer) Members(object Value, except ...string) *Writer {
	for name, value := range object.Members() {
		if !slices.ContainsFunc(except, name.Is) {
			w.Name(name).Raw(value.Raw())
		}
	}
	return w
}

// Compact writes a value without the white space between its parts, so that it fits on one line.
func (w *Writer) Compact(v Value) *Writer {
	switch v.Kind() {
	case KindObject:
		w.Object()
		for name, member := range v.Members() {
			w.Name(name).Compact(member)
		}
		return w.EndObject()
	case KindArray:
		w.Array()
		for item := range v.Items() {
			w.Compact(item)
		}
		return w.EndArray()
	case KindNull:
		return w.Null()
	default:
		return w.Raw(v.Raw())
	}
}

// Others returns a copy of an object's members, but for those named, in the form that Raw takes. It is compact.
func Others(object Value, except ...string) []byte {
	var w Writer
	for name, value := range object.Members() {
		if !slices.ContainsFunc(except, name.Is) {
			w.Name(name).Compact(value)
		}
	}
	return w.B
}
