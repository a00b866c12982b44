// Package pgtest starts a PostgreSQL server of its own for tests, from the installed binaries.
package pgtest

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
)

// ErrNotInstalled is returned when there are no binaries.
var ErrNotInstalled = errors.New("PostgreSQL is not installed")

// A Server listens on a loopback port.
type Server struct {
	bin, dir  string
	port      int
	databases atomic.Int32
}

// Start creates a server in a temporary folder and starts it.
func Start() (*Server, error) {
	s := new(Server)
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); found != nil {
		s.bin = found[len(found)-1]
	} else if path, err := exec.LookPath("pg_ctl"); err == nil {
		s.bin = filepath.Dir(path)
	} else {
		return nil, ErrNotInstalled
	}
	var err error
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		err = exec.Command("chown", "nobody", s.dir).Run()
	}
	if err == nil {
		err = s.run("initdb", "--no-sync", "--auth=trust", "--username=tsugi", "--encoding=UTF8", "--locale=C")
	}
	if err == nil {
		err = s.Up()
	}
	if err != nil {
		os.RemoveAll(s.dir)
		return nil, err
	}
	return s, nil
}

// freePort avoids the ports that the system hands out, since another test could get this one while the server is down.
func freePort() (port int, err error) {
	for range 20 {
		var listener net.Listener
		port = 20_000 + rand.IntN(10_000)
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

// Check ends a test whose server did not start. It is skipped only outside CI, on a machine without PostgreSQL.
func Check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) run(program string, args ...string) error {
	line := append([]string{filepath.Join(s.bin, program), "-D", filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL will not run as root
		line = append([]string{"runuser", "-u", "nobody", "--"}, line...)
	}
	command := exec.Command(line[0], line[1:]...)
	command.Dir = s.dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Up starts the server again after Crash.
func (s *Server) Up() error {
	return s.run("pg_ctl", "start", "--wait", "--log", filepath.Join(s.dir, "log"), "-o", fmt.Sprintf(
		"-c port=%d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=32MB", s.port))
}

// Crash stops the server at once, so that its next start recovers from the log.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "--wait", "--mode=immediate") }

// Close stops the server and removes its files.
func (s *Server) Close() {
	_ = s.Crash() // it may be down already
	os.RemoveAll(s.dir)
}

// Database returns the URL of a store that nothing else uses. It is a schema, which is much quicker to make.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	url := fmt.Sprintf("postgres://tsugi@127.0.0.1:%d/postgres?sslmode=disable", s.port)
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	db, err := sql.Open("pgx", url)
	Check(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE SCHEMA " + name)
	Check(t, err)
	return url + "&search_path=" + name
}
