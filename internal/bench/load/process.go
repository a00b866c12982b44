//go:build linux

package load

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A process is measured together with all its descendants. The zero process has used nothing.
type process int

// Lines of /proc/PID/status.
const (
	resident = "VmRSS:"
	peak     = "VmHWM:"
)

func (p process) file(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

// read returns one of its files in /proc, which is empty once it has ended.
func (p process) read(name string) string {
	text, _ := os.ReadFile(p.file(name))
	return string(text)
}

func (p process) tree() []process {
	if p == 0 {
		return nil
	}
	tree := []process{p}
	threads, _ := filepath.Glob(p.file("task/*"))
	for _, thread := range threads {
		for field := range strings.FieldsSeq(p.read("task/" + filepath.Base(thread) + "/children")) {
			id, _ := strconv.Atoi(field)
			tree = append(tree, process(id).tree()...)
		}
	}
	return tree
}

// cpu returns user and system time together, to the nanosecond, where /proc/PID/stat counts in steps of 10 ms.
func (p process) cpu() (total time.Duration) {
	for _, p := range p.tree() {
		var spent unix.Timespec
		if unix.ClockGettime(^int32(p)<<3|2, &spent) == nil { // the id that clock_getcpuclockid(3) makes
			total += time.Duration(spent.Nano())
		}
	}
	return total
}

// settledCPU waits for work that was put off, such as a batched write, so that it is counted.
func (p process) settledCPU(ctx context.Context) time.Duration {
	const window, quiet, tries = 300 * time.Millisecond, 2 * time.Millisecond, 10
	spent := p.cpu()
	for try := 0; try < tries && p != 0 && ctx.Err() == nil; try++ {
		time.Sleep(window)
		before := spent
		if spent = p.cpu(); spent-before < quiet {
			break
		}
	}
	return spent
}

// memory returns a line of its status in MB.
func (p process) memory(line string) (total float64) {
	for _, p := range p.tree() {
		_, rest, _ := strings.Cut(p.read("status"), line)
		var kib int
		_, _ = fmt.Sscan(rest, &kib) // a process that has ended has none
		total += float64(kib) * 1024 / 1e6
	}
	return total
}

func (p process) resetPeak() error {
	for _, p := range p.tree() {
		if err := os.WriteFile(p.file("clear_refs"), []byte("5"), 0); err != nil {
			return err
		}
	}
	return nil
}
