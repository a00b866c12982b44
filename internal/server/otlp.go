package server

import "strings"

// The part of OTLP's JSON encoding that tsugi sends. There, ids are hex and 64-bit integers are strings.

type exportRequest struct {
	Resources [1]struct {
		Resource struct {
			Attributes attributes `json:"attributes"`
		} `json:"resource"`
		Scopes [1]struct {
			Scope struct {
				Name string `json:"name"`
			} `json:"scope"`
			Spans []span `json:"spans"`
		} `json:"scopeSpans"`
	} `json:"resourceSpans"`
}

const (
	kindServer  = 2
	kindClient  = 3
	statusError = 2
)

type span struct {
	Trace      string     `json:"traceId"`
	ID         string     `json:"spanId"`
	Parent     string     `json:"parentSpanId,omitzero"`
	State      string     `json:"traceState,omitzero"`
	Name       string     `json:"name"`
	Kind       int        `json:"kind"`
	Start      int64      `json:"startTimeUnixNano,string"`
	End        int64      `json:"endTimeUnixNano,string"`
	Attributes attributes `json:"attributes"`
	Status     struct {
		Code int `json:"code"`
	} `json:"status,omitzero"`
}

func (s *span) fail(kind string) {
	s.Status.Code = statusError
	s.Attributes.text("error.type", kind)
}

type attributes []attribute

type attribute struct {
	Key   string   `json:"key"`
	Value anyValue `json:"value"`
}

type anyValue struct {
	Text   string   `json:"stringValue,omitzero"`
	Count  *int     `json:"intValue,omitzero,string"`
	Number *float64 `json:"doubleValue,omitzero"`
	List   struct {
		Values []anyValue `json:"values"`
	} `json:"arrayValue,omitzero"`
}

func (a *attributes) count(key string, n int) { *a = append(*a, attribute{key, anyValue{Count: &n}}) }
func (a *attributes) number(key string, n float64) {
	*a = append(*a, attribute{key, anyValue{Number: &n}})
}

// text adds a string, unless it is empty.
func (a *attributes) text(key, text string) {
	if text != "" {
		*a = append(*a, attribute{key, anyValue{Text: bounded(text)}})
	}
}

// list adds a list of one string, unless that is empty.
func (a *attributes) list(key, only string) {
	if only != "" {
		var value anyValue
		value.List.Values = []anyValue{{Text: only}}
		*a = append(*a, attribute{key, value})
	}
}

// bounded copies the start of a text that a client may have chosen, so that the queue of spans stays small.
func bounded(text string) string { return strings.Clone(text[:min(len(text), 512)]) }
