//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/cost"
)

func TestInitAsksForAPriceThatItDoesNotKnow(t *testing.T) {
	const model = "anthropic/claude-unheard-of"
	plain := &cost.Price{Input: 2, CacheRead: 2, CacheWrite: 2.5, Output: 8}
	for answer, want := range map[string]*cost.Price{
		"2 8\n": plain, "2\n8\n": plain, "$2, $8": plain,
		"2 8 0.2 3\r\n": {Input: 2, CacheRead: 0.2, CacheWrite: 3, Output: 8},
		"0 0\n":         {},

		"": nil, "\n": nil, "2\n": nil, "y\n": nil, "2 -8\n": nil, "NaN 8\n": nil, "2 Inf\n": nil, "0,5 1,5\n": nil, "1 2 3 4 5\n": nil,
	} {
		t.Run(fmt.Sprintf("%q", answer), func(t *testing.T) {
			url, _ := newNewcomer(t).serves(eagerModel())
			var out strings.Builder
			code := Run(t.Context(), []string{"init", "--upstream", url, "--paid", model}, strings.NewReader(answer), &out, &out)
			if want == nil {
				if _, err := os.Stat(config.DefaultPath()); code != 1 || err == nil || !strings.Contains(out.String(), "--price "+model+"=") {
					t.Errorf("it exits with %d, and the file has the error %v:\n%s", code, err, &out)
				}
				return
			}
			if cfg, err := config.Load(config.DefaultPath()); err != nil || cfg.Models[model].Unpriced() || !cfg.Models[model].Price.Equal(want) {
				t.Errorf("the price is not %+v (%v):\n%s", want, err, &out)
			}
		})
	}
}

func TestInitLeavesAKnownPriceToTheCatalogue(t *testing.T) {
	n := newNewcomer(t)
	url, port := n.serves(eagerModel())
	init := "init --upstream " + url + " --paid anthropic/claude-sonnet-4-6"
	n.types(init+" --price sonnet=1,2", 1, "--price names sonnet", "anthropic/claude-sonnet-4-6")
	n.types(init+" --price 1,2", 1, "MODEL=")
	n.types(init, 0, "$5 a run, $10 a day and $50 a month", "$3 input", "ANTHROPIC_API_KEY is not set")
	if text := n.config(); strings.Contains(text, "price:") || !strings.Contains(text, "$15 output") {
		t.Errorf("the price should be in a comment only:\n%s", text)
	}
	n.writes(strings.Replace(n.config(), "preset: anthropic,", fmt.Sprintf("preset: anthropic, url: %q,", url), 1))
	n.types("doctor --yes --model anthropic/claude-sonnet-4-6 --port "+port, 0,
		"from the catalogue: $3 input, $0.3 cache read, $3.75 cache write, $15 output", "days old", "its backend is left out")
	n.types("bench live --yes --model anthropic/claude-sonnet-4-6", 1, "ANTHROPIC_API_KEY is not set")
}

func TestInitKeepsTheLocalModelFirst(t *testing.T) {
	n := newNewcomer(t)
	silent, _ := n.serves(http.NotFoundHandler())
	init := "init --upstream " + silent + " --paid openai/gpt-5.4"
	n.types(init, 1, "lists no models", "--model")
	n.types(init+" --model openai/gpt-5.4", 0, "paid/openai/gpt-5.4 answers when")
	cfg, err := config.Load(config.DefaultPath())
	if err != nil || cfg.OrderedModels()[0].Paid() || !cfg.Models["paid/openai/gpt-5.4"].Paid() {
		t.Errorf("it wrote (%v):\n%s", err, n.config())
	}
}

func TestInitWritesACloudsBackend(t *testing.T) {
	const sonnet, resource = "bedrock/jp.anthropic.claude-sonnet-4-6", "https://n.openai.azure.com"
	const (
		both    = "AZURE_OPENAI_ENDPOINT=" + resource + " AZURE_OPENAI_API_KEY=hunter2 ANTHROPIC_FOUNDRY_RESOURCE=c ANTHROPIC_FOUNDRY_API_KEY=hunter22"
		openAI  = "{preset: azure, url: " + resource + `, key: "${AZURE_OPENAI_API_KEY}"}`
		foundry = `{preset: azure, url: https://c.services.ai.azure.com, key: "${ANTHROPIC_FOUNDRY_API_KEY}"}`
	)
	for _, c := range []struct{ env, flags, backend, says string }{
		{"", sonnet + " --region ap-northeast-1", "{preset: bedrock, region: ap-northeast-1}", "$3.3 input"},
		{
			"AWS_REGION=ap-northeast-3 AWS_BEARER_TOKEN_BEDROCK=hunter2", sonnet,
			`{preset: bedrock, region: ap-northeast-3, key: "${AWS_BEARER_TOKEN_BEDROCK}"}`, "processed in jp",
		},
		{"AWS_REGION=us-east-1", "bedrock/global.anthropic.claude-opus-5", "{preset: bedrock, region: us-east-1}", "anywhere"},
		{
			"CLOUD_ML_REGION=asia-northeast1 ANTHROPIC_VERTEX_PROJECT_ID=mine", "vertex/claude-haiku-4-5@20251001",
			"{preset: vertex, region: asia-northeast1, project: mine}", "$1.1 input",
		},
		{"", "vertex/google/gemini-2.5-pro --region global --project mine", "{preset: vertex, region: global, project: mine}", "$1.25 input"},
		{"", "azure/prod --price azure/prod=1,2 --endpoint " + resource, "{preset: azure, url: " + resource + "}", "$10 a day"},
		{
			"ANTHROPIC_FOUNDRY_RESOURCE=n ANTHROPIC_FOUNDRY_API_KEY=hunter2", "azure/claude-sonnet-4-6",
			`{preset: azure, url: https://n.services.ai.azure.com, key: "${ANTHROPIC_FOUNDRY_API_KEY}"}`, "$3.3 input",
		},
		{both, "azure/claude-opus-5", "azure: " + foundry, "$5.5 input"},
		{both, "azure/gpt-5.4", "azure: " + openAI, "gpt-5.4"},
		{both, "azure/gpt-5.4 --paid azure/claude-opus-5", "azure: " + openAI + "\n  azure-claude: " + foundry, "$5.5 input"},

		{"", sonnet, "", "--region"},
		{"", sonnet + " --region tokyo", "", "one of its own regions"},
		{"", "azure/gpt-5.4", "", "--endpoint"},
		{"", "openai/gpt-5.4 --region us-east-1", "", "go with --paid bedrock/"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			n := newNewcomer(t)
			n.sets(c.env)
			url, _ := n.serves(eagerModel())
			if c.backend == "" {
				n.types("init --upstream "+url+" --paid "+c.flags, 1, "wrote nothing", c.says)
				return
			}
			n.types("init --upstream "+url+" --paid "+c.flags, 0, c.says, "The budget is")
			if text := n.config(); !strings.Contains(text, c.backend+"\n") || strings.Contains(text, "hunter2") {
				t.Errorf("it wrote:\n%s", text)
			}
		})
	}
}

func TestInitOnlyMentionsACloudThatWasNotAskedFor(t *testing.T) {
	for env, hint := range map[string]string{
		"AWS_REGION=ap-northeast-1 AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=hunter2 GOOGLE_CLOUD_PROJECT=p": "",
		"AWS_REGION=ap-northeast-1 CLAUDE_CODE_USE_BEDROCK=0":                                                "",

		"AWS_REGION=ap-northeast-1 CLAUDE_CODE_USE_BEDROCK=1": "--paid bedrock/jp.anthropic.claude-",
		"AWS_BEARER_TOKEN_BEDROCK=hunter2":                    "or set AWS_REGION",
		"CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=eu":         "--paid vertex/claude-",
		"AZURE_OPENAI_ENDPOINT=https://n.openai.azure.com":    "--paid azure/",
	} {
		t.Run(env, func(t *testing.T) {
			n := newNewcomer(t)
			n.sets(env)
			url, _ := n.serves(eagerModel())
			said := n.types("init --upstream "+url, 0, hint)
			if cfg, err := config.Load(config.DefaultPath()); err != nil || len(cfg.Backends) != 1 || hint == "" && strings.Contains(said, "--paid") {
				t.Errorf("it said %s and wrote (%v):\n%s", said, err, n.config())
			}
		})
	}
}

func (n newcomer) sets(variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		n.Setenv(name, value)
	}
}
