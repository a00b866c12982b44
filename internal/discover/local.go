package discover

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/preset"
)

// Local makes a config for a user who has none. Its backend is the upstream, else OLLAMA_HOST, else whichever model
// servers are on their usual ports. A model, if one is given, gets every name that is not another model's.
func Local(ctx context.Context, upstream, model string) (*config.Config, Result) {
	switch host := strings.Trim(os.Getenv("OLLAMA_HOST"), `"' `); {
	case upstream != "":
		if !strings.Contains(upstream, "://") {
			upstream = "http://" + upstream
		}
		return fromAddress(ctx, "upstream", "--upstream", upstream, model)
	case host != "":
		return fromAddress(ctx, preset.Ollama, "OLLAMA_HOST", ollamaURL(host), model)
	default:
		return fromGuesses(ctx, usualAddresses(), model)
	}
}

// fromAddress makes the config of the one server that the user named, whether or not it is up.
func fromAddress(ctx context.Context, name, source, address, model string) (*config.Config, Result) {
	backend, err := config.NewBackend(name, address)
	if err != nil {
		return config.Default(), Result{Err: fmt.Errorf("%s: %w", source, err)}
	}
	return assemble(config.Default(), []Server{inspect(ctx, backend)}, model)
}

// fromGuesses makes the config of those addresses that have a model server. Anything may be on such a port, tsugi too.
func fromGuesses(ctx context.Context, addresses []string, model string) (*config.Config, Result) {
	guesses := config.Default()
	for i, address := range addresses {
		if backend, err := config.NewBackend(address, address); err == nil {
			backend.Order, guesses.Backends[address] = i, backend
		}
	}
	var servers []Server
	for _, server := range inspectAll(ctx, guesses) {
		if server.Backend.Preset == "" && len(server.Models) == 0 || server.Find("tsugi").ID == "tsugi" {
			continue
		}
		name := cmp.Or(server.Backend.Preset, "local")
		if slices.ContainsFunc(servers, func(s Server) bool { return s.Backend.Name == name }) {
			name = fmt.Sprintf("%s-%d", name, len(servers)+1)
		}
		server.Backend.Name = name
		for i := range server.Models {
			server.Models[i].Backend = name
		}
		servers = append(servers, server)
	}
	cfg, found := assemble(config.Default(), servers, model)
	found.tried = addresses
	return cfg, found
}

func usualAddresses() (addresses []string) {
	for _, known := range preset.All {
		if known.Local {
			addresses = append(addresses, strings.TrimSuffix(known.URL, "/v1"))
		}
	}
	return append(addresses, "http://127.0.0.1:9931") // llama.cpp's newer builds
}

// ollamaURL reads OLLAMA_HOST as Ollama does: scheme, host, port and path may each be missing, and the same variable
// tells the server where to listen, so it may name every interface.
func ollamaURL(value string) string {
	if value == "ollama.com" {
		return "https://ollama.com"
	}
	scheme, rest, hasScheme := strings.Cut(value, "://")
	usualPort := map[string]string{"http": "80", "https": "443"}[scheme]
	if !hasScheme {
		scheme, rest, usualPort = "http", value, "11434"
	}
	rest, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(rest)
	if err != nil {
		host = strings.Trim(rest, "[]")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return strings.TrimSuffix(scheme+"://"+net.JoinHostPort(host, cmp.Or(port, usualPort))+"/"+path, "/")
}
