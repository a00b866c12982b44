package anthropic

import (
	"fmt"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const fileArguments = `"path":{"type":"string"},"file_text":{"type":"string"},"old_str":{"type":"string"},` +
	`"new_str":{"type":"string"},"insert_line":{"type":"integer"},"insert_text":{"type":"string"},` +
	`"view_range":{"type":"array","items":{"type":"integer"}}`

const fileCommands = "The command is view (path, and perhaps view_range: the first and last line), create (path, " +
	"file_text), str_replace (path, old_str, which must occur once, new_str) or insert (path, insert_line, insert_text)."

// typedTools are those that the client runs, though it declares them by a type alone: Anthropic's models know them
// by heart. The schemas demand little, so that they hold for every dated version.
var typedTools = []struct{ prefix, description, properties, required string }{
	{"bash_", "Runs a command in a lasting bash session. Set restart, and no command, to start a new session.",
		`"command":{"type":"string"},"restart":{"type":"boolean"}`, ``},
	{"text_editor_", "Views, creates and edits files. " + fileCommands,
		`"command":{"type":"string"},` + fileArguments, `"command","path"`},
	{"memory_", "Keeps notes in files under /memories. " + fileCommands +
		" It may also be delete (path) or rename (old_path, new_path).",
		`"command":{"type":"string"},` + fileArguments + `,"old_path":{"type":"string"},"new_path":{"type":"string"}`,
		`"command"`},
	{"computer_", "Works a computer's screen, mouse and keyboard. The action is screenshot; mouse_move, left_click, " +
		"right_click or double_click (coordinate: x and y); type or key (text); or scroll (coordinate, " +
		"scroll_direction, scroll_amount).",
		`"action":{"type":"string"},"coordinate":{"type":"array","items":{"type":"number"}},"text":{"type":"string"},` +
			`"scroll_direction":{"type":"string"},"scroll_amount":{"type":"number"}`, `"action"`},
}

// memberName begins the Extra of a toolset's call.
const memberName = `"name":`

// callToolset makes the call of a toolset's member one of the toolset, since only that is declared.
func callToolset(call *llm.Call, prompt *wire.Prompt, block rawjson.Value) {
	for _, tool := range prompt.Tools {
		if tool.Form == llm.Hosted && strings.HasPrefix(tool.Name, block.Get("toolset_name").Str()+"_toolset_") {
			call.Name, call.Extra = tool.Name, (&rawjson.Writer{B: []byte(memberName)}).Str(call.Name).Raw(call.Extra).B
			return
		}
	}
}

// describeTyped makes a function of a tool whose type is in the table, so that any model can call it.
func describeTyped(tool *llm.Tool, kind string) {
	for _, typed := range typedTools {
		if date, ok := strings.CutPrefix(kind, typed.prefix); !ok || !strings.HasPrefix(date, "20") {
			continue
		}
		description := typed.description
		if width := tool.Source.Get("display_width_px"); width.Exists() {
			description += fmt.Sprintf(" The screen is %d by %d pixels.", width.Int(), tool.Source.Get("display_height_px").Int())
		}
		tool.Form, tool.Description = llm.Function, rawjson.Escape(description)
		tool.Schema = fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s]}`, typed.properties, typed.required)
	}
}
