package doctor

import (
	"maps"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/region"
)

// hasRegions reports whether there is anything to say of where a model runs.
func hasRegions(cfg *config.Config, m *config.Model) bool {
	return m.Place.Name != "" || m.Place.Unknown != "" ||
		slices.ContainsFunc(cfg.PoliciesOf("", true), func(p *config.Policy) bool { return p.Regions != nil })
}

// checkRegion says where a model's prompts are processed, and which policies keep requests from it.
func checkRegion(cfg *config.Config, m *config.Model) Finding {
	b := cfg.Backends[m.Backend]
	where := "unknown"
	if name := m.Where(b); name != "" {
		where = "its prompts are processed " + inPlace(name)
	}
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(cfg.Policies)) {
		if why := cfg.Policies[name].RulesOut(m, b); why != "" {
			reasons = append(reasons, why)
		}
	}
	switch {
	case reasons == nil && m.Place.Unknown != "":
		return finding(OK, "unknown: %s", m.Place.Unknown)
	case reasons == nil:
		return finding(OK, "%s", where)
	case barred(cfg, m):
		return finding(Warning, "no caller's policy lets it through: %s", strings.Join(reasons, "; ")).
			fixedBy("use a model or a profile that stays in the policy's `regions`, or widen those")
	default:
		return finding(OK, "some callers cannot use it: %s", strings.Join(reasons, "; "))
	}
}

func inPlace(place string) string {
	if place == region.Global {
		return "anywhere (global)"
	}
	return "in " + place
}

// barred reports whether every caller has a policy that rules a model out.
func barred(cfg *config.Config, m *config.Model) bool {
	allowed := func(key config.Key) bool {
		return !slices.ContainsFunc(cfg.PoliciesOf(key.Name, false), func(p *config.Policy) bool {
			return p.RulesOut(m, cfg.Backends[m.Backend]) != ""
		})
	}
	return !slices.ContainsFunc(cfg.Keys, allowed) && (len(cfg.Keys) > 0 || !allowed(config.Key{}))
}
