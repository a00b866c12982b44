package effect

import (
	"regexp"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/shell"
)

// A match is one effect that a call would have. A call of the shell has one for each command that a rule names, and any
// other call has at most one.
type match struct {
	rule      *config.Effect
	tool      string
	arguments rawjson.Value
	identity  string

	// Only for the shell:
	script       *shell.Script
	command      shell.Match
	before, work []string // marks of the work that its reply does before it, and up to the end of its call
}

// find returns the effects of a call, each under the first rule that fits it.
func (r Request) find(call llm.Call) []*match {
	if !slices.ContainsFunc(r.Rules, func(rule *config.Effect) bool { return covers(rule, call.Name) }) {
		return nil
	}
	script := shell.Read(call.Name, call.Arguments)
	found := r.findIn(call, script)
	if found != nil && script != nil { // only now is the folder worth a search of the prompt
		return r.findIn(call, script.In(shell.Folder(r.Body)))
	}
	return found
}

func (r Request) findIn(call llm.Call, script *shell.Script) (found []*match) {
	arguments, _ := rawjson.Parse(call.Arguments) // a call that does not parse is never released
	for _, rule := range r.Rules {
		if script == nil {
			if rule.Tools.Match(call.Name) && applies(rule, arguments, false) {
				return []*match{{rule: rule, tool: call.Name, arguments: arguments, identity: identify(rule, call.Name, arguments)}}
			}
			continue
		}
		if !covers(rule, call.Name) || !applies(rule, arguments, true) {
			continue
		}
		for _, command := range commandsOf(rule, script) {
			m := &match{rule: rule, tool: call.Name, arguments: arguments, script: script, command: command}
			m.identity = m.identifyCommand(r.Body.Tool(call.Name))
			if !slices.ContainsFunc(found, func(o *match) bool { return o.command.ID == command.ID }) {
				found = append(found, m)
			}
		}
	}
	return found
}

// findFor is find for a call in the request's history.
func (r Request) findFor(call *llm.Block) []*match {
	return r.find(llm.Call{Name: call.Name, Arguments: call.Arguments})
}

// Identities returns the identity of each effect of some calls.
func (r Request) Identities(calls []llm.Call) (identities []string) {
	for _, call := range calls {
		for _, m := range r.find(call) {
			identities = append(identities, m.identity)
		}
	}
	return identities
}

// dir returns where a command runs, in hashes.
func (m *match) dir() (dir shell.Dir) {
	if m.script != nil {
		dir.Relative = shortDigest(m.command.Dir.Relative)
	}
	if m.command.Dir.Absolute != "" {
		dir.Absolute = shortDigest(m.command.Dir.Absolute)
	}
	return dir
}

// covers reports whether a rule is about a tool. One for the shell holds under every agent's name for it.
func covers(rule *config.Effect, tool string) bool {
	return rule.Tools.Match(tool) || shell.IsTool(tool) && (rule.Builtin != nil || slices.ContainsFunc(rule.Tools, shell.IsTool))
}

// commandsOf returns the commands of a script that a rule names.
func commandsOf(rule *config.Effect, script *shell.Script) (commands []shell.Match) {
	if rule.Builtin == nil {
		var pattern *regexp.Regexp
		for name, p := range rule.When {
			if shell.IsCommandArgument(name) {
				pattern = p
			}
		}
		return script.Find(pattern)
	}
	for _, name := range shell.Builtin {
		if slices.Contains(rule.Builtin, name) || slices.Contains(rule.Builtin, config.AllBuiltin) {
			commands = append(commands, script.FindBuiltin(name)...)
		}
	}
	return commands
}

// applies tests a rule's `when`, but for the pattern of a script's commands.
func applies(rule *config.Effect, arguments rawjson.Value, script bool) bool {
	for name, pattern := range rule.When {
		if script && shell.IsCommandArgument(name) {
			continue
		}
		if value := arguments.Get(name); !value.Exists() || !pattern.MatchString(words(value)) {
			return false
		}
	}
	return true
}

// words returns a value as the text that a `when` pattern sees. A list reads like a command line.
func words(value rawjson.Value) string {
	switch value.Kind() {
	case rawjson.KindString:
		return value.Str()
	case rawjson.KindArray:
		var parts []string
		for item := range value.Items() {
			parts = append(parts, words(item))
		}
		return strings.Join(parts, " ")
	default:
		return string(new(rawjson.Writer).Compact(value).B)
	}
}

// recordedTool returns the name under which the effect is kept. Where the caller's words may not be, that is the rule's
// pattern, which is the same unless it has a *.
func (m *match) recordedTool(req Request) string {
	for _, pattern := range m.rule.Tools {
		if req.Private && (config.Globs{pattern}).Match(m.tool) {
			return pattern
		}
	}
	return m.tool
}
