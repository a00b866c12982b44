package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// runIn runs a program in a folder, and returns what it printed.
func runIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// servesARepairedCall runs an installed tsugi as a new user would: with no config, in an empty home.
func servesARepairedCall(t *testing.T, program string) logLine {
	t.Helper()
	b := scripted(t, "chat", script.Say(`<tool_call>{"name":"echo","arguments":{"message":"ping"}}</tool_call>`))
	s := &server{changed: make(chan struct{}), ended: make(chan struct{})}
	s.cmd = exec.Command(program, "serve", "--upstream", b.server.URL, "--port", "0")
	s.cmd.Dir = t.TempDir()
	s.cmd.Env = []string{"HOME=" + s.cmd.Dir}
	stderr, err := s.cmd.StderrPipe()
	must(t, err)
	must(t, s.cmd.Start())
	go s.collect(stderr)
	defer s.kill()
	s.url = address.FindString(s.await(t, "listening on"))

	line := s.logged(t, talk("anthropic", "Echo ping.").next(t, s).is(t, "", ping))
	equal(t, "the path", line.Path, "repaired")
	holds(t, "the dashboard", s.fetch(t, "/", "").ok(t).raw, "<html")
	s.stop(t)
	return line
}

func TestInstallFromAnArchive(t *testing.T) {
	archive := os.Getenv("TSUGI_TEST_ARCHIVE")
	if archive == "" {
		t.Skip("set TSUGI_TEST_ARCHIVE to the absolute path of a release's .tar.gz for this machine")
	}
	t.Parallel()
	dir := t.TempDir()
	runIn(t, dir, "tar", "xzf", archive)
	for _, name := range []string{"LICENSE", "docs/operating.md", "deploy/tsugi.service"} {
		_, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
	}
	program := filepath.Join(dir, "tsugi")
	if file, err := elf.Open(program); err == nil {
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("the binary is not static")
		}
	}
	version := servesARepairedCall(t, program).Version
	holds(t, "the archive's name", filepath.Base(archive), "tsugi_"+version+"_")
	equal(t, "--version", runIn(t, dir, program, "--version"), "tsugi "+version)
}

// A clone has only what is committed, so this finds a file that the build needs and git lacks.
func TestInstallFromAClone(t *testing.T) {
	root, err := filepath.Abs(moduleRoot)
	must(t, err)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	heavy(t)
	source, bin := t.TempDir(), t.TempDir()
	runIn(t, source, "git", "clone", "--quiet", "--depth=1", "file://"+root, ".")
	runIn(t, source, "env", "GOBIN="+bin, "go", "install", "./cmd/tsugi")
	must(t, os.RemoveAll(source))
	servesARepairedCall(t, filepath.Join(bin, "tsugi"))
}
