package server

import (
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A body's size does not bound its cost: two bytes can stand for a block, which takes a hundred times that once
// decoded. These limits are far beyond any conversation that fits a model.
const (
	maxEntries   = 500_000
	maxTools     = 10_000
	maxModelName = 1024
)

type decoder func(rawjson.Value) (*llm.Request, error)

func decodeBounded(parsed rawjson.Value, decode decoder) (*llm.Request, *llm.Fault) {
	if parsed.Size() > maxEntries && entries(parsed) > maxEntries {
		return nil, tooLarge(maxEntries, "messages, blocks and other entries of lists")
	}
	req, err := decode(parsed)
	switch {
	case err != nil:
		return nil, llm.AsFault(err, llm.Invalid)
	case len(req.Tools) > maxTools:
		return nil, tooLarge(maxTools, "tools")
	case len(req.Model) > maxModelName:
		return nil, llm.Faultf(llm.Invalid, "model: must be at most %d bytes long", maxModelName)
	}
	return req, nil
}

// entries counts what is in an object's lists, and in theirs. It leaves out the objects that are members, such as
// arguments and schemas, which stay raw.
func entries(object rawjson.Value) (n int) {
	if object.Kind() != rawjson.KindObject {
		return 0
	}
	for _, member := range object.Members() {
		if member.Kind() == rawjson.KindArray {
			for item := range member.Items() {
				n += 1 + entries(item)
			}
		}
	}
	return n
}
