package launch

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/config"
	"tsugi/internal/status"
)

// anyModel is the name under which tsugi lists the route that any other name gets.
const anyModel = "tsugi"

// A Target is a tsugi as an agent is told of it.
type Target struct {
	URL    string // without /v1
	Key    string
	Model  string // empty to leave the agent its own name
	Window int    // 0 if unknown
	Run    string // the name for its run; empty to leave it its own
	Launch string // marks its requests on a tsugi that serves others too

	RoutesClaude bool           // the config has routes for the ids that Claude Code asks for by itself
	Choices      []Choice       // for its model picker
	Secrets      config.Secrets // which the agent is not given
}

// A Choice is one entry of a tsugi's list of models.
type Choice struct {
	ID          string `json:"id"`
	Name        string `json:"display_name"`
	Pick        string `json:"pick"` // the name to ask for
	Description string `json:"description"`
	Window      int    `json:"max_input_tokens"`
	Paid        bool   `json:"paid"`
	Rerouted    bool   `json:"rerouted"`
}

// maxChoices keeps a gateway's whole catalogue out of a picker, and out of a variable that cannot hold it.
const maxChoices = 100

// variables returns those that every agent gets. One that is empty hides that of a launcher further out.
func (t Target) variables() map[string]string {
	return map[string]string{URLVariable: t.URL, KeyVariable: t.Key, RunVariable: t.Run}
}

// withHeaders returns the user's own headers, which may be nil, with those of this launch.
func (t Target) withHeaders(own map[string]string) map[string]string {
	headers, keys := map[string]string{}, t.otherKeys()
	for name, value := range own {
		headers[http.CanonicalHeaderKey(name)] = keys.Remove(value)
	}
	headers[runHeader], headers[status.LaunchHeader] = cmp.Or(t.Run, headers[runHeader]), t.Launch
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	return headers
}

// Resolve asks a tsugi for its models, and for the secrets that it reads beside those known here. The key and the model
// may be empty.
func Resolve(ctx context.Context, url, key, model string, secrets config.Secrets) (Target, error) {
	var list struct {
		Data []Choice `json:"data"`
	}
	if err := Ask(ctx, url, "/v1/models", key, &list); err != nil {
		return Target{}, err
	}
	var read struct {
		Variables []string `json:"variables"`
	}
	if err := Ask(ctx, url, "/tsugi/v1/secret-variables", key, &read); err != nil {
		return Target{}, err
	}
	secrets.Variables = slices.Concat(secrets.Variables, read.Variables)
	t := Target{URL: url, Key: cmp.Or(key, "unused"), Secrets: secrets} // agents insist on a key
	t.choose(list.Data, model)
	return t, nil
}

// choose sets the model that the agent starts with, and those that it offers. To name a model is to pick it, unless the
// config has its own route for that name.
func (t *Target) choose(listed []Choice, name string) {
	find := func(fits func(Choice) bool) Choice {
		if i := slices.IndexFunc(listed, fits); i >= 0 {
			return listed[i]
		}
		return Choice{}
	}
	routed := find(func(c Choice) bool { return c.ID == anyModel })
	t.Model = cmp.Or(name, routed.ID)
	start := cmp.Or(find(func(c Choice) bool { return t.Model != "" && slices.Contains([]string{c.ID, c.Name, c.Pick}, t.Model) }), routed)
	if t.Window = start.Window; start.Name == t.Model && !start.Rerouted {
		t.Model = cmp.Or(start.Pick, t.Model)
	}
	for i, c := range slices.Concat([]Choice{routed}, listed) {
		printable := !strings.ContainsFunc(c.Name+c.Description, unicode.IsControl) // a backend may have named it
		if c.Pick != "" && printable && (i == 0 || c != routed) && (len(t.Choices) < maxChoices || c == start) {
			t.Choices = append(t.Choices, c)
		}
	}
}

// start returns the choice for the name that an agent starts with, and all the choices. If it is a new one, it is last.
func (t Target) start(name string) (Choice, []Choice) {
	if i := slices.IndexFunc(t.Choices, func(c Choice) bool { return c.Pick == name }); i >= 0 {
		return t.Choices[i], t.Choices
	}
	own := Choice{Name: name, Pick: name, Description: "As the config routes this name", Window: t.Window}
	return own, append(slices.Clip(t.Choices), own)
}
