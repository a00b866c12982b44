package effect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/schema"
	"tsugi/internal/shell"
)

// usualKeys are the names that services give to an idempotency key, in lower case and without separators.
var usualKeys = []string{
	"idempotencykey", "xidempotencykey", "idempotencytoken", "idempotencyid", "idempotentkey", "clienttoken", "clientrequesttoken",
	"dedupekey", "dedupkey", "deduplicationkey", "deduplicationid", "messagededuplicationid",
}

var separators = strings.NewReplacer("_", "", "-", "")

// Advice says where the rules guard a tool less well than they could, which nothing else would show: a rule names an
// argument that the tool lacks, or the tool has a key that no rule uses.
func Advice(rules []*config.Effect, tool *llm.Tool) (advice []string) {
	if tool == nil {
		return nil
	}
	arguments := schema.Load(tool.Schema)
	ruled, keyed := false, false
	for _, rule := range rules {
		if !covers(rule, tool.Name) {
			if i := slices.IndexFunc(rule.Tools, func(name string) bool { return resembles(name, tool.Name) }); i >= 0 {
				advice = append(advice, fmt.Sprintf("a rule names %s, which does not fit %s: case matters", rule.Tools[i], tool.Name))
			}
			continue
		}
		ruled, keyed = true, keyed || declaresKey(rule, tool)
		if rule.KeyArgument != "" && !declaresKey(rule, tool) {
			advice = append(advice, fmt.Sprintf("a rule names the argument %q, which %s does not declare, so its calls count as keyless",
				rule.KeyArgument, tool.Name))
		}
		for _, name := range slices.Concat(rule.Identity, slices.Sorted(maps.Keys(rule.When))) {
			if !arguments.Open() && !arguments.Lists(name) && (!shell.IsTool(tool.Name) || !shell.IsCommandArgument(name)) {
				advice = append(advice, fmt.Sprintf("a rule names the argument %q, which %s does not declare", name, tool.Name))
			}
		}
	}
	for name := range arguments.Names() {
		if keyed || !slices.Contains(usualKeys, separators.Replace(strings.ToLower(name))) {
			continue
		}
		where := "put this under `effects`"
		if ruled {
			where = "add `key_argument` to its rule, as in"
		}
		return append(advice, fmt.Sprintf("%s declares an idempotency key; to use it, %s: - {tools: [%s], key_argument: %s}",
			tool.Name, where, config.Quote(tool.Name), config.Quote(name)))
	}
	return advice
}

func resembles(pattern, tool string) bool {
	pattern = strings.ToLower(pattern)
	return config.Globs{pattern}.Match(strings.ToLower(tool)) || shell.IsTool(pattern) && shell.IsTool(tool)
}
