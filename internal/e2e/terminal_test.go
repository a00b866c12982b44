//go:build unix

package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const (
	enter = "\r"
	down  = "\x1b[B"
)

// A terminal runs a command as a user does, and shows what that user would see.
type terminal struct {
	t     *testing.T
	keys  *os.File
	ended chan error

	mu       sync.Mutex
	emulator *vt.Emulator
}

func openTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	const columns, rows = 140, 50
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "LANG=C.UTF-8")
	cmd.Env = append([]string{"CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1"}, cmd.Env...) // unless a test wants that request
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: rows})
	must(t, err)
	term := &terminal{t: t, keys: keys, ended: make(chan error, 1), emulator: vt.NewEmulator(columns, rows)}
	go func() { _, _ = io.Copy(term, keys) }()          // until the command ends
	go func() { _, _ = io.Copy(keys, term.emulator) }() // its answers to the command's questions
	go func() { term.ended <- cmd.Wait(); close(term.ended) }()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its own group, which has ended unless the test failed
		<-term.ended
		keys.Close()
		term.emulator.InputPipe().(io.Closer).Close()
	})
	return term
}

func (term *terminal) Write(output []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	_, err := term.emulator.Write(bytes.ReplaceAll(output, []byte("✳"), []byte("*"))) // it takes a byte of that for a title's end
	return len(output), err
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

// until waits for something that the screen may explain the lack of.
func (term *terminal) until(what string, done func() bool) {
	term.t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			term.t.Fatalf("waited in vain for %s, with this on the screen:\n%s", what, term.screen())
		}
	}
}

// await returns the screen, once one of its lines holds all the parts.
func (term *terminal) await(parts ...string) (screen string) {
	term.t.Helper()
	term.until(quote(parts), func() bool {
		screen = term.screen()
		return hasLine(screen, parts)
	})
	return screen
}

func hasLine(screen string, parts []string) bool {
	for line := range strings.Lines(screen) {
		if missing(line, parts) == nil {
			return true
		}
	}
	return false
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	_, err := term.keys.WriteString(keys)
	must(term.t, err)
}

// submit pastes a line, since an agent takes an Enter that follows fast typing for a line break in pasted text.
func (term *terminal) submit(line string) {
	term.t.Helper()
	term.press("\x1b[200~" + line + "\x1b[201~")
	term.await(line)
	term.press(enter)
}
