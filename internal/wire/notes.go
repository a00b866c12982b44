package wire

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// DeferNotes returns a reader whose notes and unknown events wait for the next content, or else go in End.Held. Alone,
// one would open the response of a reply that may yet fail, or overtake the text that it is about while repair holds
// that. Only a client of the backend's own wire is given them, so for any other the reader is returned as it is.
func DeferNotes(reader Reader, sameWire bool) Reader {
	if !sameWire {
		return reader
	}
	return &deferringReader{reader: reader}
}

type deferringReader struct {
	reader Reader
	held   []llm.Event
	size   int // of those
}

func isNote(event llm.Event) bool {
	return event.Kind == llm.EventNote || event.Kind == llm.EventOther
}

func (d *deferringReader) Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error) {
	start := len(dst)
	dst, err := d.reader.Read(dst, frame)
	if len(d.held) == 0 && !slices.ContainsFunc(dst[start:], isNote) {
		return dst, err
	}
	fresh := slices.Clone(dst[start:])
	dst = dst[:start]
	for _, event := range fresh {
		switch {
		case isNote(event):
			d.held, d.size = append(d.held, event), d.size+PartSize+len(event.Extra)
		case event.Kind == llm.EventStart:
			dst = append(dst, event)
		default:
			dst, d.held, d.size = append(append(dst, d.held...), event), d.held[:0], 0
		}
	}
	return dst, err
}

func (d *deferringReader) End() (llm.Event, error) {
	event, err := d.reader.End()
	event.End.Held = slices.Concat(d.held, event.End.Held)
	return event, err
}

func (d *deferringReader) Tally() Tally {
	tally := d.reader.Tally()
	tally.Other += d.size
	return tally
}
