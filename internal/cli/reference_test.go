package cli

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tsugi/internal/preset"
	"tsugi/internal/shell"
	"tsugi/internal/wire/wires"
)

// These tests keep docs/reference.md complete. Package config checks its keys.

// referenceSection returns what stands under a second-level heading, or the whole page for "".
func referenceSection(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if heading == "" {
		return string(page)
	}
	_, rest, found := strings.Cut(string(page), "\n## "+heading+"\n")
	if !found {
		t.Fatalf("the reference has no section %q", heading)
	}
	section, _, _ := strings.Cut(rest, "\n## ")
	return section
}

// productSource returns the Go files below internal/ whose paths start as a pattern says, but for tests and scripted servers.
func productSource(t *testing.T, paths string) string {
	t.Helper()
	wanted := regexp.MustCompile(`^(?:` + paths + `).*\.go$`)
	unwanted := regexp.MustCompile(`_test\.go$|^(?:script|bench/load|store/pgtest)/`)
	var source strings.Builder
	internal := os.DirFS("..")
	err := fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !wanted.MatchString(path) || unwanted.MatchString(path) {
			return err
		}
		text, err := fs.ReadFile(internal, path)
		source.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return source.String()
}

// captures returns what a pattern's group matches in a text, sorted and once each.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestTheReferenceListsEachCommandWithItsFlags(t *testing.T) {
	t.Parallel()
	listed := map[string][]string{}
	for _, row := range captures("(?m)^\\|(`tsugi .*)", referenceSection(t, "Commands")) {
		cells := strings.Split(row, "|")
		for _, command := range captures("`(tsugi(?: [a-z]+)+)", cells[0]) {
			listed[command] = captures("`--([a-z-]+)`", cells[1])
		}
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		for _, child := range cmd.Commands() {
			visit(child)
		}
		if !cmd.Runnable() {
			return
		}
		var flags []string
		cmd.InheritedFlags() // merges them into Flags
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
		if got, ok := listed[cmd.CommandPath()]; !ok || !slices.Equal(got, flags) {
			t.Errorf("%s has the flags %v; the reference has the command: %t, with %v", cmd.CommandPath(), flags, ok, got)
		}
		delete(listed, cmd.CommandPath())
	}
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	visit(root)
	for command := range listed {
		t.Errorf("the reference lists %s, which is no command", command)
	}
}

func TestTheReferenceListsEachRoute(t *testing.T) {
	t.Parallel()
	source := productSource(t, "server/")
	patterns := captures(`"((?:GET|POST|PUT|PATCH|DELETE) /[^" ]*)"`, source)
	for _, spec := range wires.All {
		if client := spec.Client; client != nil {
			patterns = append(patterns, "POST "+client.Route)
			if client.CountRoute != "" {
				patterns = append(patterns, "POST "+client.CountRoute)
			}
		}
	}
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	section := referenceSection(t, "HTTP API")
	for _, route := range captures("`([A-Z]+ /[^`]*)`", section) {
		method, path, _ := strings.Cut(route, " ")
		_, pattern := mux.Handler(httptest.NewRequestWithContext(t.Context(), method, path, nil))
		if pattern == "" {
			t.Errorf("the reference lists %s, which is no route", route)
		}
		patterns = slices.DeleteFunc(patterns, func(p string) bool { return p == pattern })
	}
	// A run's id may hold slashes, so one pattern serves all the actions that follow it.
	for _, action := range captures(`CutSuffix\(r.PathValue\("id"\), "(/\w+)"`, source) {
		if !strings.Contains(section, "{id}"+action+"`") {
			patterns = append(patterns, "{id}"+action)
		}
	}
	if len(patterns) > 0 {
		t.Errorf("the reference lacks the routes %q", patterns)
	}
}

func TestTheReferenceListsEachNameThatTheCodeUses(t *testing.T) {
	t.Parallel()
	all := productSource(t, "")
	inSource := func(paths, pattern string) []string { return captures(pattern, productSource(t, paths)) }
	for _, kind := range []struct {
		what, section string
		names         []string
		form          string // of such a name on the page, if it can be told from other words
	}{
		{"header", "Headers", captures(`(X-Tsugi-[\w-]+)`, all), `(X-Tsugi-[\w-]+)`},
		{"header", "Headers", inSource("run/|server/|telemetry/spans", `(?:\bheader|r\.Header\.Get)\("([\w-]+)"\)`), ""},
		{"header", "Headers", inSource("wire/", `BetaHeader: +"([\w-]+)"`), ""},
		{"variable", "Environment", captures(`\b(TSUGI_[A-Z_]+)`, all), `\b(TSUGI_[A-Z_]+)`},
		{"variable", "", captures(`(?:Getenv\(|LookupEnv\(|KeyEnv: +)"([A-Z_]*[A-Z])"`, all), ""},
		{"metric", "Metrics", inSource("telemetry/", `"(tsugi_\w+)"`), `\b(tsugi_\w+_\w+)`},
		{"span attribute", "Traces", inSource("telemetry/spans", `"((?:tsugi|gen_ai|http|server|error)\.[\w.]+)"`), ""},
		{"log field", "Log", inSource("telemetry/log|server/refusals", `(?:slog\.\w+\(|\{|json:)"(\w+)[",]`), ""},
		{"fault", "Recovery", inSource("llm/", `FaultKind = "(\w+)"`), ""},
		{"benchmark outcome", "Commands", inSource("bench/", `Outcome = "(\w+)"`), ""},
		{"result file", "Commands", inSource("bench/live/|bench/tasks/results", `File += "([\w.]+)"`), ""},
		{"preset", "Providers", preset.Names(), ""},
		{"shipped rule", "Effects", shell.Builtin, ""},
	} {
		if len(kind.names) == 0 {
			t.Errorf("found no %s in the code", kind.what)
		}
		section := referenceSection(t, kind.section)
		for _, name := range kind.names {
			if !strings.Contains(section, "`"+name+"`") {
				t.Errorf("the reference lacks the %s %s (section %q)", kind.what, name, kind.section)
			}
		}
		if kind.form == "" {
			continue
		}
		for _, name := range captures(kind.form, referenceSection(t, "")) {
			if !slices.Contains(kind.names, name) {
				t.Errorf("the reference has the %s %s, and the code does not", kind.what, name)
			}
		}
	}
}
