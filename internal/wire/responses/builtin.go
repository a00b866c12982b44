package responses

import (
	"bytes"
	"cmp"
	"fmt"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// The built-in tools that the client runs. Each has items of its own on this wire. To the rest of tsugi it is a
// function, so its calls are held, judged and counted as effects like any other.
const (
	shell = llm.Hosted + 1 + iota
	localShell
	applyPatch
	computer // only its provider's models can work it, so other wires are not offered it
)

func isBuiltin(form llm.ToolForm) bool { return form > llm.Hosted }

type builtin struct {
	name        string
	member      string // of a call, which holds its arguments
	description string
	schema      string
}

var builtins = map[llm.ToolForm]builtin{
	shell: {"shell", "action", "Runs shell commands, one after another.",
		`{"type":"object","properties":{"commands":{"type":"array","items":{"type":"string"}}},"required":["commands"]}`},
	localShell: {"local_shell", "action", "Runs one program. The command is its name and then its arguments.",
		`{"type":"object","properties":{"type":{"type":"string","enum":["exec"]},` +
			`"command":{"type":"array","items":{"type":"string"}}},"required":["type","command"]}`},
	applyPatch: {"apply_patch", "operation", "Creates, updates or deletes one file. For a new file, each line of the " +
		"diff starts with +. For an update, each hunk starts with a line of @@, and its lines with a space, - or +.",
		`{"type":"object","properties":{"type":{"type":"string","enum":["create_file","update_file","delete_file"]},` +
			`"path":{"type":"string"},"diff":{"type":"string"}},"required":["type","path"]}`},
	computer: {name: "computer"},
}

// builtinOf reports whether a definition is that of a built-in tool which the client runs.
func builtinOf(definition rawjson.Value) (llm.ToolForm, bool) {
	kind := definition.Get("type")
	for form, tool := range builtins {
		if kind.Is(tool.name) || form == computer && kind.Is("computer_use_preview") {
			return form, !inContainer(definition)
		}
	}
	return 0, false
}

// inContainer reports whether a shell, or a call of it, is the provider's to run.
func inContainer(v rawjson.Value) bool {
	environment := v.Get("environment")
	return environment.Kind() == rawjson.KindObject && !environment.Get("type").Is("local")
}

func (b builtin) describe(tool *llm.Tool) {
	if tool.Form = llm.Hosted; b.schema != "" {
		tool.Form, tool.Description, tool.Schema = llm.Function, rawjson.Escape(b.description), []byte(b.schema)
	}
}

// arguments returns a copy of the arguments in a call.
func (b builtin) arguments(call rawjson.Value) []byte {
	if b.member == "" { // a computer's call has one action or several
		w := new(rawjson.Writer).Object().Member("action", call.Get("action").Raw())
		return w.Member("actions", call.Get("actions").Raw()).EndObject().B
	}
	arguments, _ := wire.PastArguments(call.Get(b.member))
	return bytes.Clone(arguments)
}

func (b builtin) writeArguments(w *rawjson.Writer, arguments []byte) {
	if b.member != "" {
		w.Key(b.member).Raw(arguments)
		return
	}
	object, _ := rawjson.Parse(arguments) // they are an object, in a history and in a judged reply
	w.Members(object)
}

// decodeBuiltinResult reads the output of a built-in tool.
func decodeBuiltinResult(item rawjson.Value) llm.Block {
	result := llm.Block{Kind: llm.BlockResult, ID: callID(item), IsError: item.Get("status").Is("failed"), Source: item}
	say := func(text rawjson.String) {
		if len(text) > 0 {
			result.Content = append(result.Content, llm.Block{Text: text})
		}
	}
	switch output := item.Get("output"); output.Kind() {
	case rawjson.KindArray:
		for command := range output.Items() {
			say(command.Get("stdout").Text())
			say(command.Get("stderr").Text())
			if outcome := command.Get("outcome"); outcome.Get("type").Is("timeout") {
				say(rawjson.String("The command timed out."))
				result.IsError = true
			} else if code := outcome.Get("exit_code").Int(); code != 0 {
				say(fmt.Appendf(nil, "Exit code %d", code))
				result.IsError = true
			}
		}
	case rawjson.KindObject:
		if media := mediaIn(output, "image_url"); media != nil {
			result.Content = []llm.Block{{Kind: llm.BlockImage, Media: media}}
		} else {
			result.Content = []llm.Block{opaque(output, nil)}
		}
	default:
		say(output.Text())
	}
	return result
}

// callID reads the id that pairs a call with its result. The items of a local shell may have only their own.
func callID(item rawjson.Value) string {
	if kind := item.Get("type"); kind.Is(forms[localShell].call) || kind.Is(forms[localShell].output) {
		return cmp.Or(item.Get("call_id").Str(), item.Get("id").Str())
	}
	return item.Need("call_id").Str()
}
