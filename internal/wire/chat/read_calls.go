package chat

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const noIndex = -1

// A fragment is one entry of tool_calls. Any of its parts may be missing, or repeat an earlier one.
type fragment struct {
	index    int
	id, name string
	text     rawjson.String // more of the arguments
	custom   bool           // the text is a free-form tool's input, and not JSON
}

func readFragment(v rawjson.Value) fragment {
	f := fragment{index: noIndex, id: v.Get("id").Str()}
	if index := v.Get("index"); index.Kind() == rawjson.KindNumber {
		f.index = max(index.Int(), noIndex)
	}
	spec, member := v, "arguments"
	if function := v.Get("function"); function.Exists() {
		spec = function
	} else if custom := v.Get("custom"); custom.Exists() {
		spec, member, f.custom = custom, "input", true
	}
	f.name = spec.Get("name").Str()
	if text := spec.Get(member); text.Kind() == rawjson.KindString {
		f.text = text.Text()
	} else if text.Exists() {
		f.text = rawjson.Escape(text.Raw())
	}
	return f
}

// opens reports whether the fragment's text could be the start of a call's arguments.
func (f *fragment) opens() bool {
	brace := bytes.IndexByte(f.text, '{')
	return !f.custom && brace >= 0 && f.text[:brace].Blank()
}

// An assembler puts calls together. Neither ids nor indexes can be trusted to tell calls apart, so it also looks at
// whether a call's arguments have closed. Where that does not decide it, the result is a call that cannot be made:
// the reply is then rescued, which is better than a guess.
type assembler struct {
	tools     []llm.Tool
	keepExtra bool
	drafts    []*partialCall
	byIndex   map[int]*partialCall // the latest of each
	byID      map[string]*partialCall
	tally     wire.Tally
}

type partialCall struct {
	llm.Call
	index     int
	custom    bool
	announced bool         // its name came again after its arguments closed: an echo, unless other arguments follow
	follows   *partialCall // the call that it may prove to be a resend of, in pieces
	arguments arguments

	written, other int // what it has in the tally
}

// add takes an entry of tool_calls. In a whole message, each is a call of its own.
func (a *assembler) add(v rawjson.Value, whole bool) {
	f := readFragment(v)
	var d *partialCall
	if !whole {
		d = a.owner(&f)
	}
	if d == nil {
		d = a.begin(&f)
	}
	if d.ID == "" && f.id != "" {
		d.ID, a.byID[f.id] = f.id, d
	}
	d.custom = d.custom || f.custom
	switch {
	case a.continuesName(d, f.name):
		d.Name += f.name
	case strings.HasPrefix(f.name, d.Name):
		d.Name = f.name
	}
	if f.name != "" && d.arguments.closed() {
		d.announced = true
	}
	if !d.custom && d.arguments.closed() && f.opens() {
		d = a.afterClose(d, &f)
	} else {
		d.arguments.add(f.text, f.opens())
	}
	d.Signature = cmp.Or(signature(v).Decode(), d.Signature)
	if a.keepExtra && d.Extra == nil {
		d.Extra = appendUnknown(nil, v, callMembers)
	}
	a.tally.CountBlank(f.text)
	a.count(d)
}

// count brings the tally up to date with a call that may have grown.
func (a *assembler) count(d *partialCall) {
	written, other := len(d.Name)+len(d.arguments.text), wire.PartSize+len(d.ID)+len(d.Signature)+len(d.Extra)
	a.tally.Written, a.tally.Other, a.tally.Calling = a.tally.Written+written-d.written, a.tally.Other+other-d.other, true
	d.written, d.other = written, other
}

func (a *assembler) begin(f *fragment) *partialCall {
	if a.drafts == nil {
		a.byIndex, a.byID = map[int]*partialCall{}, map[string]*partialCall{}
	}
	d := &partialCall{index: f.index}
	a.drafts, a.byIndex[f.index] = append(a.drafts, d), d
	return d
}

// owner returns the call that a fragment belongs to, or nil if it begins one.
func (a *assembler) owner(f *fragment) *partialCall {
	d := a.at(f.index)
	if f.id != "" && (d == nil || d.ID != f.id) {
		// A known id with a name and a new index is another call: some servers give all calls one id.
		if known := a.byID[f.id]; known != nil && (known.index == f.index || f.index == noIndex || f.name == "") {
			d = known
		} else if d != nil && !d.takesNewID(f) {
			return nil
		}
	}
	if d == nil || f.name == "" || d.Name == "" && (!d.arguments.closed() || !f.opens()) {
		return d
	}
	growing := d.arguments.empty() && strings.HasPrefix(f.name, d.Name) && (f.id != "" || !a.declared(d.Name))
	if f.name == d.Name || growing || d.Name != "" && a.continuesName(d, f.name) {
		return d
	}
	return nil
}

func (a *assembler) at(index int) *partialCall {
	switch d, n := a.byIndex[index], len(a.drafts); {
	case d != nil || n == 0:
		return d
	case index == noIndex:
		return a.drafts[n-1]
	case index < n && a.drafts[index].index == noIndex:
		return a.drafts[index]
	}
	return nil
}

// takesNewID reports whether a fragment with an unknown id still belongs to the call: some servers send the id late,
// and some make up a new one for every chunk.
func (d *partialCall) takesNewID(f *fragment) bool {
	switch {
	case d.ID == "" && f.name == "":
		return true
	case d.arguments.closed() || d.custom:
		return false
	case f.name == "":
		return len(f.text) > 0 || !d.arguments.empty()
	}
	return len(f.text) > 0 && !f.opens()
}

// continuesName reports whether a piece is more of a call's name, and neither an echo nor another call's.
func (a *assembler) continuesName(d *partialCall, piece string) bool {
	if piece == "" || d.Name == "" {
		return piece != ""
	}
	known := a.declared(d.Name)
	if known && (piece == d.Name || !d.arguments.empty()) {
		return false
	}
	joined := d.Name + piece
	if slices.ContainsFunc(a.tools, func(tool llm.Tool) bool { return strings.HasPrefix(tool.Name, joined) }) {
		return true
	}
	const longestName = 1024 // so that an endless name costs linear time
	return !known && !a.declared(piece) && !strings.HasPrefix(piece, d.Name) && d.arguments.empty() &&
		len(joined) <= longestName
}

func (a *assembler) declared(name string) bool {
	return slices.ContainsFunc(a.tools, func(tool llm.Tool) bool { return tool.Name == name })
}

// afterClose takes an object that comes after a call's arguments have closed, and returns the call that it belongs to.
// If that is a new one, it has a name only if the backend gave one.
func (a *assembler) afterClose(d *partialCall, f *fragment) *partialCall {
	var next arguments
	next.add(f.text, true)
	oneCall := !d.announced || f.id != "" && f.name != "" && f.id == d.ID
	switch {
	case oneCall && d.arguments.placeholder():
		d.arguments = next
	case oneCall && next.placeholder():
	case next.same(&d.arguments):
	default:
		previous := d
		d = a.begin(&fragment{index: previous.index})
		if d.ID, d.arguments, d.follows = f.id, next, previous; f.id != "" {
			a.byID[f.id] = d
		}
		if previous.announced {
			d.Name, previous.announced = previous.Name, false
		}
	}
	d.announced = false
	return d
}

func (d *partialCall) resent() bool {
	return d.follows != nil && (d.Name == "" || d.Name == d.follows.Name) && d.arguments.same(&d.follows.arguments)
}

// finish returns the calls. If the reply was cut by the token limit, nothing is done to make one look whole.
func (a *assembler) finish(cut bool) (calls []llm.Call) {
	for _, d := range a.drafts {
		if d.Name == "" && d.arguments.empty() || d.resent() {
			continue
		}
		switch text := d.arguments.text; {
		case cut && d.custom:
		case cut:
			d.Arguments = text
		case d.custom:
			d.Arguments = wire.FreeformArguments(rawjson.Escape(text))
		default:
			d.Arguments = d.arguments.final()
		}
		calls = append(calls, d.Call)
	}
	return calls
}
