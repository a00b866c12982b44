//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/script"
)

func TestAnAgentThatFailsStillGetsItsSummaryOnStderr(t *testing.T) {
	t.Parallel()
	each(t, []string{"claude", "codex", "opencode"}, func(t *testing.T, name string) {
		home, config := newHome(t, chain(scripted(t, "chat", script.Say("Hi.")).withModel(paid)))
		const standIn = `#!/bin/sh
curl -so /dev/null "$TSUGI_URL/v1/chat/completions" -d '{"model": "tsugi", "messages": [{"role": "user", "content": "Hello."}]}'
echo its own; exit 3`
		must(t, os.WriteFile(filepath.Join(home, name), []byte(standIn), 0o700))
		cmd := command(t.Context(), t, home, name, "--config", config)
		cmd.Env = append(cmd.Env, "PATH="+home+":"+os.Getenv("PATH"))
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, _ := cmd.Output() // its code is checked next
		equal(t, "the exit code", cmd.ProcessState.ExitCode(), 3)
		equal(t, "stdout", string(out), "its own\n")
		holds(t, "stderr", stderr.String(), "for 1 request", "A paid model was used: m1")
	})
}
