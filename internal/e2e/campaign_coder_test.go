package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// A codingAgent is how one real agent names its run, declares its tools and words its results.
type codingAgent struct {
	name, wire       string
	shell, command   string   // its shell tool, and the argument for the command
	edit, todo       string   // calls, as a tool's name and its arguments; an edit formats a number
	header, side     []string // the first formats a run and a turn; the second marks a request for a summary
	success, failure string   // format a command's output
}

var codingAgents = []codingAgent{
	{
		name: "claude-code", wire: "anthropic", shell: "Bash", command: "command",
		edit:    `Write {"file_path":"a.txt","content":"%d"}`,
		todo:    `ToolSearch {"query":"select:TodoWrite"}`,
		header:  []string{"X-Claude-Code-Session-Id", "%[1]s", "X-Claude-Code-Prompt-Id", "%.0s%d"},
		side:    []string{"X-Claude-Code-Request-Class", "compaction"},
		success: "%s", failure: "Exit code 1\n%s",
	},
	{
		name: "codex", wire: "responses", shell: "exec_command", command: "cmd",
		edit:    `exec_command {"cmd":"echo %d > a.txt"}`,
		todo:    `exec_command {"cmd":"sleep 1"}`,
		header:  []string{"Thread-Id", "%[1]s", "X-Codex-Turn-Metadata", `{"turn_id":"%.0s%d","request_kind":"turn"}`},
		side:    []string{"X-Codex-Turn-Metadata", `{"request_kind":"compaction"}`},
		success: "Chunk ID: 000001\nWall time: 0.1 seconds\nProcess exited with code 0\nOriginal token count: 9\nOutput:\nProcess exited with code 1\n%s",
		failure: "Chunk ID: 000001\nWall time: 0.1 seconds\nProcess exited with code 1\nOriginal token count: 9\nOutput:\n%s",
	},
	{
		name: "opencode", wire: "chat", shell: "bash", command: "command",
		edit:    `write {"filePath":"a.txt","content":"%d"}`,
		todo:    `todowrite {"todos":[]}`,
		header:  []string{"X-Session-Id", "%[1]s"},
		success: "%s", failure: "%s",
	},
}

// tools returns the agent's own declarations of those that the campaign calls.
func (a codingAgent) tools(t testing.TB) (tools []tool) {
	type declared struct {
		Name        string
		Parameters  json.RawMessage
		InputSchema json.RawMessage `json:"input_schema"`
	}
	var request struct {
		Tools []struct {
			declared
			Function declared
		}
	}
	body, err := os.ReadFile("testdata/" + a.name + "-turn1.json")
	must(t, err)
	must(t, json.Unmarshal(body, &request))
	for _, d := range request.Tools {
		name := d.Name + d.Function.Name
		if name == a.shell || strings.HasPrefix(a.edit, name+" ") || strings.HasPrefix(a.todo, name+" ") {
			tools = append(tools, tool{name, "A tool.", slices.Concat(d.Parameters, d.InputSchema, d.Function.Parameters)})
		}
	}
	return tools
}

// costly has the commands that must not run twice, with each one's own words for a failure.
var costly = map[string]struct{ program, arguments, failure string }{
	"push":    {"git", "push origin main", "error: failed to push some refs to 'origin'"},
	"apply":   {"terraform", "apply -auto-approve", "╷\n│ Error: Error acquiring the state lock\n╵"},
	"publish": {"npm", "publish", "npm error code E503"},
	"release": {"./release.sh", "prod", "release failed"},
}

// A coder is one run of a coding agent, which edits, pushes and deploys. Its plan is a list of steps: "edit", or a key of costly.
type coder struct {
	*shopper
	agent codingAgent
	plan  []string
	ran   []string // the costly commands that succeeded
	known int      // how many steps the agent has seen done
	turn  int
}

func (c *campaign) code(number int) {
	s := &coder{shopper: c.newShopper(number), agent: codingAgents[number%len(codingAgents)]}
	for range 2 + s.random.IntN(3) { // the same command comes again after an edit, and is then an honest one
		s.plan = append(s.plan, "edit", "push")
		if extra := []string{"apply", "publish", "release", ""}[s.random.IntN(4)]; extra != "" {
			s.plan = append(s.plan, extra)
		}
	}
	s.talk = talk(s.agent.wire, "").with("X-Tsugi-Run", "")
	s.talk.history, s.talk.tools = nil, s.agent.tools(c.t)
	s.note("%s: %v", s.agent.name, s.plan)
	s.beginTurn()
	if !s.work() {
		s.faults = append(s.faults, "it never ended")
	}
	for step := range costly {
		count := func(steps []string) int { return strings.Count(strings.Join(steps, " "), step) }
		if extra := count(s.ran) - count(s.plan); extra != 0 {
			fault := map[bool]string{true: "DOUBLE ", false: "MISSED "}[extra > 0] + step
			s.count(fault)
			s.faults = append(s.faults, fault)
		}
	}
}

func (s *coder) job(done int) string {
	return fmt.Sprintf("Job %d: %s. Through step %d.", s.number, strings.Join(s.plan, " "), done)
}

func (s *coder) beginTurn() {
	s.turn++
	for pair := range slices.Chunk(s.agent.header, 2) {
		s.talk = s.talk.with(pair[0], fmt.Sprintf(pair[1], s.name, s.turn))
	}
	s.talk.say(s.job(s.known))
}

// work runs the agent's loop, and reports whether that ended with the model's answer.
func (s *coder) work() bool {
	justRan := false // a costly command, with no work since
	// Work is not seen if its call has the id of one from before a compaction, as the reference says.
	unseen, ids, compacted := false, map[string]bool{}, map[string]bool{}
	for range 150 {
		if s.suffers(8, "compaction") {
			s.compact(justRan)
			compacted = maps.Clone(ids)
		}
		if len(s.older) > 0 && s.suffers(12, "late retry") {
			s.runTools(s.ask(s.older[s.random.IntN(len(s.older))]))
		}
		s.older = append(s.older, s.talk.with())
		switch r := s.ask(s.talk); {
		case s.suffers(10, "lost the reply"):
		case len(r.calls) == 0 && strings.Contains(r.text, "</tool_call>"):
			s.count("unsure call left as text, and asked for again")
		case len(r.calls) > 0 && s.suffers(10, "ran the calls and lost the results"):
			s.runTools(r)
		case strings.Contains(r.text, "tsugi did not repeat"):
			s.count("refusal of a model that insisted")
			if next := s.plan[min(s.known, len(s.plan)-1)]; !justRan && !unseen && strings.Contains(r.text, costly[next].arguments) {
				s.faults = append(s.faults, "an honest "+next+" was refused")
			}
			s.talk.add(r.entries...)
			s.beginTurn()
			justRan, unseen = false, false
		case len(r.calls) == 0:
			return strings.Contains(r.text, "done.")
		default:
			s.talk.add(r.entries...)
			for i, result := range s.runTools(r) {
				s.talk.add(s.entry(r.calls[i].ID, result))
				ids[r.calls[i].ID] = true
				if through := throughPattern.FindStringSubmatch(result.text); through != nil {
					unseen = (justRan || unseen) && compacted[r.calls[i].ID]
					s.known, _ = strconv.Atoi(through[1]) // the pattern admits only digits
					justRan = result.costly
				}
			}
		}
	}
	return false
}

// compact asks for a summary, where the agent can with its tools still declared. It may forget the last costly command.
func (s *coder) compact(justRan bool) {
	if summary := s.summary().with(s.agent.side...); s.agent.side == nil {
		s.ask(summary)
	} else if summary.tools = s.talk.tools; len(s.ask(summary).calls) > 0 {
		s.count("call in a summary, which no agent runs")
	}
	done := s.known
	if justRan && s.suffers(2, "a summary forgot a command") {
		done--
	}
	s.talk.history, s.older = nil, nil // no agent sends a request from before its summary again
	s.talk.say(fmt.Sprintf("Summary %d. %s", len(s.diary), s.job(done)))
}

type output struct {
	text           string
	failed, costly bool
}

func (s *coder) entry(id string, o output) string {
	if !o.failed {
		return fmt.Sprintf(s.talk.result, quote(id), quote(fmt.Sprintf(s.agent.success, o.text)))
	}
	text := quote(fmt.Sprintf(s.agent.failure, o.text))
	if s.agent.wire == "anthropic" {
		text += `,"is_error":true`
	}
	return fmt.Sprintf(s.talk.result, quote(id), text)
}

func (s *coder) runTools(r reply) (results []output) {
	for _, call := range r.calls {
		results = append(results, s.serve(call))
		s.note("ran %s: %v", call.Arguments, results[len(results)-1])
	}
	return results
}

func (s *coder) serve(call script.Call) output {
	for step, command := range costly {
		if !strings.Contains(call.Arguments, strings.Fields(command.arguments)[0]) {
			continue
		}
		if s.random.IntN(8) == 0 {
			s.count("command: failed")
			return output{text: fmt.Sprintf("try %d\n%s", len(s.diary), command.failure), failed: true}
		}
		s.count("command: " + step)
		s.ran = append(s.ran, step)
		return output{text: fmt.Sprintf("Through step %d.", s.reached()), costly: true}
	}
	if strings.Contains(call.Arguments, "./status") {
		return output{text: fmt.Sprintf("Check %d. Through step %d.", len(s.diary), max(s.known, s.reached()))}
	}
	if strings.Contains(call.Arguments, "a.txt") {
		return output{text: "Through step " + number.FindString(call.Arguments) + "."}
	}
	return output{text: fmt.Sprint("Noted ", len(s.diary))}
}

// reached returns the number of the last costly step that has run.
func (s *coder) reached() int {
	left := len(s.ran)
	for i, step := range s.plan {
		if left == 0 {
			return i
		}
		if step != "edit" {
			left--
		}
	}
	return len(s.plan)
}
