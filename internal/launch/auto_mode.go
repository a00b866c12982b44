package launch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"tsugi/internal/wire/wires"
)

const autoMode = "auto"

// autoModeCaveat warns if Claude Code will be in auto mode with a model that cannot give the verdicts. That mode asks
// the server to judge each call, in a field that no other wire has, and tsugi makes no verdict up.
func autoModeCaveat(ctx context.Context, t Target, args []string) string {
	if permissionMode(args, term.IsTerminal(int(os.Stdin.Fd()))) != autoMode {
		return ""
	}
	others := t.modelsOnOtherWires(ctx, cmp.Or(flagValue(args, "--model"), t.Model), "/v1/messages")
	if len(others) == 0 {
		return ""
	}
	const few = 4
	if len(others) > few {
		others = append(others[:few], fmt.Sprintf("%d more", len(others)-few))
	}
	return "Claude Code's auto mode needs the server's verdict on each action, and only Anthropic's wire carries one. With " +
		strings.Join(others, " or ") + " none comes, so such actions are refused or left to you. The other modes work: " +
		"add `-- --permission-mode` with acceptEdits, manual (default), dontAsk, plan or bypassPermissions."
}

// modelsOnOtherWires returns the models that may answer to a name on another wire than that of the agent's route.
func (t Target) modelsOnOtherWires(ctx context.Context, model, route string) []string {
	var answer struct {
		Wires map[string]string `json:"wires"`
	}
	_ = Ask(ctx, t.URL, "/tsugi/v1/wires?model="+url.QueryEscape(model), t.Key, &answer) // a warning is not worth a failure
	maps.DeleteFunc(answer.Wires, func(_, name string) bool {
		spec := wires.Named(name)
		return spec != nil && spec.Client != nil && spec.Client.Route == route
	})
	return slices.Sorted(maps.Keys(answer.Wires))
}

// permissionMode returns the mode in which Claude Code will start, or "" for the one that asks about everything.
func permissionMode(args []string, terminal bool) string {
	if slices.Contains(args, "--dangerously-skip-permissions") {
		return "bypassPermissions"
	}
	mode := cmp.Or(flagValue(args, "--permission-mode"), readClaudeSettings(args).defaultMode())
	if mode == "" && terminal && !slices.Contains(args, "-p") && !slices.Contains(args, "--print") {
		return autoMode
	}
	return mode
}
