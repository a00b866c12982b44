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
