package e2e

import (
	"slices"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// resumes has what each agent needs before a message, to add it to its last conversation.
var resumes = map[string][]string{"claude": {"--continue"}, "codex": {"resume", "--last"}, "opencode": {"--continue"}}

func (k task) resume(t *testing.T, s *server, message string) (string, error) {
	return k.ask(t, s.home, portFlag(t, s.url), slices.Concat(k.args, resumes[k.name], []string{message}))
}

func TestAgentEndsAStoppedTurnAndGoesOnAtANewMessage(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		hanging := make(chan struct{}, 1)
		b := answering(t, task.wires[0], func(req script.Request) script.Reply {
			if len(req.Results()) == 1 && !req.Mentions("Carry on") {
				hanging <- struct{}{}
				return script.Say("I will do it once more. ").Then(script.Hang, script.AfterText)
			}
			return steps(task.appendLine(), script.Say(finished))(req)
		})
		s := serve(t, chain(b))
		ended := make(chan string)
		go func() {
			out, err := task.ask(t, s.home, portFlag(t, s.url), slices.Concat(task.args, []string{"Finish notes.txt."}))
			equal(t, "the agent's error", err, nil)
			ended <- out
		}()
		receive(t, hanging)
		s.stopRun(t, unquote(member([]byte(s.await(t, `"path":"native"`)), "run"))).ok(t)
		holds(t, "the output", receive(t, ended), "this run was stopped by the API")
		equal(t, "the stopped requests", strings.Count(s.output(), "stopped: by"), 1)

		out, err := task.resume(t, s, "Carry on.")
		equal(t, "the agent's error", err, nil)
		holds(t, "the output", out, finished)
		equal(t, "the file", task.content(), draft+appended)
	})
}
