// Package shell reads a call of an agent's shell tool: which commands it runs, however they are spelt, and how they
// ended. It runs nothing, so what only a running shell would know stays a symbol.
package shell

import (
	"cmp"
	"strings"

	"tsugi/internal/rawjson"
)

// A tool is an agent's shell.
type tool struct {
	command, workdir string // its arguments
	outcome          func(result string, isError bool) outcome
}

const javaScriptTool = "exec"

var tools = map[string]tool{
	"Bash":          {"command", "", claudeOutcome},
	"bash":          {"command", "workdir", opencodeOutcome},
	"exec_command":  {"cmd", "workdir", codexOutcome},
	"shell_command": {"command", "workdir", codexOutcome},
	"shell":         {"command", "workdir", codexOutcome},
	"local_shell":   {"command", "working_directory", codexOutcome},
	javaScriptTool:  {"command", "workdir", codexOutcome},
}

// IsTool reports whether some agent has that name for its shell.
func IsTool(name string) bool { return tools[name].outcome != nil }

// IsCommandArgument reports whether some agent's shell takes its command under that name.
func IsCommandArgument(name string) bool { return name == "command" || name == "cmd" }

// An invocation is a script as a tool is given it.
type invocation struct {
	text, dir string
	foreign   bool // the text is a program in another language, which holds the script
}

// Read returns the script of a call, or nil if the tool is no shell or the call has no command.
func Read(name string, arguments []byte) *Script {
	tool, ok := tools[name]
	if !ok {
		return nil
	}
	call, _ := rawjson.Parse(arguments) // what does not parse has no command
	s := &Script{outcome: tool.outcome}
	dir := call.Get(tool.workdir).Str()
	var list []invocation
	switch command := call.Get(tool.command); {
	case command.Kind() == rawjson.KindString:
		list = []invocation{{text: command.Str(), dir: dir}}
	case command.Kind() == rawjson.KindArray:
		list = []invocation{{text: quoteAll(texts(command)), dir: dir}}
	case name == javaScriptTool:
		list = readJavaScript(call.Get("input").Str())
		s.outcome = func(result string, _ bool) outcome { return javaScriptOutcome(result, len(list)) }
	default: // the Responses wire's own shell takes several, and a tool of the user's may have another agent's argument
		several := strings.Join(texts(call.Get("commands")), "\n")
		list = []invocation{{text: cmp.Or(several, call.Get("cmd").Str(), call.Get("command").Str()), dir: dir}}
	}
	var env []variable
	for name, value := range call.Get("env").Members() {
		env = append(env, variable{name.Decode(), value.Str(), true})
	}
	if s.read(list, env[:min(len(env), maxCommands)]); len(s.commands) == 0 {
		return nil
	}
	return s
}

func texts(list rawjson.Value) (all []string) {
	for item := range list.Items() {
		all = append(all, item.Str())
	}
	return all
}
