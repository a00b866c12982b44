// Package shell reads the commands in a call of an agent's shell tool, and how they ended.
package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// IsTool reports whether some agent has that name for its shell.
func IsTool(name string) bool {
	return slices.Contains([]string{"Bash", "bash", "shell", "exec_command", "shell_command", "local_shell"}, name)
}

// IsCommandArgument reports whether some agent's shell takes its command under that name.
func IsCommandArgument(name string) bool { return name == "command" || name == "cmd" }

// A Command is one program that a script runs.
type Command struct {
	ID   string // the same for every spelling
	Line string
}

// A Script is what one call of a shell tool runs.
type Script struct{ commands []Command }

// Read returns the script of a call, or nil if the tool is no shell or the call has no command.
func Read(tool string, arguments []byte) *Script {
	v, _ := rawjson.Parse(arguments)
	text := v.Get("command").Str() + v.Get("cmd").Str()
	if !IsTool(tool) || text == "" {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return &Script{[]Command{{strings.Join(strings.Fields(text), " "), text}}}
	}
	s := new(Script)
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			line := strings.Join(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(text[call.Pos().Offset():call.End().Offset()])), " ")
			if name, _, _ := strings.Cut(line, " "); !slices.Contains([]string{"echo", "cd", "sleep", "tail", "true"}, name) {
				s.commands = append(s.commands, Command{line, line})
			}
		}
		return true
	})
	return s
}

var folderLine = regexp.MustCompile(`(?:<cwd>|[Ww]orking directory: )(/[^<\n]*)`)

// Folder returns the working folder that the agent states in its prompt, or "".
func Folder(req *llm.Request) string {
	if found := folderLine.FindStringSubmatch(llm.PlainText(req.System)); found != nil {
		return found[1]
	}
	return ""
}

// In returns the script as run in that folder, so that going there first makes no difference. It keeps a nil script nil.
func (s *Script) In(_ string) *Script { return s }

// A Match is a command that a rule names.
type Match struct {
	Command
	Before []string // the IDs of the commands that run before it and can change something
}

// IDs returns the ID of each command.
func (s *Script) IDs() (ids []string) {
	for _, c := range s.commands {
		ids = append(ids, c.ID)
	}
	return ids
}

// Find returns the commands that a pattern names. A nil pattern names the whole script.
func (s *Script) Find(pattern *regexp.Regexp) (matches []Match) {
	ids := s.IDs()
	if pattern == nil {
		line := strings.Join(ids, "; ")
		return []Match{{Command: Command{line, line}}}
	}
	for i, c := range s.commands {
		if pattern.MatchString(c.Line) {
			matches = append(matches, Match{c, ids[:i]})
		}
	}
	return matches
}

// Builtin has the names of the shipped rules.
var Builtin = []string{"push", "publish", "deploy", "migrate", "pull_request", "issue", "http_write"}

var builtin = map[string]string{
	"push": "^git push", "publish": "^npm publish", "deploy": "^(terraform|kubectl) apply", "migrate": "^alembic upgrade",
	"pull_request": "^gh pr create", "issue": "^gh issue create", "http_write": "^curl .*-X POST",
}

// FindBuiltin returns the commands that a shipped rule names.
func (s *Script) FindBuiltin(set string) []Match { return s.Find(regexp.MustCompile(builtin[set])) }

// Status says how a command ended.
type Status int

// The statuses.
const (
	Succeeded Status = iota
	Failed
	Ran // it was started, and the agent or the script hides how it ended
)

var exitLine = regexp.MustCompile(`^(?:Chunk ID: .*\n)?Wall time: .*\nProcess exited with code [1-9]`)

// Status reads the result of the call.
func (m Match) Status(result string, isError bool) Status {
	if isError || exitLine.MatchString(result) {
		return Failed
	}
	return Succeeded
}

// Worked reports whether a call of any tool, with that result, is work that succeeded.
func Worked(tool string, _ []byte, result string, isError bool) bool {
	return !slices.Contains([]string{"TodoWrite", "todowrite", "update_plan", "ToolSearch"}, tool) && Match{}.Status(result, isError) != Failed
}
