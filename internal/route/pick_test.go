package route

import (
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

const freeAndPaid = `
keys: [{name: ci, key: hunter2}, {name: ada, key: hunter3}]
models:
  qwen: {backend: a}
  small: {backend: b}
  sonnet: {backend: c, price: {input: 3, output: 15}}
  opus: {backend: d, price: {input: 5, output: 25}}
`

func naming(name string, req Request) Request {
	req.Body.Model, req.Root = name, req.Run
	return req
}

func TestWhatAPickReaches(t *testing.T) {
	for _, c := range []struct{ routes, caller, role, name, want string }{
		{"{models: [qwen, sonnet]}", "ada", run.Main, "tsugi/sonnet", "sonnet qwen"},
		{"{models: [qwen, sonnet]}", "ada", run.Main, "tsugi/qwen", "qwen sonnet"},
		{"{models: [qwen, sonnet]}", "ada", run.Main, "sonnet", "qwen sonnet"},
		{"{models: [qwen, sonnet]}", "ada", run.Main, "tsugi/opus", "qwen sonnet"},
		{"{models: [qwen, sonnet], rank: cost}", "ada", run.Main, "tsugi/sonnet", "sonnet qwen"},
		{"{models: [qwen], trial: {model: small, share: 1}}", "ada", run.Main, "tsugi/qwen", "qwen"},
		{"{models: [qwen], trial: {model: small, share: 0.1}}", "ada", run.Main, "tsugi/small", "small qwen"},
		{"{match: best, models: [opus, small]}, {models: [qwen]}", "ada", run.Main, "tsugi/small", "small"},
		{"{match: 'tsugi/*', models: [small]}, {models: [qwen, sonnet]}", "ada", run.Main, "tsugi/sonnet", "small"},
		{"{keys: ada, models: [opus]}, {models: [qwen]}", "ci", run.Main, "tsugi/opus", "qwen"},
		{"{keys: ci, models: [qwen]}, {models: [qwen, opus]}", "ci", run.Main, "tsugi/opus", "qwen"},
		{"{keys: ci, match: 'o*', models: [qwen]}, {match: opus, models: [opus]}, {models: [small]}", "ci", run.Main, "tsugi/opus", "small"},
		{"{roles: side, models: [small]}, {models: [qwen, sonnet]}", "ada", run.Side, "tsugi/sonnet", "small"},
		{"{roles: side, models: [small]}, {models: [qwen]}", "ada", run.Main, "tsugi/small", "qwen"},
	} {
		t.Run(c.routes+" "+c.name, func(t *testing.T) {
			w := newWorld(t, freeAndPaid+"routes: ["+c.routes+"]")
			for _, model := range []string{"qwen", "small", "sonnet", "opus"} {
				w.fail(model, llm.Refused)
			}
			req := naming(c.name, turn("r", 0))
			req.Caller, req.Role = c.caller, c.role
			w.want(req, c.want)
		})
	}
}

func TestAPickMovesARunThatMayNotSwitch(t *testing.T) {
	w := newWorld(t, freeAndPaid+"routes: [{models: [qwen, sonnet], rank: cost, max_switches: 0}]")
	for n, step := range [][2]string{{"tsugi", "qwen"}, {"tsugi/sonnet", "sonnet"}, {"tsugi/sonnet", "sonnet"}, {"tsugi/qwen", "qwen"}} {
		w.want(naming(step[0], turn("r", n)), step[1])
	}
}

func TestABudgetBindsAPick(t *testing.T) {
	req := naming("tsugi/sonnet", turn("r", 0))
	req.Budget = 0
	newWorld(t, freeAndPaid+"routes: [{models: [qwen, sonnet]}]").want(req, "qwen")
}

func TestASubagentCannotPickADearerModel(t *testing.T) {
	for _, chain := range [][3]string{
		{"tsugi", "tsugi/opus", "qwen"},
		{"tsugi/small", "tsugi/opus", "small"},
		{"tsugi/sonnet", "tsugi/opus", "sonnet"},
		{"tsugi/sonnet", "tsugi/sonnet", "sonnet"},
		{"tsugi/opus", "tsugi/sonnet", "sonnet"},
	} {
		w := newWorld(t, freeAndPaid+"routes: [{models: [qwen, small, sonnet, opus]}]")
		w.send(naming(chain[0], turn("root", 0)))
		sub := naming(chain[1], turn("sub", 0))
		sub.Role, sub.Root = run.Subagent, "root"
		w.want(sub, chain[2])
	}
}
