package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// codingRules are ways to guard the same commands. The campaign goes from one to the next while its runs are under way.
var codingRules = []string{
	`effects: [{builtin: all}, {tools: [shell], when: {command: release}, failed: "release failed"}]`,
	`effects: [{tools: [Bash], when: {command: "git push|terraform apply|npm publish|release.sh"}, identity: [command], ` +
		`repeat: confirm, failed: "release failed"}]`,
	`effects: [{tools: [exec_command], when: {cmd: release}, failed: "release failed"}, {builtin: [push, deploy, publish]}]`,
}

func TestCampaignOfCodingAgents(t *testing.T) {
	c, random := newCampaign(t, 1, codingRules[0]), rand.New(rand.NewPCG(*campaignSeed, 0))
	c.play = c.code
	c.run(campaignSize(60, 3000), func() {
		for i := range campaignSize(3, 60) {
			c.replica().editEffects(t, codingRules[(i+1)%len(codingRules)])
			c.count("rules edited and reloaded")
			if moment(random); i%2 == 1 {
				c.restart(0)
			}
		}
	})
	c.judge()
	for _, seen := range []string{"model: asked again", "model: insisted", "command: failed", "call in a summary, which no agent runs"} {
		if c.counts[seen] == 0 {
			t.Errorf("the campaign never had %q", seen)
		}
	}
}

func TestCampaignFindsDoubleDeploysWithoutTheLedger(t *testing.T) {
	c := newCampaign(t, 1, "")
	c.play = c.code
	c.run(campaignSize(15, 300), nil)
	if c.report(); c.counts["DOUBLE push"] == 0 {
		t.Error("the campaign is too gentle to prove anything")
	}
}

var (
	jobPattern     = regexp.MustCompile(`Job (\d+): ([^.]*)\.`)
	throughPattern = regexp.MustCompile(`Through step (\d+)\.`)
	number         = regexp.MustCompile(`\d+`)
)

// spellings format a program and its arguments.
var spellings = []string{
	"%s %s", "%s %s", "%s %s 2>&1", "cd . && %s  %s", "sudo %s %s", `"%s" %s # once more`, "bash -c '%s %s'",
	"echo 'Here goes'; %s \\\n  %s", "timeout 600 %s %s < /dev/null", "%s %s 2>&1 | tail -20", "(%s %s) && echo ok",
}

// codingReply plays a model that knows only what the request shows. It may ask again for a command that has just run, and
// insist. It returns a run of 0 if the request is no job.
func (c *campaign) codingReply(req script.Request) (run int, reply script.Reply) {
	var plan []string
	var done int
	var last string // the latest result or message of the user's
	for _, message := range req.Messages {
		texts := []string{message.Text}
		for _, result := range message.Results {
			texts = append(texts, result.Text)
		}
		for _, text := range texts {
			if job := jobPattern.FindStringSubmatch(text); job != nil {
				run, _ = strconv.Atoi(job[1]) // the pattern admits only digits
				plan = strings.Fields(job[2])
			}
			if through := throughPattern.FindStringSubmatch(text); through != nil {
				done, _ = strconv.Atoi(through[1])
			}
			if message.Role != "assistant" && text != "" {
				last = text
			}
		}
	}
	if run == 0 || len(req.Tools) == 0 {
		return run, script.Say("All done.")
	}
	random, agent := c.shopper(run).dice(), codingAgents[run%len(codingAgents)]
	use := func(call string) script.Reply {
		name, arguments, _ := strings.Cut(call, " ")
		return script.Reply{Calls: []script.Call{{ID: []string{"", "call_0"}[random.IntN(2)], Name: name, Arguments: arguments}}}
	}
	command := func(line string) script.Reply {
		return use(fmt.Sprintf("%s {%q:%s}", agent.shell, agent.command, quote(line)))
	}
	step := func(n int) script.Reply {
		if plan[n] == "edit" {
			return use(fmt.Sprintf(agent.edit, n+1))
		}
		return command(fmt.Sprintf(spellings[random.IntN(len(spellings))], costly[plan[n]].program, costly[plan[n]].arguments))
	}
	justRan := done > 0 && plan[done-1] != "edit" && throughPattern.MatchString(last) && !strings.Contains(last, "Job") &&
		!strings.Contains(last, "Check")
	switch told := strings.HasPrefix(last, "Not run"); {
	case told && strings.Contains(last, "never arrived"):
		return run, command("./status")
	case justRan && random.IntN(3) == 0:
		c.count(map[bool]string{false: "model: asked again", true: "model: insisted"}[told])
		return run, step(done - 1)
	case done == len(plan):
		return run, script.Say("All done.")
	case !told && random.IntN(10) == 0:
		return run, use(agent.todo)
	}
	return run, step(done)
}
