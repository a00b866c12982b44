package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
)

// A codexCatalog is what Codex's picker lists. An entry also decides a model's tools and instructions.
type codexCatalog struct {
	Models []object `json:"models"`
}

// unknownToCodex is the entry that Codex makes up for a name which it does not know, less its instructions. It also has
// levels of effort: with none to offer, the picker would turn a model's reasoning off.
const unknownToCodex = `{"shell_type": "default", "supported_in_api": true, "support_verbosity": false,
	"truncation_policy": {"mode": "bytes", "limit": 10000}, "experimental_supported_tools": [], "context_window": 272000,
	"include_skills_usage_instructions": false, "include_plugin_usage_instructions": false, "include_apps_usage_instructions": false,
	"supported_reasoning_levels": [{"effort": "medium", "description": "Some thought"}, {"effort": "low", "description": "Little thought"},
		{"effort": "high", "description": "Much thought"}, {"effort": "xhigh", "description": "The most thought"}]}`

// writeCodexCatalog lists tsugi's models, each with the tools and instructions that Codex gives that name by itself.
// Codex's own stay, out of sight, for whatever asks for them by name. It returns the largest window among them all.
func (t Target) writeCodexCatalog(folder string) (path string, largest int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var known, catalog codexCatalog
	out, err := t.codex(ctx, t.URL, "debug", "models").Output()
	if err != nil || json.Unmarshal(out, &known) != nil {
		return "", 0, errors.New("`codex debug models` gives no catalog")
	}
	instructions, err := t.codexInstructions(ctx, folder)
	if err != nil {
		return "", 0, err
	}
	var unknown object
	_ = json.Unmarshal([]byte(unknownToCodex), &unknown) // a constant
	unknown.set("base_instructions", instructions)

	add := func(entry object, window int) {
		if window == 0 {
			_ = json.Unmarshal(entry["context_window"], &window) // it stays 0 if Codex has none either
		}
		if window > 0 {
			entry.set("context_window", window)
			entry.set("max_context_window", window)
		}
		delete(entry, "upgrade") // these advertise Codex's own models
		delete(entry, "availability_nux")
		catalog.Models, largest = append(catalog.Models, entry), max(largest, window)
	}
	for _, entry := range known.Models {
		if entry = maps.Clone(entry); t.Model != "" { // or else the routes may be waiting for these names
			entry.set("visibility", "hide")
		}
		add(entry, t.Window)
	}
	choices := t.Choices
	if t.Model != "" {
		_, choices = t.start(t.Model)
	}
	for i, c := range choices {
		entry := maps.Clone(known.entryFor(strings.TrimPrefix(c.Pick, config.PickPrefix), unknown))
		catalog.Models = slices.DeleteFunc(catalog.Models, func(other object) bool { return string(other["slug"]) == encode(c.Pick) })
		for name, value := range map[string]string{"slug": c.Pick, "display_name": c.Name, "description": c.Description, "visibility": "list"} {
			entry.set(name, value)
		}
		entry.set("priority", 1000+i) // after Codex's own, of which the first is its default
		add(entry, c.Window)
	}
	path = filepath.Join(folder, "models.json")
	return path, largest, os.WriteFile(path, []byte(encode(catalog)), 0o600)
}

// entryFor returns the entry whose slug is the longest start of a name, as Codex does.
func (c codexCatalog) entryFor(name string, otherwise object) object {
	best, longest := otherwise, 0
	for _, entry := range c.Models {
		var slug string
		if json.Unmarshal(entry["slug"], &slug) == nil && strings.HasPrefix(name, slug) && len(slug) > longest {
			best, longest = entry, len(slug)
		}
	}
	return best
}

// codexInstructions returns those that Codex gives a model which it does not know. An entry must state its own, and
// no command prints these. So a Codex with no settings is made to send one request, which goes no further than here.
func (t Target) codexInstructions(ctx context.Context, folder string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	t.Key = rand.Text() // so that no other user of the machine can give Codex instructions
	bodies, routes := make(chan []byte, 1), http.NewServeMux()
	routes.HandleFunc("POST /v1/responses", func(w http.ResponseWriter, r *http.Request) {
		defer w.WriteHeader(http.StatusBadRequest)
		if r.Header.Get("Authorization") != "Bearer "+t.Key {
			return
		}
		body, _ := io.ReadAll(r.Body) // one that is cut does not parse
		select {
		case bodies <- body:
		default:
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // it ends with Close

	cmd := t.codex(ctx, "http://"+listener.Addr().String(), "exec", "--ephemeral", "--skip-git-repo-check", "--model", anyModel, "Hello.")
	cmd.Dir, cmd.Env = folder, append(cmd.Env, "CODEX_HOME="+folder)
	err = cmd.Run() // it fails, having been refused
	select {
	case body := <-bodies:
		return instructionsOf(body)
	default:
		return "", fmt.Errorf("`codex exec` sent no request (%w)", cmp.Or(err, io.EOF))
	}
}

func instructionsOf(request []byte) (string, error) {
	var body struct {
		Instructions string `json:"instructions"`
		Input        []struct {
			Role    string `json:"role"`
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"input"`
	}
	_ = json.Unmarshal(request, &body) // what matters is whether they were found
	if body.Instructions != "" {
		return body.Instructions, nil
	}
	if len(body.Input) == 0 || body.Input[0].Role != "developer" || len(body.Input[0].Content) != 1 {
		return "", errors.New("this Codex sends its instructions in an unknown form")
	}
	return body.Input[0].Content[0].Text, nil
}

func (t Target) codex(ctx context.Context, url string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "codex", append(codexFlags(codexProvider(url)), args...)...)
	cmd.Env, cmd.WaitDelay = t.environment(t.variables()), time.Second
	return cmd
}
