package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/wire/wires"
)

// tiers is the layout of docs/architecture.md, lowest first. A package imports only from earlier rows.
var tiers = [][]string{
	{"lazy"},
	{"rawjson", "buffer", "quirk", "private", "secret", "httpjson", "region", "store/pgtest", "bench/jsonl"},
	{"llm", "schema", "sse", "preset", "seam", "redact"},
	{"wire", "cost", "shell"},
	wirePackages(),
	{"wire/wires", "catalog", "stats"},
	{"config", "run"},
	{"progress", "cloud"},
	{"repair", "route", "effect", "script"},
	{"bench/corpus", "backend", "store"},
	{"badreply", "discover"},
	{"relay", "telemetry"},
	{"status"},
	{"server", "dashboard", "doctor", "launch"},
	{"app"},
	{"bench", "bench/replay", "bench/load"},
	{"bench/live", "bench/tasks", "demo"},
	{"cli", "e2e"},
}

var pure = slices.Concat([]string{"lazy", "rawjson", "quirk", "private", "secret", "cost", "region", "catalog", "stats", "llm", "schema", "wire", "wire/wires", "repair", "route", "run", "progress", "effect", "shell", "seam", "redact"}, wirePackages())

func wirePackages() (names []string) {
	for _, name := range wires.Names() {
		names = append(names, "wire/"+name)
	}
	return names
}

func TestPackagesImportOnlyLowerTiers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "tsugi/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	tier := func(name string) int {
		return slices.IndexFunc(tiers, func(row []string) bool { return slices.Contains(row, name) })
	}
	for line := range strings.Lines(strings.ReplaceAll(string(listing), "tsugi/internal/", "./")) {
		fields := strings.Fields(line)
		name := strings.TrimPrefix(fields[0], "./")
		if tier(name) < 0 {
			t.Errorf("%s is in no tier", name)
		}
		for _, imported := range fields[1:] {
			inner, ours := strings.CutPrefix(imported, "./")
			// Codecs and the router name HTTP statuses, and use nothing else of that package.
			outside := slices.Contains([]string{"net", "os", "database/sql"}, imported) ||
				imported == "net/http" && !strings.HasPrefix(name, "wire") && name != "route"
			if ours && tier(inner) >= tier(name) || outside && (slices.Contains(pure, name) || name == "relay") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}
