package corpus

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/repair"
)

func scoreWithZeros(t *testing.T, cases []Case) ClassScore {
	t.Helper()
	score := Score(cases)
	for _, m := range score.Misses {
		report := t.Logf
		if m.Fault {
			report = t.Errorf
		}
		report("%s: expected %s, got %s: %s", m.ID, m.Expect, m.Verdict, m.Reason)
	}
	t.Logf("calls %+v, text %+v, broken %+v", score.Total.Calls, score.Total.Text, score.Total.Broken)
	return score.Total
}

func atLeast(t *testing.T, what string, percent, got, of int) {
	t.Helper()
	if of == 0 || 100*got < percent*of {
		t.Errorf("%s: %d of %d, want at least %d%%", what, got, of, percent)
	}
}

func TestShippedCorpus(t *testing.T) {
	cases, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	s := scoreWithZeros(t, cases)
	atLeast(t, "calls without asking", 95, s.Calls.Calls, s.Calls.Cases)
	atLeast(t, "calls made or asked about", 100, s.Calls.Calls+s.Calls.Unsure, s.Calls.Cases)
	atLeast(t, "texts without asking", 80, s.Text.Text, s.Text.Cases)
	atLeast(t, "broken replies found", 100, s.Broken.Broken, s.Broken.Cases)
}

// TestRealOutputs scores replies from the Berkeley Function Calling Leaderboard, which are not shipped.
func TestRealOutputs(t *testing.T) {
	cases, err := Load("../../../../shared/repair/real/cases.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the real outputs are not beside this checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	var plain, dressed []Case
	for _, c := range cases {
		fenced := strings.Contains(c.Text, "```python")
		if c.Expect == repair.Calls && (fenced || strings.Contains(c.ID, "prose")) {
			dressed = append(dressed, c)
		} else {
			plain = append(plain, c)
		}
	}
	s := scoreWithZeros(t, plain)
	atLeast(t, "plain calls without asking", 99, s.Calls.Calls, s.Calls.Cases)
	atLeast(t, "texts without asking", 99, s.Text.Text, s.Text.Cases)
	s = scoreWithZeros(t, dressed)
	atLeast(t, "calls with prose, without asking", 60, s.Calls.Calls, s.Calls.Cases)
	atLeast(t, "calls with prose, made or asked about", 85, s.Calls.Calls+s.Calls.Unsure, s.Calls.Cases)
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "cases.jsonl")
}

func TestScoreCountsEachFault(t *testing.T) {
	path := writeFiles(t, map[string]string{
		"toolsets.json": `{"mine": [{"name": "ping"}]}`,
		"cases.jsonl": "\ufeff" + strings.Join([]string{
			`{"class":"good","tools":"mine","text":"ping()","expect":"calls","calls":[{"name":"ping","arguments":{}}]}`,
			``,
			`{"class":"bad","tools":"simple","text":"add(a=1, b=2)","expect":"calls",` +
				`"calls":[{"name":"add","arguments":{"a":1,"b":3}}]}`,
			`{"class":"bad","tools":[{"name":"ping"}],"text":"ping()","expect":"text"}`,
			`{"class":"bad","tools":"mine","text":"ping()","expect":"broken"}`,
		}, "\r\n"),
	})
	cases, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	score := Score(cases)
	s := score.Total
	if s.WrongCalls != 1 || s.FalsePositives != 1 || s.BrokenExecuted != 1 || s.Recall != 0.5 {
		t.Errorf("total = %+v", s)
	}
	if score.Classes[0].Class != "bad" || score.Misses[0].ID != path+":3" {
		t.Errorf("first class %q, first miss %q", score.Classes[0].Class, score.Misses[0].ID)
	}
}

func TestLoadNamesTheFault(t *testing.T) {
	const good = `{"id":"a","tools":"simple","text":"","expect":"text"}`
	with := func(old, other string) string { return strings.Replace(good, old, other, 1) }
	for _, c := range []struct{ cases, toolsets, want string }{
		{"\n", "{}", "cases.jsonl holds no cases"},
		{good + "\n\n" + good, "{}", `cases.jsonl:3: the id "a" is already that of line 1`},
		{with(`"text":"",`, ""), "{}", `cases.jsonl:1: "text" is missing`},
		{with(`"simple"`, "null"), "{}", `"tools" is missing`},
		{with(`"text"}`, `"maybe"}`), "{}", `"expect" must be calls, text or broken, not "maybe"`},
		{with(`"text"}`, `"calls"}`), "{}", "must list them"},
		{with(`"text"}`, `"calls","calls":[{"name":"add","arguments":"{}"}]}`), "{}", `the "arguments" of call 1 must be an object`},
		{with(`}`, `,"finish":"long"}`), "{}", `"finish" must be length or stop`},
		{with("simple", "nope"), "{}", `no toolset "nope" in toolsets.json; there are `},
		{with(`"simple"`, "3"), "{}", `"tools": this must be a list of tools`},
		{with(`"simple"`, "[{}]"), "{}", "tool 1 has no name"},
		{with(`"simple"`, `[{"name":"a"},{"name":"a"}]`), "{}", `the tool "a" is declared twice`},
		{with(`"simple"`, `[{"name":"a","parameters":"x"}]`), "{}", "must be a JSON Schema"},
		{good, "", "toolsets.json is empty"},
		{good, "[]", "toolsets.json:1: the JSON must be an object, not a list"},
		{good, "{\"a\": [],\n\"b\": [{\"name\": 1}]}", `toolsets.json:2: toolset "b": "name" of item 1 must be a string, not a number`},
	} {
		_, err := Load(writeFiles(t, map[string]string{"cases.jsonl": c.cases, "toolsets.json": c.toolsets}))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.cases, err, c.want)
		}
	}
}

func TestLoadToolsTakesEveryForm(t *testing.T) {
	for _, form := range []string{
		`[{"name":"a","parameters":{"type":"object"}}]`,
		` [{"name":"a","input_schema":{"type":"object"}}]`,
		"\ufeff" + `[{"type":"function","function":{"name":"a","parameters":{"type":"object"}}}]`,
		`{"model":"m","tools":[{"name":"a","input_schema":{"type":"object"}}]}`,
	} {
		tools, err := LoadTools(writeFiles(t, map[string]string{"cases.jsonl": form}))
		if err != nil || len(tools) != 1 || tools[0].Name != "a" || string(tools[0].Schema) != `{"type":"object"}` {
			t.Errorf("%s: got %+v, %v", form, tools, err)
		}
	}
}
