package discover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"tsugi/internal/config"
	"tsugi/internal/httpjson"
)

// OllamaWindow caps the num_ctx that tsugi sets. Ollama reserves memory for the whole window, and a trained one of
// 256k would exhaust a laptop.
const OllamaWindow = 65536

func listOllama(ctx context.Context, b *config.Backend) ([]Listing, error) {
	var tags struct {
		Models []struct {
			Name       string `json:"name"`
			Model      string `json:"model"`
			Digest     string `json:"digest"`
			RemoteHost string `json:"remote_host"`
			Details    struct {
				Size         string `json:"parameter_size"`
				Quantisation string `json:"quantization_level"`
			} `json:"details"`
		} `json:"models"`
	}
	if err := fetch(ctx, b, origin(b)+"/api/tags", nil, &tags); err != nil || tags.Models == nil {
		return nil, err
	}
	models := make([]Listing, len(tags.Models))
	var group errgroup.Group
	group.SetLimit(8)
	for i, tag := range tags.Models {
		models[i] = Listing{
			Model:  config.Model{ID: cmp.Or(tag.Name, tag.Model), Hosted: tag.RemoteHost != ""},
			Digest: tag.Digest, Quantisation: tag.Details.Quantisation, parameters: parameterCount(tag.Details.Size),
		}
		group.Go(func() error { return showOllama(ctx, b, &models[i]) })
	}
	return models, group.Wait()
}

var (
	trainedWindow = regexp.MustCompile(`^[^.]+\.context_length$`) // after the architecture's name
	ownWindow     = regexp.MustCompile(`(?m)^num_ctx\s+(\d+)`)
)

// showOllama completes a listing, or clears it if the model cannot chat.
func showOllama(ctx context.Context, b *config.Backend, l *Listing) error {
	var show struct {
		Capabilities []string                   `json:"capabilities"`
		RemoteHost   string                     `json:"remote_host"`
		Parameters   string                     `json:"parameters"`
		Info         map[string]json.RawMessage `json:"model_info"`
	}
	body, _ := json.Marshal(map[string]string{"model": l.ID}) // strings always encode
	err := fetch(ctx, b, origin(b)+"/api/show", body, &show)
	if _, refused := errors.AsType[httpjson.StatusError](err); refused || noSuchRoute(err) {
		err = nil // one damaged model says nothing of the server
	}
	l.Hosted = l.Hosted || show.RemoteHost != ""
	if can := func(what string) bool { return slices.Contains(show.Capabilities, what) }; show.Capabilities != nil {
		if !can("completion") && !can("tools") || can("embedding") {
			*l = Listing{}
			return nil
		}
		l.Tools, l.Reasoning = toolMode(can("tools")), new(can("thinking"))
		l.Inputs = inputs(can("vision"), can("audio"), false)
	}
	if !b.Spec().Backend.SetsWindow && !b.Detect {
		return err // only its own wire can set the window
	}
	for key, value := range show.Info {
		if trainedWindow.MatchString(key) {
			l.Context, _ = strconv.Atoi(string(value))
		}
	}
	if !l.Hosted {
		l.Context = min(cmp.Or(l.Context, OllamaWindow), max(OllamaWindow, modelfileWindow(show.Parameters)))
	}
	return err
}

// modelfileWindow is the window that the model's owner asked for, or 0.
func modelfileWindow(parameters string) (window int) {
	if match := ownWindow.FindStringSubmatch(parameters); match != nil {
		window, _ = strconv.Atoi(match[1])
	}
	return window
}

func listLlamaCpp(ctx context.Context, b *config.Backend) ([]Listing, error) {
	var props struct {
		Settings *struct {
			Window int `json:"n_ctx"` // of one slot
		} `json:"default_generation_settings"`
		Slots    int `json:"total_slots"`
		Template struct {
			Tools *bool `json:"supports_tools"`
		} `json:"chat_template_caps"`
		Modalities *struct {
			Vision bool `json:"vision"`
			Audio  bool `json:"audio"`
		} `json:"modalities"`
	}
	if err := fetch(ctx, b, origin(b)+"/props", nil, &props); err != nil || props.Settings == nil {
		return nil, err
	}
	list, err := fetchCommon(ctx, b)
	var models []Listing
	for _, entry := range list.Data {
		l := entry.listing(false)
		if l.Context = props.Settings.Window; l.Context > 0 { // with none it is a router, and speaks for no model
			l.slots = props.Slots
			if props.Template.Tools != nil {
				l.Tools = toolMode(*props.Template.Tools)
			}
			if props.Modalities != nil {
				l.Inputs = inputs(props.Modalities.Vision, props.Modalities.Audio, false)
			}
		}
		models = append(models, l)
	}
	return models, err
}

func listLMStudio(ctx context.Context, b *config.Backend) ([]Listing, error) {
	var list struct {
		Models []struct {
			Key    string `json:"key"`
			Type   string `json:"type"`
			Size   string `json:"params_string"`
			Loaded []struct {
				Config struct {
					Window int `json:"context_length"`
				} `json:"config"`
			} `json:"loaded_instances"`
			Capabilities struct {
				Vision    bool      `json:"vision"`
				Tools     bool      `json:"trained_for_tool_use"`
				Reasoning *struct{} `json:"reasoning"`
			} `json:"capabilities"`
		} `json:"models"`
	}
	err := fetch(ctx, b, origin(b)+"/api/v1/models", nil, &list)
	var models []Listing
	for _, entry := range list.Models {
		if entry.Key == "" || entry.Type != "llm" && entry.Type != "vlm" {
			continue
		}
		can := entry.Capabilities
		l := Listing{parameters: parameterCount(entry.Size), unloaded: len(entry.Loaded) == 0, Model: config.Model{
			ID: entry.Key, Tools: toolMode(can.Tools), Inputs: inputs(can.Vision, false, false),
			Reasoning: new(can.Reasoning != nil),
		}}
		if !l.unloaded {
			l.Context = entry.Loaded[0].Config.Window
		}
		models = append(models, l)
	}
	return models, err
}
