package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/script"
)

// recipes has a test for each heading of docs/recipes.md.
var recipes = map[string]func(t *testing.T, title string){
	"Local only": localRecipe,
	"Local with a paid fallback and a budget": fallbackRecipe,
	"Several GPU boxes":                       boxesRecipe,
	"A team with keys":                        teamRecipe,
	"A region":                                regionRecipe,
	"Guarding deploys":                        deployRecipe,
	"Trying a new model":                      trialRecipe,
}

const (
	webKey    = "web-0123456789abcdef"
	mobileKey = "mobile-0123456789abcdef"
	opsKey    = "ops-0123456789abcdef"
	teamKey   = "team-0123456789abcdef"
	publicKey = "public-0123456789abcdef"
	ciKey     = "ci-0123456789abcdef"
	paidKey   = "sk-scripted-0123456789"
)

var (
	callerKeys = []string{
		"WEB_KEY=" + webKey, "MOBILE_KEY=" + mobileKey, "OPS_KEY=" + opsKey, "TEAM_KEY=" + teamKey, "PUBLIC_KEY=" + publicKey,
		"TSUGI_KEY=" + ciKey, noMetadata,
	}
	recipeEnv = slices.Concat(callerKeys, []string{
		"ANTHROPIC_API_KEY=" + paidKey, "AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=a-secret-of-the-test",
	})
)

// recipeTexts returns the page's sections by their headings.
func recipeTexts(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, section := range strings.Split(string(readFile(t, moduleRoot, "docs/recipes.md")), "\n## ")[1:] {
		title, text, _ := strings.Cut(section, "\n")
		texts[title] = text
	}
	return texts
}

// recipeBlock returns a recipe's only block of code in a language.
func recipeBlock(t *testing.T, title, language string) string {
	t.Helper()
	blocks := regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(recipeTexts(t)[title], -1)
	if len(blocks) != 1 {
		t.Fatalf("the recipe %q has %d blocks of %s, want one", title, len(blocks), language)
	}
	return blocks[0][1]
}

var backendAddress = regexp.MustCompile(`(preset: [\w.]+)(, url: "[^"]*")?`)

// recipeConfig returns a recipe's config with nothing changed but addresses: its backends are the servers, in order.
func recipeConfig(t *testing.T, title string, servers ...*httptest.Server) string {
	t.Helper()
	text := strings.TrimPrefix(recipeBlock(t, title, "yaml"), "listen: 0.0.0.0:8088\n")
	if n := len(backendAddress.FindAllString(text, -1)); n != len(servers) {
		t.Fatalf("the recipe %q has %d backends, and the test has %d servers", title, n, len(servers))
	}
	text = backendAddress.ReplaceAllStringFunc(text, func(address string) string {
		server := servers[0]
		servers = servers[1:]
		return backendAddress.ReplaceAllString(address, "$1, url: "+quote(server.URL))
	})
	if strings.Count(text, "url:") != strings.Count(text, `url: "http://127.0.0.1`) {
		t.Fatalf("a backend is not scripted:\n%s", text)
	}
	return text
}

func serveRecipe(t *testing.T, config string) *server {
	t.Helper()
	home, path := newHome(t, config)
	return serveWith(t, home, recipeEnv, "--config", path)
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	titles := slices.Sorted(maps.Keys(recipes))
	equal(t, "the recipes on the page", slices.Sorted(maps.Keys(recipeTexts(t))), titles)
	each(t, titles, func(t *testing.T, title string) { recipes[title](t, title) })
}

// An address decides whether a server counts as free, so the configs are also read with their own.
func TestRecipesLoadWithoutAWarning(t *testing.T) {
	for _, variable := range recipeEnv {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	for title := range recipes {
		cfg, err := config.Parse(title, []byte(recipeBlock(t, title, "yaml")))
		must(t, err)
		equal(t, "the warnings of "+title, strings.Join(cfg.Warnings(), "\n"), "")
	}
}

func localRecipe(t *testing.T, title string) {
	local := scripted(t, "ollama", script.Say(`<tool_call>{"name":"echo","arguments":{"message":"ping"}}</tool_call>`))
	s := serveRecipe(t, recipeConfig(t, title, local.server))
	for _, name := range []string{"tsugi", "claude-sonnet-4-6"} {
		line := s.logged(t, askFor(name).next(t, s).is(t, "", ping))
		holds(t, "the log line", line.text, `"model":"qwen"`, `"path":"repaired"`, `"cost_usd":0,`)
	}
	asked := local.request(t, 0)
	equal(t, "the model and its window", asked.Model+" "+member(asked.Body, "options", "num_ctx"), "qwen3-coder:30b 32768")
	s.stop(t)
	holds(t, "the report", s.printed(t, "report"), "qwen 2 0 0 2 0 0", "$0.0000")
}

// dollarReply costs $1 at Claude Sonnet's price, to the cent.
var dollarReply = script.Reply{Text: "Claude.", Usage: script.Usage{Input: 100_000, Output: 46_667}}

func fallbackRecipe(t *testing.T, title string) {
	var qwen slot
	local, paid := answering(t, "ollama", qwen.answer), scripted(t, "anthropic", dollarReply)
	s := serveRecipe(t, recipeConfig(t, title, local.server, paid.server))
	qwen.set(script.Say("Local."))
	askFor("tsugi").next(t, s).is(t, "Local.")
	askFor("claude-haiku-4-5").next(t, s).is(t, "Local.")
	equal(t, "the paid calls while the local model works", paid.asked(), 0)

	run := askFor("sonnet")
	for _, want := range []string{"Claude.", "Claude.", "Local."} { // the run has $2
		run.keep(run.next(t, s).is(t, want), "").say("Go on.")
	}

	qwen.set(script.Reply{})
	for range 3 { // the day has $5
		equal(t, "the path", s.logged(t, askFor("tsugi").next(t, s).is(t, "Claude.")).Path, "rescued")
	}
	askFor("tsugi").send(t.Context(), s.url).fails(t, http.StatusBadGateway, "budget")
	qwen.set(script.Say("Local."))
	askFor("sonnet").next(t, s).is(t, "Local.")
	equal(t, "the paid calls", paid.asked(), 5)
}

func boxesRecipe(t *testing.T, title string) {
	one, two := scripted(t, "chat", script.Say("One.")), scripted(t, "chat", script.Say("Two."))
	s := serveRecipe(t, recipeConfig(t, title, one.server, two.server))
	var runs []*conversation
	for i := range 12 {
		run := talk("anthropic", fmt.Sprint("Task ", i))
		first := run.next(t, s)
		run.keep(first, "").say("Go on.").next(t, s).is(t, first.text)
		runs = append(runs, run)
	}
	if min(one.asked(), two.asked()) < 8 {
		t.Errorf("the boxes got %d and %d requests", one.asked(), two.asked())
	}
	one.server.Close()
	for _, run := range append(runs, talk("anthropic", "A new task.")) {
		run.next(t, s).is(t, "Two.")
	}
}

func teamRecipe(t *testing.T, title string) {
	paid := scripted(t, "anthropic", dollarReply)
	s := serveRecipe(t, recipeConfig(t, title, paid.server))
	ask := func(key, run string) reply {
		return askFor("claude-opus-5").as(key).with("X-Tsugi-Run", run).send(t.Context(), s.url)
	}
	ask("a-stranger", "none").fails(t, http.StatusUnauthorized)
	for range 10 {
		ask(webKey, "the-site").is(t, "Claude.")
	}
	ask(webKey, "the-site").fails(t, http.StatusPaymentRequired, "budget")
	ask(mobileKey, "the-app").is(t, "Claude.")
	equal(t, "the key that the provider got", paid.request(t, 0).Header.Get("X-Api-Key"), paidKey)

	s.stop(t)
	s = s.again(t)
	for key, want := range map[string][2]bool{webKey: {true, false}, mobileKey: {false, true}, opsKey: {true, true}} {
		page := s.fetch(t, "/", "", bearer(key)...).ok(t).raw
		equal(t, "the runs that "+key+" sees", [2]bool{strings.Contains(page, "the-site"), strings.Contains(page, "the-app")}, want)
	}
	holds(t, "the report", s.printed(t, "report"), "web 11 ", "$10.00", "mobile 1 ", "$1.00")
}

func deployRecipe(t *testing.T, title string) {
	var next slot
	local := answering(t, "ollama", next.answer)
	s := serveRecipe(t, recipeConfig(t, title, local.server))
	for _, agent := range codingAgents {
		c := agent.talk(t).with("X-Tsugi-Run", agent.name)
		goesOut := func(command string) {
			t.Helper()
			next.set(agent.run(command))
			c.keep(c.next(t, s).makes(t, agent.run(command).Calls...), fmt.Sprintf(agent.success, "Done: "+command))
		}
		for _, command := range []string{"sh scripts/release", "git push"} {
			goesOut(command)
			holds(t, agent.name+"'s text", c.next(t, s).makes(t).text, "did not repeat")
			equal(t, "that the model is given the result", local.request(t, local.asked()-1).Mentions("Done: "+command), true)
		}
		goesOut("git commit -am fix")
		goesOut("git push")
	}
	s.stop(t)
	holds(t, "the run", s.printed(t, "runs", "show", codingAgents[0].name), "effect withheld")
}

func trialRecipe(t *testing.T, title string) {
	local := answering(t, "ollama", func(req script.Request) script.Reply { return script.Say(req.Model) })
	s := serveRecipe(t, recipeConfig(t, title, local.server))
	const tasks = 40
	tried := 0
	for i := range tasks {
		run := fmt.Sprint("ci/", i)
		onTrial := talk("anthropic", "Work.").as(ciKey).with("X-Tsugi-Run", run).next(t, s).text == "devstral:24b"
		if onTrial {
			tried++
		}
		s.tell(t, ciKey, run, fmt.Sprintf(`{"ok": %t}`, onTrial)).ok(t)
	}
	if tried < tasks/4 || tried > tasks*3/4 {
		t.Errorf("the candidate got %d runs of %d", tried, tasks)
	}
	holds(t, "the report", s.printed(t, "report"),
		fmt.Sprintf("candidate (trial) current (incumbent) runs %d %d", tried, tasks-tried), "Better:")
}

// runRecipe runs a recipe's commands in the task's folder, with the task's agent in place of Claude Code.
func (k task) runRecipe(t *testing.T, s *server, title string, env ...string) {
	t.Helper()
	must(t, os.Symlink(binary(t), filepath.Join(s.home, "tsugi")))
	text := strings.ReplaceAll(recipeBlock(t, title, "sh"), "http://127.0.0.1:8088", s.url)
	text = strings.ReplaceAll(text, "tsugi claude", strings.Join(slices.Concat([]string{"tsugi", k.name}, portFlag(t, s.url), s.args), " "))
	if k.name != "claude" {
		text = regexp.MustCompile(` -- .* -p `).ReplaceAllString(text, " -- "+strings.Join(k.args, " ")+" ")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	cmd := command(ctx, t, s.home)
	cmd.Path, cmd.Args, cmd.Dir = "/bin/sh", []string{"sh", "-ec", text}, filepath.Dir(k.notes)
	cmd.Env = slices.Concat(cmd.Env, env,
		[]string{"PATH=" + s.home + ":" + k.bin + ":" + os.Getenv("PATH"), "PWD=" + cmd.Dir, "npm_config_offline=true"})
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

func TestAgentInTheRecipeForDeploys(t *testing.T) {
	const title = "Guarding deploys"
	eachAgent(t, func(t *testing.T, task task) {
		local := scripted(t, "ollama", script.Use("Bash", `{"command":"sh scripts/release"}`))
		s := serveRecipe(t, recipeConfig(t, title, local.server))
		task.runRecipe(t, s, title)
		equal(t, "the releases", string(readFile(t, filepath.Dir(task.notes), "releases.log")), "released\n")
		s.await(t, "effect withheld")
	}, "claude")
}

func TestAgentInTheRecipeForATrial(t *testing.T) {
	const title = "Trying a new model"
	eachAgent(t, func(t *testing.T, task task) {
		local := answering(t, "ollama", steps(task.appendLine(), script.Say(finished)))
		s := serveRecipe(t, recipeConfig(t, title, local.server))
		must(t, os.WriteFile(filepath.Join(filepath.Dir(task.notes), "test.sh"), []byte("#!/bin/sh\ngrep -q 'one more' notes.txt\n"), 0o700))
		task.runRecipe(t, s, title, "JOB_ID=7", "TSUGI_KEY="+ciKey)
		runs := s.printed(t, "runs", "--json")
		holds(t, "the runs", runs, `"run": "ci/7"`, `"outcome": { "ok": true }`)
		equal(t, "how many there are", strings.Count(runs, `"run":`), 1)
	})
}
