package replay

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/bench/jsonl"
	"tsugi/internal/lazy"
	"tsugi/internal/run"
)

// A Trace is traffic without its text, in order of arrival.
type Trace struct {
	Skipped  int // lines that tell of no prompt that a model read
	requests []request
	unplayed float64 // USD, on those lines
	timed    bool    // a line has had a timestamp, be it 0
}

type request struct {
	at                       time.Time
	caller, run, role, model string
	root                     string // empty in a trace of blocks
	input, output            int
	called                   bool // the reply was a call
	hasTools, startsTurn     bool

	prefixes []uint64 // ever longer ones, from the empty one
	sizes    []int    // the tokens in each

	history *history // nil in a trace of blocks
}

// traceLine has the fields of both forms.
type traceLine struct {
	Run   string `json:"run"`
	Model string `json:"model"`
	Stop  string `json:"stop"`

	// A trace of blocks.
	Timestamp    float64  `json:"timestamp"`
	InputLength  int      `json:"input_length"`
	OutputLength int      `json:"output_length"`
	BlockSize    int      `json:"block_size"`
	HashIDs      []uint64 `json:"hash_ids"`

	logLine
}

// ReadTrace reads JSON lines, gzipped or not: tsugi's own log, or a trace of block hashes in Mooncake's form.
func ReadTrace(name string, r io.Reader) (*Trace, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // a read error comes again with the first line
		var err error
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("%s starts as gzip does, but is damaged or cut short", name)
		}
	}
	trace := new(Trace)
	if err := jsonl.Read(name, r, trace.add); err != nil {
		return nil, err
	}
	if len(trace.requests) == 0 {
		return nil, fmt.Errorf("%s has no requests: expected JSON lines with input_tokens (tsugi's log) or input_length", name)
	}
	slices.SortStableFunc(trace.requests, func(a, b request) int { return a.at.Compare(b.at) })
	trace.link()
	return trace, nil
}

var meantAsJSON = lazy.Regexp(`^\x00?(\{|\[\s*(\{|$))|"input_(length|tokens)" *:`)

func (t *Trace) add(_ int, text []byte) error {
	var line traceLine
	if meantAsJSON().Match(text) { // a log also holds what else was written to stderr
		if err := jsonl.Line(text, &line); err != nil {
			return err
		}
	}
	if err := jsonl.Require(text, t.wanted(&line)...); err != nil {
		return err
	}
	switch {
	case min(line.InputLength, line.OutputLength, line.BlockSize, line.Input, line.Output, line.usage().CacheRead) < 0:
		return errors.New("a count of tokens is negative")
	case line.InputLength > 0:
		t.timed = t.timed || jsonl.Require(text, "timestamp") == nil
		t.requests = append(t.requests, line.blocks(len(t.requests)))
	case line.Input > 0:
		t.requests = append(t.requests, line.logged())
	default:
		t.Skipped++
		t.unplayed += line.amount().USD
	}
	return nil
}

// wanted names what a line has no value for, and may not leave out: its size, and what the request before it had.
func (t *Trace) wanted(l *traceLine) (names []string) {
	var last request
	if len(t.requests) > 0 {
		last = t.requests[len(t.requests)-1]
	}
	want := func(name string, lacks bool) {
		if lacks {
			names = append(names, name)
		}
	}
	blocks := l.InputLength > 0 && last.history == nil
	want("input_length", l.InputLength == 0 && (l.HashIDs != nil || l.OutputLength > 0))
	want("timestamp", blocks && l.Timestamp == 0 && t.timed)
	want("output_length", blocks && l.OutputLength == 0 && last.output > 0)
	want("hash_ids", blocks && l.HashIDs == nil && len(last.prefixes) > 1)
	want("time", l.Input > 0 && l.Time.IsZero() && last.at.UnixMilli() > 0)
	return names
}

func (l *traceLine) blocks(n int) request {
	r := request{
		at: time.UnixMilli(int64(l.Timestamp)), run: l.Run, role: run.Main, model: l.Model,
		input: l.InputLength, output: l.OutputLength, called: l.Stop == "tool_use",
		prefixes: make([]uint64, 1+len(l.HashIDs)), sizes: make([]int, 1+len(l.HashIDs)),
	}
	for i, id := range l.HashIDs {
		r.prefixes[i+1], r.sizes[i+1] = id+1, min(r.input, (i+1)*cmp.Or(l.BlockSize, 512))
	}
	switch {
	case strings.Contains(r.run, "/"):
		r.role = run.Subagent
	case r.run != "":
	case len(l.HashIDs) > 1: // named by its opening, as in serving: the first block may be a common system prompt
		r.run = "opening " + strconv.FormatUint(l.HashIDs[1], 10)
	default:
		r.run = "request " + strconv.Itoa(n)
	}
	return r
}

// link fills in what follows from a run's other requests.
func (t *Trace) link() {
	agents := map[string]bool{}
	for i := range t.requests {
		r := &t.requests[i]
		agents[r.run] = agents[r.run] || r.called
	}
	latest := map[string]*request{}
	for i := range t.requests {
		r := &t.requests[i]
		var last *request
		if r.role != run.Side {
			last, latest[r.run], r.hasTools = latest[r.run], r, agents[r.run]
		}
		r.startsTurn = last == nil || !last.called
	}
	inferPrefixes(t.requests)
}
