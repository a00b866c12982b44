package wire

import (
	"slices"

	"tsugi/internal/rawjson"
)

// Joining says which values of one name Merge adds up, at every depth. Of the others, the last wins.
type Joining uint8

// The ways.
const (
	JoinNothing Joining = iota
	JoinArrays          // such as logprobs and annotations
	JoinAll             // strings too
)

// Merge writes the members of all the objects, each name once. It folds the unknown parts of a stream.
func Merge(w *rawjson.Writer, objects []rawjson.Value, joining Joining, except ...string) {
	var names []string
	values := map[string][]rawjson.Value{}
	for _, object := range objects {
		for member, value := range object.Members() {
			if name := member.Decode(); !slices.Contains(except, name) {
				if values[name] == nil {
					names = append(names, name)
				}
				values[name] = append(values[name], value)
			}
		}
	}
	for _, name := range names {
		join(w.Name(rawjson.Escape(name)), values[name], joining)
	}
}

func join(w *rawjson.Writer, values []rawjson.Value, joining Joining) {
	switch last := values[len(values)-1]; {
	case joining >= JoinArrays && last.Kind() == rawjson.KindObject:
		Merge(w.Object(), values, joining)
		w.EndObject()
	case joining >= JoinArrays && last.Kind() == rawjson.KindArray:
		w.Array()
		for _, array := range values {
			for item := range array.Items() {
				w.Raw(item.Raw())
			}
		}
		w.EndArray()
	case joining == JoinAll && last.Kind() == rawjson.KindString:
		var pieces []rawjson.String
		for _, piece := range values {
			pieces = append(pieces, piece.Text())
		}
		w.Text(pieces...)
	default:
		w.Raw(last.Raw())
	}
}

// ParseExtra returns the members that a reader wrote, as in Event.Extra, as an object.
func ParseExtra(members []byte) rawjson.Value {
	object, _ := rawjson.Parse(new(rawjson.Writer).Object().Raw(members).EndObject().B)
	return object
}
