package discover

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/lazy"
	"tsugi/internal/preset"
)

// A Server is what one backend says of itself.
type Server struct {
	Backend *config.Backend // with the preset and wire that it turned out to have
	Models  []Listing       // those that can chat
	Problem string          // why it gave no answer; empty if it did

	Unlisted bool // it answers, but keeps no list of models

	ollama   bool   // it is Ollama, whatever its preset and wire
	unplaced string // why none of its models is known to run there, if that is so
}

// A Listing is a model as its server describes it. What the server does not say is zero.
type Listing struct {
	config.Model
	Digest       string
	Quantisation string

	parameters float64
	released   int64 // as a Unix time
	unloaded   bool  // it would be loaded on demand, with a window that is not known
	slots      int   // of its server, which has no other model
	Paid       bool
}

// is allows for what Ollama and Gemini add to a name in their lists.
func (l Listing) is(id string) bool {
	return strings.EqualFold(l.ID, id) || strings.EqualFold(l.ID, id+":latest") || l.ID == "models/"+id
}

// Find returns the listing of a model, or a zero one.
func (s Server) Find(id string) Listing {
	if i := slices.IndexFunc(s.Models, func(l Listing) bool { return l.is(id) }); i >= 0 {
		return s.Models[i]
	}
	if len(s.Models) == 1 && s.Backend.Preset == preset.LlamaCpp {
		return s.Models[0] // it answers to any name
	}
	return Listing{}
}

// Ready reports whether it answers, and has a model to call.
func (s Server) Ready() bool { return s.Problem == "" && (len(s.Models) > 0 || s.Unlisted) }

// adopt makes a listing this server's.
func (s Server) adopt(l Listing) Listing {
	l.Backend, l.Discovered, l.Paid = s.Backend.Name, true, s.Backend.Paid || l.Hosted
	l.parameters = cmp.Or(l.parameters, parameterCount(l.ID))
	return l
}

// A lister knows one sort of server by a route of its own. Its list is nil if the server is of another sort.
type lister struct {
	preset string
	list   func(context.Context, *config.Backend) ([]Listing, error)
}

// listers has Ollama last, because others imitate its routes.
var listers = []lister{{preset.LlamaCpp, listLlamaCpp}, {preset.LMStudio, listLMStudio}, {preset.Ollama, listOllama}}

// notChat knows by their names the models that servers list beside those that chat.
var notChat = lazy.Regexp(`(?i)embed|rerank|\bbge-|minilm|whisper|\btts\b|transcribe|realtime|moderation|` +
	`guard|dall-e|\bimagen?\b|\bsora\b|\bveo\b|\bocr\b|davinci|babbage|\baqa\b`)

// inspect asks a backend everything at once, and believes the most particular answer.
func inspect(ctx context.Context, b *config.Backend) Server {
	if b.MissingKey != "" {
		return Server{Backend: b, Problem: b.LeftOut(), Unlisted: true}
	}
	if b.Cloud() { // it serves no list, and to ask would be to sign in
		return Server{Backend: b, Unlisted: true}
	}
	type answer struct {
		models []Listing
		err    error
	}
	answers := make([]answer, len(listers))
	var group sync.WaitGroup
	for i, lister := range listers {
		if b.Preset == "" || b.Preset == lister.preset {
			group.Go(func() { answers[i].models, answers[i].err = lister.list(ctx, b) })
		}
	}
	server, err := listCommon(ctx, b)
	group.Wait()
	ollama := &answers[len(answers)-1]
	if server.ollama && b.Preset != "" && b.Preset != preset.Ollama {
		ollama.models, ollama.err = listOllama(ctx, b) // it goes under another's preset
	}
	if i := slices.IndexFunc(answers, func(a answer) bool { return a.models != nil }); i >= 0 {
		known, _ := preset.Named(listers[i].preset)
		server, err = Server{Backend: b.As(known.Name, known.Wire), Models: answers[i].models}, answers[i].err
		server.ollama = known.Name == preset.Ollama
		if len(server.Models) > 0 {
			server.Backend.Concurrency = cmp.Or(b.Concurrency, max(0, server.Models[0].slots))
		}
	} else {
		server.unplaced = server.doubt(err, ollama.err)
	}
	if err != nil {
		server.Problem = backend.Redact(b, describe(err))
	}
	server.Models = slices.DeleteFunc(server.Models, func(l Listing) bool {
		return l.ID == "" || strings.ContainsFunc(l.ID, unicode.IsControl) || l.Tools == "" && notChat().MatchString(l.ID)
	})
	for i := range server.Models {
		server.Models[i] = server.adopt(server.Models[i])
	}
	return server
}

var size = lazy.Regexp(`(?i)(?:^|[-_: x])(\d+(?:\.\d+)?)([mbt])(?:$|[-_:. ])`)

// parameterCount reads a model's size from words such as 7.6B or qwen3:30b-a3b, and is 0 if they have none.
func parameterCount(words string) float64 {
	match := size().FindStringSubmatch(words)
	if match == nil {
		return 0
	}
	count, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
	return count * map[string]float64{"m": 1e6, "b": 1e9, "t": 1e12}[strings.ToLower(match[2])]
}

// toolMode is how to offer tools to a model whose server says whether it takes them.
func toolMode(native bool) string {
	if native {
		return config.ToolsNative
	}
	return config.ToolsPrompt
}

func inputs(image, audio, pdf bool) []string {
	kinds := []string{"text"}
	for i, takes := range []bool{image, audio, pdf} {
		if takes {
			kinds = append(kinds, []string{"image", "audio", "pdf"}[i])
		}
	}
	return kinds
}
