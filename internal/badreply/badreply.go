// Package badreply makes a corpus case of a reply that went wrong: tsugi runs case. It sends nothing anywhere.
package badreply

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/bench/corpus"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/redact"
	"tsugi/internal/repair"
	"tsugi/internal/secret"
	"tsugi/internal/store"
)

// ErrNotKept is returned for a request whose record lacks the text.
var ErrNotKept = errors.New("no reply is kept")

// Options are the user's choices, as they were typed. Any may be empty.
type Options struct {
	Expect  string // the label
	Calls   string // the calls that were meant, as a JSON object or a list of them
	Attempt int    // from 1; by default the first whose reply was kept
}

// A Made is a case, and all that its user should know before sharing it.
type Made struct {
	Case corpus.Case
	Line []byte // the case as a line of a corpus

	request  string
	guessed  bool // its user gave no label
	reply    store.KeptReply
	others   []store.KeptReply
	replaced []redact.Replacement
	reading  repair.Result // of the case
}

// Case makes a case of a stored request's reply. keys are the config's.
func Case(record *store.Request, keys []string, o Options) (*Made, error) {
	label, calls, err := o.label()
	if err != nil {
		return nil, err
	}
	m := &Made{request: record.ID, guessed: label == ""}
	if m.reply, m.others, err = choose(record, o.Attempt); err != nil {
		return nil, err
	}
	c, model := caseOf(m.reply), m.reply.Model
	c.Calls = calls
	m.replaced = redactCase(&c, &model, m.reply.Tools, keys)
	if m.reply.HadKey {
		m.replaced = append(m.replaced, redact.Replacement{Kind: redact.Key, StandIn: secret.Mark})
	}
	// The guess comes from the case as it will be read, so its calls have the stand-ins too.
	if err := m.set(c); err != nil {
		return nil, err
	}
	m.reading = m.Case.Read()
	c.Expect, c.Unchecked = cmp.Or(label, m.guess()), label == "" || label == repair.Calls && calls == nil
	if c.Expect == repair.Calls && calls == nil {
		c.Calls = corpus.CallsOf(m.reading.Calls)
	}
	c.ID = fmt.Sprintf("seen-%.5x", sha256.Sum256([]byte(c.User+c.Text)))
	c.Why = "Written by " + model + ". " + story(m.reply)
	switch {
	case label == "":
		c.Why += " The label is tsugi's guess, and is unchecked."
	case c.Unchecked:
		c.Why += " Its user says that it makes calls; which ones is unchecked."
	default:
		c.Why += " Labelled by its user."
	}
	return m, m.set(c)
}

// set writes the case's line, and reads that as tsugi bench repair will.
func (m *Made) set(c corpus.Case) (err error) {
	var line bytes.Buffer
	if err = jsonl.Write(&line, c); err == nil {
		m.Case, err = corpus.Parse(line.Bytes())
	}
	if err != nil {
		return fmt.Errorf("the reply of request %s makes no valid case: %w", m.request, err)
	}
	m.Line = line.Bytes()
	return nil
}

func (o Options) label() (label repair.Verdict, calls []corpus.Call, err error) {
	if label = repair.Verdict(o.Expect); label != "" {
		if err := corpus.CheckLabel(label); err != nil {
			return "", nil, fmt.Errorf("expect %w", err)
		}
	}
	list := strings.TrimSpace(o.Calls)
	if list == "" {
		return label, nil, nil
	}
	if label != "" && label != repair.Calls {
		return "", nil, fmt.Errorf("calls are given, so expect cannot be %s", label)
	}
	if list[0] == '{' {
		calls = make([]corpus.Call, 1)
		err = jsonl.Value([]byte(list), &calls[0])
	} else if err = jsonl.Value([]byte(list), &calls); err == nil && len(calls) == 0 {
		err = errors.New("the list is empty")
	}
	if err = cmp.Or(err, corpus.CheckCalls(calls)); err != nil {
		return "", nil, fmt.Errorf(`calls must be {"name": "TOOL", "arguments": {...}}, or a list of those: %w`, err)
	}
	return repair.Calls, calls, nil
}

// choose returns the reply of an attempt, and the others that the record has.
func choose(record *store.Request, attempt int) (chosen store.KeptReply, others []store.KeptReply, _ error) {
	replies, err := record.Replies()
	if err != nil {
		return chosen, nil, err
	}
	if len(replies) == 0 {
		return chosen, nil, fmt.Errorf("%w for request %s. tsugi keeps one that was repaired, unsure, broken, empty or cut, or that "+
			"stayed text and has a tool's name as more than a word of a sentence. "+
			"It keeps none under store_content: false, and earlier releases kept none", ErrNotKept, record.ID)
	}
	i := slices.IndexFunc(replies, func(r store.KeptReply) bool { return attempt == 0 || r.Attempt == attempt })
	if i < 0 {
		var numbers []string
		for _, r := range replies {
			numbers = append(numbers, strconv.Itoa(r.Attempt))
		}
		return chosen, nil, fmt.Errorf("%w for attempt %d of request %s, only for %s", ErrNotKept, attempt, record.ID, strings.Join(numbers, ", "))
	}
	return replies[i], slices.Concat(replies[:i], replies[i+1:]), nil
}

// caseOf returns a case with no label to speak of.
func caseOf(r store.KeptReply) corpus.Case {
	c := corpus.Case{
		Disallowed: r.Disallowed, Forced: r.Forced, Working: r.Working, User: r.User, Results: slices.Clone(r.Results), Text: r.Text,
		Expect: repair.Text,
	}
	if r.Cut {
		c.Finish = "length"
	}
	return c
}

// redactCase gives the case its tools, and replaces the private details in it and in the model's name.
func redactCase(c *corpus.Case, model *string, tools []store.KeptTool, keys []string) []redact.Replacement {
	names := slices.Clone(c.Disallowed)
	var once []store.KeptTool // a client may declare a tool twice, and a corpus may not
	for _, tool := range tools {
		if !slices.Contains(names, tool.Name) {
			names, once = append(names, tool.Name), append(once, tool)
		}
	}
	c.Tools, _ = json.Marshal(once, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // they were read as JSON
	values := []*jsontext.Value{&c.Tools}
	for i := range c.Calls {
		values = append(values, &c.Calls[i].Arguments)
	}
	texts, written := []*string{&c.Text, &c.User, model}, make([]string, len(values))
	for i := range c.Results {
		texts = append(texts, &c.Results[i])
	}
	for i, value := range values {
		written[i], texts = string(*value), append(texts, &written[i])
	}
	home, _ := os.UserHomeDir() // without one, the usual places are still known
	replaced := redact.Texts(texts, redact.Known{Keys: keys, Home: home, Spared: names})
	for i, value := range values {
		*value = jsontext.Value(written[i])
	}
	return replaced
}

// guess returns the likeliest label. Whoever asks for a case thinks that something went wrong, so a reply that stayed
// text is never guessed to be text, which would pass.
func (m *Made) guess() repair.Verdict {
	switch {
	case m.reading.Verdict == repair.Broken:
		return repair.Broken
	case m.reading.Verdict != repair.Text, repair.NamesTool(m.Case.Conversation(), m.Case.Text):
		return repair.Calls
	case strings.TrimSpace(m.Case.Text) == "":
		return repair.Text // there is nothing in it to read otherwise
	}
	return repair.Broken
}
