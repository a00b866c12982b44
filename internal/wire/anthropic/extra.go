package anthropic

import (
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// endExtra is the unknown members at a reply's end. They travel in the shape of a message_delta event.
type endExtra struct {
	event, delta []byte
	usages       [][]byte // the opening has one too
}

func (e *endExtra) join() []byte {
	if e.usages == nil {
		return nil
	}
	w := new(rawjson.Writer).Raw(e.event).Key("delta").Object().Raw(e.delta).EndObject().Key("usage").Object()
	wire.Merge(w, objects(e.usages...), wire.JoinNothing)
	return w.EndObject().B
}

// objects parses lists of members that a reader wrote.
func objects(lists ...[]byte) []rawjson.Value {
	values := make([]rawjson.Value, len(lists))
	for i, members := range lists {
		values[i], _ = rawjson.Parse(new(rawjson.Writer).Object().Raw(members).EndObject().B)
	}
	return values
}
