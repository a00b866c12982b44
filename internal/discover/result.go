package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/preset"
)

// Result is what discovery saw.
type Result struct {
	Servers  []Server
	Default  []string // the models for a name that is not a model's or a route's
	Complete bool     // every backend answered, so looking again is unlikely to add anything
	Err      error    // the user gave an address that is not one

	stated   *config.Config // what assemble was given
	chosen   string
	tried    []string // the usual addresses, if it had to guess
	narrowed bool     // a route is for some callers only
}

// Server returns the server of a backend, or a zero one.
func (r Result) Server(backend string) Server {
	if i := slices.IndexFunc(r.Servers, func(s Server) bool { return s.Backend.Name == backend }); i >= 0 {
		return r.Servers[i]
	}
	return Server{}
}

// Select returns the models of those names or ids. With none given it returns all, less the paid ones that were only
// discovered, of which a provider may list hundreds; the default model is always among them.
func (r Result) Select(cfg *config.Config, names []string) ([]*config.Model, error) {
	all := cfg.OrderedModels()
	if len(names) == 0 {
		return slices.DeleteFunc(all, func(m *config.Model) bool {
			return m.Discovered && r.Listing(m).Paid && slices.Index(r.Default, m.Name) != 0
		}), nil
	}
	var chosen []*config.Model
	for _, name := range names {
		i := slices.IndexFunc(all, func(m *config.Model) bool { return m.Name == name || Listing{Model: *m}.is(name) })
		if i < 0 {
			known := make([]string, len(all))
			for i, model := range all {
				known[i] = model.Name
			}
			return nil, fmt.Errorf("there is no model %q; the models are: %s", name, cmp.Or(firstFew(known), "none"))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// Listing returns what a model's server lists of it, or a zero listing.
func (r Result) Listing(m *config.Model) Listing { return r.Server(m.Backend).Find(m.ID) }

const pullHint = "ollama pull qwen2.5-coder:7b"

// String is the start-up message.
func (r Result) String() string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case len(r.Servers) == 0 && r.tried == nil:
		return "The config has no backends. Add one under `backends`, or see what `tsugi init` writes."
	case len(r.Servers) == 0:
		return "Found no model server (Ollama, llama.cpp, vLLM, LM Studio) at " + strings.Join(r.tried, ", ") + ".\n" +
			"Start one, for example with `ollama serve` and `" + pullHint + "`, or name yours with --upstream URL."
	}
	var lines []string
	for _, server := range r.Servers {
		if server.Backend.MissingKey == "" { // the config's warnings name the others
			lines = append(lines, server.summary(r.chosen != "" || len(r.stated.Models) > 0))
		}
	}
	mayServe := func(s Server) bool { return len(s.Models) == 0 || s.Find(r.chosen).ID != "" }
	if r.chosen != "" && !slices.ContainsFunc(r.Servers, mayServe) {
		lines = append(lines, fmt.Sprintf("No server lists %q: check the name, or get that model.", r.chosen))
	}
	lines = append(lines, r.unlisted()...)
	if len(r.Default) > 0 {
		line := "Unless it names another model"
		if r.narrowed {
			line += " or its key has a route of its own"
		}
		line += ", an agent gets " + r.Default[0]
		if len(r.Default) > 1 {
			line += ", then " + firstFew(r.Default[1:])
		}
		lines = append(lines, line+".")
	}
	return strings.Join(lines, "\n")
}

// unlisted names the config's models that their servers lack. Only these kinds answer to no id but those that they list.
func (r Result) unlisted() (lines []string) {
	for _, m := range r.stated.OrderedModels() {
		s := r.Server(m.Backend)
		if len(s.Models) > 0 && slices.Contains([]string{preset.Ollama, preset.VLLM}, s.Backend.Preset) && s.Find(m.ID).ID == "" {
			lines = append(lines, fmt.Sprintf("%s does not list %q: check the `id` of the model %s, or get that model.", m.Backend, m.ID, m.Name))
		}
	}
	return lines
}

// summary says what the server has, or what to do about it.
func (s Server) summary(modelNamed bool) string {
	b := s.Backend
	where := fmt.Sprintf("%s at %s", b.Name, b.URL)
	if what := cmp.Or(b.Preset, b.Wire+" wire"); what != b.Name && (s.Problem == "" || !b.Detect) {
		where = fmt.Sprintf("%s (%s) at %s", b.Name, what, b.URL)
	}
	switch {
	case s.Problem != "":
		return fmt.Sprintf("Cannot use %s: %s. %s", where, s.Problem, s.Advice())
	case b.Cloud():
		return fmt.Sprintf("Using %s, which is first called for a request.", where)
	case s.Unlisted && modelNamed:
		return fmt.Sprintf("Found %s. It lists no models.", where)
	case s.Unlisted:
		return fmt.Sprintf("Found %s. It lists no models. "+
			"Name one with --model or under `models`, or it is sent the name that the agent asks for.", where)
	case len(s.Models) == 0:
		return fmt.Sprintf("Found %s, with no chat model. %s", where, s.Advice())
	default:
		return fmt.Sprintf("Found %s with %s.", where, s.IDs())
	}
}

// IDs names its first few models.
func (s Server) IDs() string {
	ids := make([]string, len(s.Models))
	for i := range s.Models {
		ids[i] = s.Models[i].ID
	}
	return cmp.Or(firstFew(ids), "none")
}

// Advice says what to do about a server that is not ready.
func (s Server) Advice() string {
	known, _ := preset.Named(s.Backend.Preset)
	switch {
	case s.Backend.MissingKey != "":
		return "Set it where tsugi starts."
	case known.KeyEnv != "" && len(s.Backend.Keys) == 0:
		return "Set " + known.KeyEnv + ", or the backend's `key`."
	case s.Problem == "" && known.Name == preset.Ollama:
		return "Get one, for example with `" + pullHint + "`."
	case s.Problem == "":
		return "Load one there."
	case strings.Contains(s.Problem, "key"):
		return "Check the backend's `key` in the config."
	case cmp.Or(known.Name, s.Backend.Name) == preset.Ollama:
		return "Start it with `ollama serve`, or correct the address."
	default:
		return "Check that it is running, and that the address is right."
	}
}

// firstFew lists the first few names.
func firstFew(names []string) string {
	const few = 4
	if len(names) <= few+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
