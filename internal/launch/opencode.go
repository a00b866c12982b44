package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

const (
	opencodeVariable = "OPENCODE_CONFIG_CONTENT"
	opencodeProvider = `{"tsugi": {"name": "tsugi", "npm": "@ai-sdk/openai-compatible",
		"options": {"baseURL": %s, "apiKey": "{env:%s}", "headers": %s}, "models": %s}}`
	opencodeModel = `{"id": %s, "name": %s, "attachment": true, "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
		"limit": {"context": %d, "input": %d, "output": %d}}`
)

// prepareOpencode keeps the rest of what the user may already have in the variable.
func prepareOpencode(t Target, _ string, args []string) (setup, error) {
	var settings object
	if json.Unmarshal([]byte(cmp.Or(os.Getenv(opencodeVariable), "{}")), &settings) != nil || settings == nil {
		return setup{}, fmt.Errorf("%s is not a JSON object; correct it or unset it", opencodeVariable)
	}
	start, choices := t.start(cmp.Or(t.Model, anyModel))
	settings["model"] = literal("tsugi/" + start.Name)
	settings["small_model"] = settings["model"]
	settings.set("enabled_providers", []string{"tsugi"})

	// Only with a limit on input does it take a reserve in place of the output limit. It has one reserve for all models,
	// so each limit makes up for the difference from that model's own.
	models := object{}
	for _, c := range choices {
		input, name := 0, c.Name
		if c.Window > 0 {
			input = c.Window - reserve(c.Window) + reserve(t.Window)
		}
		if c.Paid {
			name += " (paid)"
		}
		models[c.Name] = fmt.Appendf(nil, opencodeModel, encode(c.Pick), encode(name), c.Window, input, outputLimit)
	}
	if settings.member("compaction")["reserved"] == nil {
		settings.merge("compaction", map[string]int{"reserved": reserve(t.Window)})
	}

	var headers map[string]string // those in its files it adds by itself
	_ = json.Unmarshal(settings.member("provider").member("tsugi").member("options")["headers"], &headers)
	settings["provider"] = fmt.Appendf(nil, opencodeProvider, encode(t.URL+"/v1"), KeyVariable, encode(t.withHeaders(headers)), literal(models))

	env := t.variables()
	env[opencodeVariable], env["OPENCODE_DISABLE_MODELS_FETCH"], env["OPENCODE_DISABLE_AUTOUPDATE"] = encode(settings), "1", "1"
	return setup{args: args, env: env}, nil
}

// literal encodes a value so that opencode puts no variable or file in the place of any part. A backend names its models.
func literal(value any) json.RawMessage {
	return json.RawMessage(strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`).Replace(encode(value)))
}
