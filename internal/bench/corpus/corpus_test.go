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
	for content, want := range map[string]string{
		"\n":                                  "holds no cases",
		"\n{":                                 "cases.jsonl:2: ",
		`{"tools":"simple","expect":"maybe"}`: `"expect" must be`,
		`{"tools":"simple","expect":"calls"}`: "must list them",
		`{"tools":"nope","expect":"text"}`:    `no toolset "nope"`,
		`{"expect":"text"}`:                   "tools must be a JSON list",
		`{"tools":[{}],"expect":"text"}`:      "tool 1 has no name",
	} {
		_, err := Load(writeFiles(t, map[string]string{"cases.jsonl": content}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestReadToolsTakesEveryForm(t *testing.T) {
	for _, form := range []string{
		`[{"name":"a","parameters":{"type":"object"}}]`,
		` [{"name":"a","input_schema":{"type":"object"}}]`,
		"\ufeff" + `[{"type":"function","function":{"name":"a","parameters":{"type":"object"}}}]`,
		`{"model":"m","tools":[{"name":"a","input_schema":{"type":"object"}}]}`,
	} {
		tools, err := ReadTools([]byte(form))
		if err != nil || len(tools) != 1 || tools[0].Name != "a" || string(tools[0].Schema) != `{"type":"object"}` {
			t.Errorf("%s: got %+v, %v", form, tools, err)
		}
	}
}
