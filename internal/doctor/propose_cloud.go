package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/preset"
	"tsugi/internal/region"
)

// A Site is what the user says of a cloud. The environment may tell the rest.
type Site struct{ Region, Project, URL string }

// signs are the variables, beside those for a key, that show that the user has models on a cloud. Credentials for the
// cloud as a whole show nothing: most who have them use none of its models.
var signs = map[string][]string{
	preset.Bedrock: {"CLAUDE_CODE_USE_BEDROCK"},
	preset.Vertex:  {"CLAUDE_CODE_USE_VERTEX", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_GENAI_USE_VERTEXAI"},
	preset.Azure:   {"CLAUDE_CODE_USE_FOUNDRY", "AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"},
}

// firstSet returns the first of the variables that has a value and is not a switch that is off, or "".
func firstSet(variables []string) string {
	for _, name := range variables {
		value := strings.TrimSpace(os.Getenv(name))
		if on, err := strconv.ParseBool(value); value != "" && (on || err != nil) {
			return name
		}
	}
	return ""
}

// signOf returns a variable that shows that the user has an account with a provider, or "".
func signOf(provider preset.Preset) string {
	return firstSet(slices.Concat(provider.KeyEnvs(), signs[provider.Name]))
}

// onFoundry reports whether a model is Claude on Azure, and the environment has a key for that alone. Its resource is
// often not that of the other models.
func onFoundry(cloud preset.Preset, id string) bool {
	return cloud.Name == preset.Azure && firstSet([]string{preset.FoundryKeyEnv}) != "" &&
		preset.Site{Cloud: preset.Azure}.Endpoint(id, "").Maker == preset.Anthropic
}

// entry returns a cloud's backend for a model, as YAML.
func (s Site) entry(cloud preset.Preset, id string) string {
	entry := "{preset: " + cloud.Name
	for _, setting := range [][2]string{{"region", s.Region}, {"project", s.Project}, {"url", s.URL}} {
		if setting[1] != "" {
			entry += ", " + setting[0] + ": " + config.Quote(setting[1])
		}
	}
	key := firstSet(cloud.KeyEnvs())
	if onFoundry(cloud, id) {
		key = preset.FoundryKeyEnv
	}
	if key != "" {
		entry += `, key: "${` + key + `}"`
	}
	return entry + "}"
}

func azureURL(foundryFirst bool) string {
	const openAI, foundry, resource = "AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"
	variable := firstSet([]string{openAI, foundry, resource})
	if foundryFirst {
		variable = firstSet([]string{foundry, resource, openAI})
	}
	switch value := strings.TrimSpace(os.Getenv(variable)); {
	case variable == resource:
		return "https://" + value + ".services.ai.azure.com"
	case strings.ContainsAny(value, "?@"):
		return "${" + variable + "}" // it may hold a key
	default:
		return value
	}
}

var siteAdvice = map[string]string{
	preset.Bedrock: "--region with one such as ap-northeast-1, or set AWS_REGION",
	preset.Vertex:  "--region with one such as asia-northeast1, or set CLOUD_ML_REGION",
	preset.Azure:   "--endpoint https://NAME.openai.azure.com, or set AZURE_OPENAI_ENDPOINT",
}

// on returns the site on a cloud, and a model there as a config would have it. The site states what the environment
// tells now, so that a model's region does not depend on the shell that tsugi starts in.
func (s Site) on(cloud preset.Preset, id string) (Site, *config.Model, error) {
	switch cloud.Name {
	case preset.Azure:
		if s.Region != "" {
			return s, nil, errors.New("on azure, a deployment's type decides its region: leave out --region, and state `region` on the model in the file")
		}
		s = Site{URL: cmp.Or(s.URL, azureURL(onFoundry(cloud, id)))}
	case preset.Bedrock:
		s.Project = ""
	}
	cfg, err := config.Parse("--paid", fmt.Appendf(nil, "backends: {%s: %s}\nmodels: {m: {id: %q}}", cloud.Name, s.entry(cloud, id), id))
	if err != nil && s.Region == "" && s.URL == "" {
		return s, nil, fmt.Errorf("for %s, add %s", cloud.Name, siteAdvice[cloud.Name])
	} else if err != nil {
		return s, nil, errors.New(strings.TrimPrefix(err.Error(), "--paid:1: "))
	}
	found := cfg.Backends[cloud.Name].Site
	s.Region, s.Project = found.Region, found.Project
	return s, cfg.Models["m"], nil
}

// CloudHints says how to add a model of each cloud that the environment points to.
func CloudHints() (hints []string) {
	for _, cloud := range preset.All {
		if sign := signOf(cloud); cloud.Cloud && sign != "" {
			site, _, err := Site{}.on(cloud, "any")
			hint := fmt.Sprintf("Found %s. A paid model there is added only when you ask, as with --paid %s/%s",
				sign, cloud.Name, exampleOn(cloud.Name, site.Region))
			if err != nil {
				hint += "; " + err.Error()
			}
			hints = append(hints, hint+".")
		}
	}
	return hints
}

// exampleOn returns the id of a model on a cloud. On Bedrock it is of the profile that keeps closest to the region.
func exampleOn(cloud, host string) string {
	switch cloud {
	case preset.Azure:
		return "DEPLOYMENT"
	case preset.Vertex:
		return "claude-sonnet-4-6"
	}
	profiles := []string{region.Government, region.US, region.EU, region.Japan, "au"}
	profile := region.Global
	if i := slices.IndexFunc(profiles, func(name string) bool { return region.Named(host).Within(name) }); i >= 0 {
		profile = profiles[i]
	}
	return profile + ".anthropic.claude-sonnet-4-6"
}
