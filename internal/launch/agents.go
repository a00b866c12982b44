// Package launch starts a coding agent so that it talks to tsugi. Each agent is given settings, for one run, that
// outrank its own. The user's files stay as they are, even when the agent saves one of tsugi's models in them.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// An Agent is a program that tsugi can start.
type Agent struct {
	Command         string
	Title           string
	Resume          string // its arguments for going on with the latest conversation
	SmallWindowHint string // ends a sentence with a way to make its first request smaller, if it has one

	npmPackage string
	// prepare returns what points the agent at a target. It may write in a folder that is private to this run.
	prepare func(t Target, folder string, userArgs []string) (setup, error)
	// caveat, if there is one, says what will not work with the user's arguments, or returns "".
	caveat func(ctx context.Context, t Target, args []string) string
}

// A setup is how an agent is started.
type setup struct {
	args  []string // with the user's own
	env   map[string]string
	saves []savedModel // where its picker writes
}

// Agents is the table of them.
var Agents = []Agent{
	{"claude", "Claude Code", "--continue", ", or add `-- --bare --tools Bash,Read,Edit`", "@anthropic-ai/claude-code", prepareClaude, autoModeCaveat},
	{"codex", "Codex", "resume --last", "", "@openai/codex", prepareCodex, nil},
	{"opencode", "opencode", "--continue", "", "opencode-ai", prepareOpencode, nil},
}

// Caveat says what will not work when the agent is started with the user's arguments, or returns "".
func (a Agent) Caveat(ctx context.Context, t Target, args []string) string {
	if a.caveat == nil {
		return ""
	}
	return a.caveat(ctx, t, args)
}

// The variables by which tsugi's commands, in an agent's shell, find its tsugi and its run.
const (
	URLVariable = "TSUGI_URL"
	KeyVariable = "TSUGI_KEY" // the key with which the user's agents call tsugi
	RunVariable = "TSUGI_RUN"
)

// runHeader names a run.
const runHeader = "X-Tsugi-Run"

// outputLimit is the longest reply that an agent asks for, whatever the window: tsugi lowers it to the room that each
// model has, and a fallback may have more than the first.
const outputLimit = 32000

// reserve is the end of a window that an agent is to keep free for a reply, by compacting. Left to itself it would keep
// its whole output limit, and so leave a local model no room for the prompt.
func reserve(window int) int { return min(window/8, outputLimit) }

// encode is for values that always have a JSON form.
func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// flagValue returns the last value of a flag, whether it follows a space or an equals sign.
func flagValue(args []string, flag string) string {
	value, _ := cutFlag(args, flag)
	return value
}

// cutFlag returns the last value of a flag, and the arguments without it.
func cutFlag(args []string, flag string) (value string, rest []string) {
	for i := 0; i < len(args); i++ {
		switch joined, ok := strings.CutPrefix(args[i], flag+"="); {
		case ok:
			value = joined
		case args[i] == flag && i+1 < len(args):
			i++
			value = args[i]
		case args[i] == "--":
			return value, append(rest, args[i:]...)
		default:
			rest = append(rest, args[i])
		}
	}
	return value, rest
}

// agentFolder returns where an agent keeps the user's settings: in the folder that a variable names, or under the home.
func agentFolder(variable, name string) string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv(variable), filepath.Join(home, name))
}
