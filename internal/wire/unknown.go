package wire

import (
	"bytes"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A part is a kind of object in a request, with the members that the canonical form stands for, on any wire.
type part struct {
	path string
	read [32][]string // by length: every member of every block is looked up, and that is quicker than a map
}

func (p *part) reads(name rawjson.String) bool {
	return len(name) < len(p.read) && slices.Contains(p.read[len(name)], string(name))
}

func newPart(path, members string) *part {
	p := &part{path: path}
	for name := range strings.FieldsSeq(members) {
		p.read[len(name)] = append(p.read[len(name)], name)
	}
	return p
}

var (
	messagePart = newPart("messages.", `type id status role content refusal tool_calls tool_call_id tools cache_control
		reasoning_content reasoning reasoning_text thinking`)
	blockPart = newPart("content.", `type id status index text refusal source image_url detail input_audio audio_url
		file file_data file_url filename thinking signature data summary encrypted_content content
		name namespace call_id tool_use_id function custom extra_content input arguments action actions operation
		execution output is_error tools`)
	toolPart = newPart("tools.", `type name description input_schema parameters strict function custom format execution`)
)

// detach clears the Source of a part that is to be written anew. It returns the members that tsugi does not know if
// the target can be given them, and otherwise notes them as left out.
func (p *Prompt) detach(source *rawjson.Value, kind *part) []byte {
	var extra rawjson.Writer
	for name, value := range source.Members() {
		switch {
		case (string(name) == "function" || string(name) == "custom") && value.Kind() == rawjson.KindObject:
			for inner := range value.Members() {
				if !kind.reads(inner) {
					p.LeaveOut(kind.path + string(name) + "." + inner.Decode())
				}
			}
		case kind.reads(name):
		case p.Verbatim:
			extra.Name(name).Raw(value.Raw())
		case name.Is("cache_control") && kind == blockPart && p.takesMarks():
		case name.Is("name") && source.Get("role").Is("tool"): // it only repeats the call's
		case value.Exists() && (value.Kind() < rawjson.KindString || len(value.Raw()) > len("[]")):
			p.LeaveOut(kind.path + name.Decode())
		}
	}
	*source = rawjson.Value{}
	return extra.B
}

func (p *Prompt) rewriteBlock(block *llm.Block) {
	if block.Source.Exists() {
		block.Extra = p.detach(&block.Source, blockPart)
	}
}

// rewriteMessage leaves the unknown members with the block where the client's message is nothing but that block.
func (p *Prompt) rewriteMessage(message *llm.Message) {
	switch role := message.Source.Get("role"); {
	case !role.Exists():
		message.Source = rawjson.Value{}
	case role.Is("tool"):
		message.Blocks[0].Extra = p.detach(&message.Source, messagePart)
	default:
		message.Extra = p.detach(&message.Source, messagePart)
	}
}

// HasMember reports whether an Extra has a member of that name.
func HasMember(extra []byte, name string) bool {
	return len(extra) > 0 && bytes.Contains(extra, []byte(`"`+name+`":`))
}
