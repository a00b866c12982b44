package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/term"
)

// Installed returns an error that says how to install the agent, unless it is on the PATH.
func (a Agent) Installed() error {
	_, err := exec.LookPath(a.Command)
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s is not installed: there is no %q on your PATH. Install it with: npm install -g %s",
			a.Title, a.Command, a.npmPackage)
	}
	return err
}

// Run gives the agent this process's terminal until it ends, and returns its exit code as a shell would.
func (a Agent) Run(target Target, userArgs []string) (code int, err error) {
	folder, err := os.MkdirTemp("", "tsugi-"+a.Command+"-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	conceal()
	setup, err := a.prepare(target, folder, userArgs)
	if err != nil {
		return 0, err
	}
	for _, saved := range setup.saves {
		defer saved.guard(os.Stderr)()
	}
	agent := exec.Command(a.Command, setup.args...)
	agent.Stdin, agent.Stdout, agent.Stderr = os.Stdin, os.Stdout, os.Stderr
	agent.Env = target.environment(setup.env)
	return supervise(agent)
}

// noProxyEnv returns the variables that keep the user's HTTP proxy from being asked for tsugi, which it cannot reach.
func noProxyEnv(address string) []string {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	hosts := cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))
	if hosts != "*" {
		hosts = strings.TrimPrefix(hosts+","+parsed.Hostname(), ",")
	}
	return []string{"no_proxy=" + hosts, "NO_PROXY=" + hosts}
}

// supervise outlives the agent, which may need its server to the last, and leaves it to decide what a signal means.
func supervise(agent *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := agent.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- agent.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends its keys' signals to the agent too, and agents quit on a second Ctrl-C.
			typed := received == os.Interrupt || received == syscall.SIGQUIT
			if !typed || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = agent.Process.Signal(received) // it fails only if the agent has just ended
			}
		case err := <-ended:
			if agent.ProcessState == nil {
				return 0, err
			}
			if status, ok := agent.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return agent.ProcessState.ExitCode(), nil
		}
	}
}

// OpenLog opens the log of the servers that are started for agents. It keeps one earlier log, so that the folder does
// not grow without end.
func OpenLog(folder string) (*os.File, error) {
	const largest = 16 << 20
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(folder, "agent.log")
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		_ = os.Rename(path, path+".1") // at worst the log goes on growing
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
