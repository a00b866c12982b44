package config

import "testing"

func TestWhichNamesARouteIsThereFor(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "sonnet", false}, {"sonnet", "sonnet", true}, {"*sonnet*", "sonnet", true},
		{"*", "tsugi/sonnet", false}, {"*sonnet*", "tsugi/sonnet", false}, {"tsugi/*", "tsugi/sonnet", true},
	} {
		cfg := Config{Routes: []*Route{NewRoute(c.pattern, "qwen", "sonnet")}}
		if got := cfg.Names("", c.name); got != c.want {
			t.Errorf("the route %s names %s: %t, want %t", c.pattern, c.name, got, c.want)
		}
	}
}

func TestWhichRoutesMayBeForClaudesIDs(t *testing.T) {
	for pattern, want := range map[string]bool{"*": false, "sonnet": false, "gpt-*": false, "c": false, "claude-opus-5": true, "c*": true, "*haiku*": true} {
		if cfg := (Config{statedRoutes: []*Route{NewRoute(pattern)}}); cfg.StatesRouteFor("claude") != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
