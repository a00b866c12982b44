package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. Nothing is expected to take this long.
const patience = time.Minute

const moduleRoot = "../.."

// With go test's own -race the SDKs and the browser's driver would be compiled again, which takes minutes.
var raceBinary = flag.Bool("binary.race", false, "build tsugi with the race detector")

var givenBinary = flag.String("binary", "", "the absolute path of a tsugi to test, in place of a new build")

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "tsugi-e2e"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	// The test cache knows only what this process reads, so read the folders that the binary is built from.
	for _, dir := range []string{"cmd", "internal"} {
		visit := func(_ string, _ fs.DirEntry, err error) error { return err }
		if err := filepath.WalkDir(filepath.Join(moduleRoot, dir), visit); err != nil {
			return "", err
		}
	}
	path := filepath.Join(buildDir, "tsugi")
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", *raceBinary), "-o", path, "./cmd/tsugi")
	cmd.Dir = moduleRoot
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// binary returns the path of tsugi, built once.
func binary(t testing.TB) string {
	t.Helper()
	if *givenBinary != "" {
		return *givenBinary
	}
	path, err := build()
	must(t, err)
	return path
}

// command returns a run of tsugi that knows nothing of the environment but a home folder and PATH.
func command(ctx context.Context, t testing.TB, home string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, binary(t), args...)
	cmd.Dir = home
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// newHome returns a home folder that holds the config as tsugi.yaml, and the config's path.
func newHome(t testing.TB, config string) (home, path string) {
	t.Helper()
	home = t.TempDir()
	path = filepath.Join(home, "tsugi.yaml")
	must(t, os.WriteFile(path, []byte("listen: 127.0.0.1:0\n"+config), 0o600))
	return home, path
}

// A server is a running `tsugi serve`.
type server struct {
	url  string
	home string // holds the config and the store
	env  []string
	args []string
	cmd  *exec.Cmd

	mu      sync.Mutex
	stderr  []string
	changed chan struct{} // closed and replaced at each line
	ended   chan struct{} // closed at the end of stderr
}

// serve starts tsugi on a free port with a config and a fresh home. It stops with the test.
func serve(t testing.TB, config string) *server {
	t.Helper()
	home, path := newHome(t, config)
	return serveIn(t, home, "--config", path)
}

var address = regexp.MustCompile(`http://[\d.]+:\d+`)

// crash matches whole words, since a random id can hold any letters.
var crash = regexp.MustCompile(`(?s)\b(DATA RACE|panic)\b.{0,1000}`)

func serveIn(t testing.TB, home string, args ...string) *server {
	t.Helper()
	return serveWith(t, home, nil, args...)
}

// serveWith is serveIn with more variables.
func serveWith(t testing.TB, home string, env []string, args ...string) *server {
	t.Helper()
	s := &server{home: home, env: env, args: args, changed: make(chan struct{}), ended: make(chan struct{})}
	s.cmd = command(context.Background(), t, home, append([]string{"serve"}, args...)...)
	s.cmd.Env = append(s.cmd.Env, env...)
	stderr, err := s.cmd.StderrPipe()
	must(t, err)
	must(t, s.cmd.Start())
	go s.collect(stderr)
	t.Cleanup(func() {
		s.kill()
		if out := s.output(); crash.MatchString(out) {
			t.Error("tsugi raced or panicked:", crash.FindString(out))
		}
		if t.Failed() {
			t.Logf("tsugi's stderr ends:\n%s", tail(s.output(), 3000))
		}
	})
	s.url = address.FindString(s.await(t, "listening on http://"))
	return s
}

func (s *server) collect(stderr io.Reader) {
	defer close(s.ended)
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		s.mu.Lock()
		s.stderr = append(s.stderr, lines.Text())
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// await returns the first line of stderr that holds all the parts, once there is one.
func (s *server) await(t testing.TB, parts ...string) string {
	t.Helper()
	return s.awaitAfter(t, 0, parts...)
}

// awaitAfter is await for the lines after some that have been seen.
func (s *server) awaitAfter(t testing.TB, seen int, parts ...string) string {
	t.Helper()
	deadline := time.After(patience)
	for ended := false; ; {
		s.mu.Lock()
		lines, changed := s.stderr[seen:], s.changed
		s.mu.Unlock()
		for _, line := range lines {
			if missing(line, parts) == nil {
				return line
			}
		}
		if seen += len(lines); ended {
			t.Fatalf("tsugi ended without printing %q", parts)
		}
		select {
		case <-changed:
		case <-s.ended:
			ended = true
		case <-deadline:
			t.Fatalf("tsugi never printed %q", parts)
		}
	}
}

// output returns all of stderr so far.
func (s *server) output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.stderr, "\n")
}

// stop ends the server as Ctrl-C does, and expects it to leave in good order.
func (s *server) stop(t testing.TB) {
	t.Helper()
	must(t, s.cmd.Process.Signal(os.Interrupt))
	receive(t, s.ended)
	must(t, s.cmd.Wait())
}

// kill ends the server as kill -9 does. It may have ended already.
func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	<-s.ended
	_ = s.cmd.Wait()
}

// again starts another server with the same config and store, on a port of its own.
func (s *server) again(t testing.TB) *server {
	t.Helper()
	return serveWith(t, s.home, s.env, s.args...)
}

// A logLine is what tsugi logs for a request.
type logLine struct {
	Request, Run, Model, Path, Version string

	Input      int     `json:"input_tokens"`
	CacheRead  *int    `json:"cache_read_tokens"`
	Output     int     `json:"output_tokens"`
	Cost       float64 `json:"cost_usd"`
	Switches   int     `json:"switches"`
	Recoveries int     `json:"recoveries"`

	text string
}

// logged waits for the log line of a reply.
func (s *server) logged(t testing.TB, r reply) logLine {
	t.Helper()
	id := r.header.Get("X-Tsugi-Request")
	if id == "" {
		t.Fatalf("no X-Tsugi-Request in %s", r)
	}
	line := logLine{text: s.await(t, `"request":`+quote(id), `"version"`)}
	must(t, json.Unmarshal([]byte(line.text), &line))
	return line
}

// fetch makes a plain request: a POST if there is a body, else a GET. The header is names and values in turn.
func (s *server) fetch(t testing.TB, path, body string, header ...string) reply {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, s.url+path, nil)
	must(t, err)
	x := &exchange{body: body, header: header}
	resp, err := x.Do(req)
	must(t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	must(t, err)
	return x.finish(reply{})
}
