package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tsugi/internal/script"
)

// The agent's folder has a deploy script, and a repository that pushes to another beside it. Each writes a line in the
// notes when it has taken effect. The repository is not in .git, which Codex's sandbox keeps from changing.
const project = `
printf '#!/bin/sh\necho deployed >> notes.txt\n' > deploy.sh
chmod +x deploy.sh
git init -q --bare origin
printf '#!/bin/sh\necho pushed >> ../notes.txt\n' > origin/hooks/post-receive
printf '#!/bin/sh\n[ -e ../tried ] || { touch ../tried; exit 1; }\n' > origin/hooks/pre-receive
chmod +x origin/hooks/*-receive
git init -q -b main --separate-git-dir repository app
cd app
git config user.name Test
git config user.email test@example.com
git remote add origin ../origin
git commit -q --allow-empty -m first
`

func TestAgentDeploysOnceAndPushesHonestly(t *testing.T) {
	eachAgent(t, deployAndPush)
}

func TestCodexDeploysOnceFromJavaScript(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		task.shell, task.command = "exec", "input"
		task.args = append([]string{"-c", "model=gpt-6.3-astra"}, task.args...)
		deployAndPush(t, task)
	}, "codex")
}

func deployAndPush(t *testing.T, task task) {
	folder := filepath.Dir(task.notes)
	setUp := exec.CommandContext(t.Context(), "sh", "-ec", project)
	setUp.Dir, setUp.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	const push = "git -C app push origin main"
	work := []script.Reply{
		task.runs(push), // the hook refuses it once
		task.runs(push),
		task.runs("git -C app commit --allow-empty -m second"),
		task.runs(push),
		task.runs("./deploy.sh"),
	}
	first := answering(t, task.wires[0], steps(append(work, script.Say("That is deployed, so").Then(script.Cut, script.AfterText))...))
	second := answering(t, task.wires[1], steps(append(work,
		task.runs("cd "+folder+" && ./deploy.sh 2>&1"),
		task.runs(`bash "./deploy.sh" | tail -5`),
		script.Say(finished),
	)...))
	s := serve(t, chain(first, second)+"effects: [{builtin: all}]\n")
	holds(t, "the output", task.output(t, s.home, portFlag(t, s.url)...), "tsugi did not repeat `deploy.sh`")
	equal(t, "the file", task.content(), draft+"pushed\npushed\ndeployed\n")
	equal(t, "that the next model was told", second.request(t, second.asked()-1).Mentions("Not run again"), true)
}

// runs returns a call of the agent's shell.
func (k task) runs(command string) script.Reply {
	if k.shell == "exec" {
		command = fmt.Sprintf("text(await tools.exec_command({cmd: %q}))", command)
	}
	return script.Use(k.shell, fmt.Sprintf(`{%q:%q}`, k.command, command))
}
