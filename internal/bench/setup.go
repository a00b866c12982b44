package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/preset"
	"tsugi/internal/store"
)

// The paths of a request. Any other path is the name of a router.
const (
	Direct  = "direct"
	Through = "tsugi"
)

// DefaultTemperature leaves the temperature to the model's server.
const DefaultTemperature = "default"

// A LiveModel is a model to measure, with what its server lists of it.
type LiveModel struct {
	*config.Model
	Backend              *config.Backend
	Digest, Quantisation string
}

// A Setup is the real models that a bench measures, and the ways to them.
type Setup struct {
	Models    []LiveModel
	MaxTokens int
	URL, Key  string            // the tsugi's
	Store     *store.Store      // the tsugi's, if it is the bench's own
	Routers   map[string]string // other routers' API roots, by name
}

// Progress is told how far a model's measurement has come.
type Progress func(model string, done, total int)

// A Subject is a model and what it was measured with. Versions are those that the servers report.
type Subject struct {
	Model        string `json:"model"`
	ID           string `json:"id"`
	Digest       string `json:"digest"`
	Quantisation string `json:"quantisation"`
	Tools        string `json:"tools"` // how tsugi offers them
	Server       string `json:"server"`
	Tsugi        string `json:"tsugi"` // empty if it had no part
	MaxTokens    int    `json:"max_tokens"`
	Settings     string `json:"settings,omitzero"` // the others that results depend on
}

func (s Subject) String() string {
	settings := fmt.Sprintf("tools %s, up to %d tokens", s.Tools, s.MaxTokens)
	if s.Settings != "" {
		settings += ", " + s.Settings
	}
	text := fmt.Sprintf("%s (%s, digest %.12s, %s) on %s", s.ID,
		cmp.Or(s.Quantisation, "quantisation unknown"), cmp.Or(s.Digest, "unknown"), settings, s.Server)
	if s.Tsugi != "" {
		text += " through tsugi " + s.Tsugi
	}
	return text
}

// versionRoutes are where local servers tell their version. Providers do not.
var versionRoutes = map[string]string{preset.Ollama: "/api/version", preset.LlamaCpp: "/props", preset.VLLM: "/version"}

// label asks the servers for their versions: the tsugi that is measured need not be this program.
func (s *Setup) label(ctx context.Context, model LiveModel) (Subject, error) {
	b := model.Backend
	subject := Subject{
		Model: model.Name, ID: model.ID, Digest: model.Digest, Quantisation: model.Quantisation,
		Tools: cmp.Or(model.Tools, config.ToolsNative), Server: cmp.Or(b.Preset, b.Wire), MaxTokens: s.MaxTokens,
	}
	if route := versionRoutes[b.Preset]; route != "" {
		version := versionAt(ctx, strings.TrimSuffix(b.URL, "/v1")+route, cmp.Or(b.Keys...))
		subject.Server = strings.TrimSpace(subject.Server + " " + version)
	}
	if subject.Tsugi = versionAt(ctx, s.URL+"/healthz", ""); subject.Tsugi == "" {
		return subject, errors.New("no tsugi answers at " + s.URL)
	}
	return subject, nil
}

// versionAt returns "" if the server does not say.
func versionAt(ctx context.Context, url, key string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var says struct {
		Version string `json:"version"`
		Build   string `json:"build_info"`
	}
	_, _, _ = askServer(ctx, url, key, "", nil, &says)
	return cmp.Or(says.Version, says.Build)
}

// spellTemperature checks a temperature, and spells it in one way.
func spellTemperature(given string) (string, error) {
	text := strings.TrimSpace(given)
	if text == DefaultTemperature {
		return text, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > 2 {
		return "", fmt.Errorf("the temperature %q is neither a number from 0 to 2 nor %q", given, DefaultTemperature)
	}
	return strconv.FormatFloat(value, 'f', -1, 64), nil
}

// bytesInToken is on the dear side.
const bytesInToken = 3

// cost says what some requests to a paid model would take.
func (s *Setup) cost(model *config.Model, requests, input int) string {
	output := requests * s.MaxTokens
	text := fmt.Sprintf("%d requests, about %d input and up to %d output tokens", requests, input, output)
	if price := model.Price; price != nil {
		text += fmt.Sprintf(" ($%.2f)", (float64(input)*price.Input+float64(output)*price.Output)/1e6)
	}
	return text + ", and more where tsugi asks again"
}

func distinct[T comparable](all []T) (once []T) {
	for _, item := range all {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}
