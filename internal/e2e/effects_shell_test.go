package e2e

import (
	"fmt"
	"testing"

	"tsugi/internal/script"
)

func (a codingAgent) run(command string) script.Reply {
	return script.Use(a.shell, fmt.Sprintf("{%q:%s}", a.command, quote(command)))
}

func (a codingAgent) talk(t testing.TB) *conversation {
	c := talk(a.wire, "Ship it.")
	c.tools = a.tools(t)
	return c
}

func TestOneRuleGuardsEveryAgentsShell(t *testing.T) {
	t.Parallel()
	var next slot
	b := answering(t, "chat", next.answer)
	s := serve(t, chain(b)+`effects: [{tools: [Bash], when: {command: "terraform apply"}, identity: [command], repeat: confirm}]`)
	for _, agent := range codingAgents {
		c := agent.talk(t)
		goesOut := func(command string) {
			t.Helper()
			next.set(agent.run(command))
			c.keep(c.next(t, s).makes(t, agent.run(command).Calls...), fmt.Sprintf(agent.success, "Apply complete!"))
		}
		goesOut(`echo "terraform apply"`)
		goesOut("terraform apply")
		next.set(agent.run("cd . && sudo terraform  'apply' 2>&1"))
		holds(t, agent.name+"'s text", c.next(t, s).makes(t).text, "did not repeat `terraform apply`")
		equal(t, "that the model is given the result", b.request(t, b.asked()-1).Mentions("Apply complete!"), true)
		goesOut("git pull")
		goesOut("terraform apply")
	}
}

func TestASideRequestClaimsNoEffect(t *testing.T) {
	t.Parallel()
	for _, agent := range codingAgents[:2] {
		push := agent.run("git push")
		s := serve(t, chain(scripted(t, "chat", push))+"effects: [{builtin: all}]")
		c := agent.talk(t).with(agent.header[0], "session")
		c.with(agent.side...).next(t, s).ok(t)
		c.next(t, s).makes(t, push.Calls...)
	}
}

func TestEditedRulesStillKnowTheTurnsEffects(t *testing.T) {
	t.Parallel()
	note := script.Use("write_note", `{"path":"a","text":"b"}`)
	s := serve(t, "policies: {default: {store_content: false}}\n"+chain(scripted(t, "chat", note))+
		"effects: [{tools: [write_note], identity: [path]}]")
	c := talk("chat", "Take a note.")
	c.keep(c.next(t, s).makes(t, note.Calls...), "saved")
	s.editEffects(t, "effects: [{tools: [write_note]}]")
	holds(t, "the text", c.next(t, s).makes(t).text, "already succeeded")
}

func TestAKeyThatTheToolDoesNotDeclareProtectsNothing(t *testing.T) {
	t.Parallel()
	charge := script.Use("charge", `{"amount":"5"}`)
	s, c := serve(t, chain(scripted(t, "chat", charge))+effectRules), talk("chat", "Pay.")
	c.tools = []tool{stringTool("charge", "amount")}
	c.next(t, s).makes(t, charge.Calls...)
	holds(t, "the text", c.next(t, s).makes(t).text, "never arrived")
}

func TestAToolsOwnKeyIsPointedOutWithARuleThatWorks(t *testing.T) {
	t.Parallel()
	const rule = "- {tools: [charge], key_argument: idempotency_key}"
	b, c := scripted(t, "chat", script.Say("Hello."), script.Use("charge", `{"amount":"5"}`)), talk("chat", "Pay.")
	c.tools = []tool{stringTool("charge", "amount", "idempotency_key")}
	s := serve(t, chain(b))
	holds(t, "the log line", s.logged(t, c.next(t, s)).text, rule)

	s = serve(t, chain(b)+"effects:\n  "+rule)
	r := c.next(t, s)
	holds(t, "the call", r.calls[0].Arguments, "idempotency_key")
	lacks(t, "the log line", s.logged(t, r).text, "key_argument")
}
