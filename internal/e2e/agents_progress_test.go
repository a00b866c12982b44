package e2e

import (
	"fmt"
	"testing"

	"tsugi/internal/script"
)

// Agents stamp their results, and add words of their own to a history. Neither may hide a loop.
func TestAgentsLoopIsHandedOverAndThenStopped(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		failing := script.Use(task.shell, fmt.Sprintf(`{%q:"echo 1 failing; exit 1"}`, task.command))
		weak := answering(t, task.wires[0], steps(script.Reply{Calls: []script.Call{task.read(task.notes)}}, failing))
		strong := answering(t, task.wires[1], steps(failing, failing, failing, failing, failing, failing, task.appendLine(), failing))
		home, config := newHome(t, chain(weak, strong))
		holds(t, "the output", task.output(t, home, "--config", config), "tsugi: this turn was stopped", "echo 1 failing")
		equal(t, "the file", task.content(), draft+appended)
		equal(t, "the notes, and the stronger model's calls", []int{len(told(weak)), len(told(strong)), strong.asked()}, []int{1, 1, 4})
	})
}
