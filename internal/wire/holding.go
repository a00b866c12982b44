package wire

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// Holding returns a reader whose notes and unknown events wait for the next content, or else go in End.Held. Alone,
// one would open the response of a reply that may yet fail, or overtake the text that it is about while repair holds
// that. Only a client of the backend's own wire is given them, so for any other the reader is returned as it is.
func Holding(reader Reader, ownWire bool) Reader {
	if !ownWire {
		return reader
	}
	return &holding{reader: reader}
}

type holding struct {
	reader Reader
	held   []llm.Event
}

func isAside(event llm.Event) bool {
	return event.Kind == llm.EventNote || event.Kind == llm.EventOther
}

func (h *holding) Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error) {
	start := len(dst)
	dst, err := h.reader.Read(dst, frame)
	if len(h.held) == 0 && !slices.ContainsFunc(dst[start:], isAside) {
		return dst, err
	}
	fresh := slices.Clone(dst[start:])
	dst = dst[:start]
	for _, event := range fresh {
		switch {
		case isAside(event):
			h.held = append(h.held, event)
		case event.Kind == llm.EventStart:
			dst = append(dst, event)
		default:
			dst, h.held = append(append(dst, h.held...), event), h.held[:0]
		}
	}
	return dst, err
}

func (h *holding) End() (llm.Event, error) {
	event, err := h.reader.End()
	event.End.Held = slices.Concat(h.held, event.End.Held)
	return event, err
}
