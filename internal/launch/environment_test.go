package launch

import (
	"testing"

	"tsugi/internal/config"
)

func TestChooseKey(t *testing.T) {
	ops, dev := config.Key{Name: "ops", Key: "o", Admin: true}, config.Key{Name: "dev", Key: "d"}
	unset := config.Key{Name: "bob", Key: "${BOB_KEY}"}
	for _, tc := range []struct {
		keys              []config.Key
		given, key, admin string
	}{
		{nil, "", "", ""},
		{[]config.Key{ops, unset, dev}, "", "d", ""},
		{[]config.Key{unset, ops}, "", "o", "ops"},
		{[]config.Key{unset}, "", "", ""},
		{[]config.Key{dev, ops}, "o", "o", "ops"},
		{[]config.Key{ops, dev}, "x", "x", ""},
	} {
		t.Setenv(KeyVariable, tc.given)
		if key, admin := ChooseKey(tc.keys); key != tc.key || admin != tc.admin {
			t.Errorf("%+v: got %q and %q", tc, key, admin)
		}
	}
}

func TestClaudeCodeIsNotLeftAWayPastTsugi(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	setup, err := prepareClaude(Target{}, t.TempDir(), nil)
	for _, provider := range []string{"BEDROCK", "MANTLE", "ANTHROPIC_AWS", "VERTEX", "FOUNDRY"} {
		if value, set := setup.env["CLAUDE_CODE_USE_"+provider]; err != nil || !set || value != "" {
			t.Errorf("%s is left on: %v", provider, err)
		}
	}
}
