package effect

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strconv"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
	"tsugi/internal/shell"
)

// lastRequests is how many earlier requests a late retry is known among.
const lastRequests = 32

// A WorkLog knows which effects other work has followed. Work is a call that was asked for after the reply that released an
// effect, and that succeeded. A history cannot tell that alone: the effect may be lost, compacted away or a subagent's.
type WorkLog struct {
	Progress

	// Until work follows the latest release:
	Histories []string `json:"histories,omitempty"` // the marks of those that have been seen since
	Calls     []byte   `json:"calls,omitempty"`     // the marks of the calls that each had at first, 4 bytes each

	Seen []seenRequest `json:"seen,omitempty"` // the latest that came before some work
}

// Progress is how far a run has come.
type Progress struct {
	Replies  int `json:"replies,omitzero"`  // how many have released effects
	Followed int `json:"followed,omitzero"` // work has followed each of those with a lower number
}

type seenRequest struct {
	Mark string `json:"mark"`
	Progress
}

// asOf returns the progress when the request with those marks was first sent, since a late retry knows nothing of what
// came after.
func (w *WorkLog) asOf(marks []string) Progress {
	if i := slices.IndexFunc(w.Seen, func(seen seenRequest) bool { return seen.Mark == marks[len(marks)-1] }); i >= 0 {
		return w.Seen[i].Progress
	}
	return w.Progress
}

// addRelease starts to watch for work after a reply.
func (w *WorkLog) addRelease(req Request, marks []string, calls []llm.Call) {
	history := callsOf(req.Body)
	for _, call := range calls {
		history = append(history, &llm.Block{ID: call.ID, Name: call.Name})
	}
	mark := historyMark(req)
	if w.asOf(marks) != w.Progress { // a late retry, whose history has since gone on
		mark = ""
	}
	w.addSeen(marks...)
	w.Replies, w.Histories, w.Calls = w.Replies+1, nil, nil
	w.addHistory(mark, history)
}

// addHistory takes some calls for all that a history had before the latest release.
func (w *WorkLog) addHistory(mark string, calls []*llm.Block) {
	w.Histories, w.Calls = append(slices.Clip(w.Histories), mark), slices.Clip(w.Calls)
	for _, mark := range callMarks(calls) {
		w.Calls = binary.BigEndian.AppendUint32(w.Calls, mark)
	}
}

func (w *WorkLog) addSeen(marks ...string) {
	for _, mark := range marks[max(0, len(marks)-lastRequests):] {
		if !slices.ContainsFunc(w.Seen, func(seen seenRequest) bool { return seen.Mark == mark }) {
			w.Seen = append(slices.Clip(w.Seen), seenRequest{mark, w.Progress})
		}
	}
	w.Seen = w.Seen[max(0, len(w.Seen)-lastRequests):]
}

// addWork looks in a request's history for work after the latest release.
func (l *Ledger) addWork(req Request) {
	w := &l.Work
	if w.Followed > w.Replies || w.Replies == 0 && len(l.Effects) == 0 {
		return
	}
	marks := requestMarks(req)
	if w.asOf(marks).Replies < w.Replies {
		return
	}
	calls := callsOf(req.Body)
	if mark := historyMark(req); !slices.Contains(w.Histories, mark) {
		w.addHistory(mark, calls[:l.notAfter(req, calls)])
	}
	known := map[uint32]bool{}
	for mark := range slices.Chunk(w.Calls, 4) {
		known[binary.BigEndian.Uint32(mark)] = true
	}
	later := map[*llm.Block]bool{}
	for i, mark := range callMarks(calls) {
		later[calls[i]] = !known[mark]
	}
	for call, result := range results(req.Body) {
		// An effect is work too, which AddResults sees to.
		if later[call] && worked(call, result) && req.findFor(call) == nil {
			w.Followed, w.Histories, w.Calls = w.Replies+1, nil, nil
			return
		}
	}
	if req.Run.Role != run.Side {
		w.addSeen(marks[len(marks)-1])
	}
}

// workOf marks what a call is about to change. It has not succeeded yet, so only plain cases count: commands and edits.
func (r Request) workOf(call llm.Call) []string {
	if script := shell.Read(call.Name, call.Arguments); script != nil {
		return workMarks(script.In(shell.Folder(r.Body)).Work())
	}
	if shell.Edits(call.Name) {
		arguments, _ := rawjson.Parse(call.Arguments) // a call that does not parse is never released
		return workMarks([]string{digest(call.Name, arguments.Map())})
	}
	return nil
}

func workMarks(ids []string) (marks []string) {
	for _, id := range ids {
		marks = append(marks, shortDigest(id))
	}
	return marks
}

func worked(call, result *llm.Block) bool {
	return shell.Worked(call.Name, call.Arguments, llm.PlainText(result.Content), result.IsError)
}

// notAfter returns how many calls of a history that is new to the log may be from before the latest release. That is all
// of them, unless the log did not see that release, as in a fork or a store of format 1, and the history has every effect.
func (l *Ledger) notAfter(req Request, calls []*llm.Block) (n int) {
	if len(l.Work.Histories) > 0 {
		return len(calls)
	}
	for _, e := range l.Effects {
		last := len(calls)
		for last > 0 && e.among(req, req.findFor(calls[last-1])) == nil {
			last--
		}
		if !e.Ended && (last == 0 || e.State == Unknown) {
			return len(calls)
		}
		n = max(n, last)
	}
	return n
}

// agentOf returns "" for the root run, whose id changes when an unnamed one forks.
func agentOf(req Request) string {
	if req.Run.Named && req.Run.ID != req.Run.Root {
		return req.Run.ID
	}
	return ""
}

// historyMark names an agent's history from one compaction to the next.
func historyMark(req Request) string {
	var opening string
	if i := slices.IndexFunc(req.Body.Messages, func(m llm.Message) bool { return m.Role == llm.User }); i >= 0 {
		opening = run.UserWords(req.Body.Messages[i])
	}
	return run.Digest(agentOf(req), opening)[:8]
}

func callsOf(req *llm.Request) (calls []*llm.Block) {
	for block := range req.Blocks {
		if block.Kind == llm.BlockCall {
			calls = append(calls, block)
		}
	}
	return calls
}

// callMarks names calls without their arguments, which clients tidy. An id may be used again, so its uses are counted.
func callMarks(calls []*llm.Block) (marks []uint32) {
	uses := map[string]int{}
	for _, call := range calls {
		uses[call.ID]++
		h := fnv.New32a()
		h.Write([]byte(call.ID + " " + call.Name + " " + strconv.Itoa(uses[call.ID])))
		marks = append(marks, h.Sum32())
	}
	return marks
}

// requestMarks names the requests that a history's replies answered, and last the request itself.
func requestMarks(req Request) (marks []string) {
	messages, chain := req.Body.Messages, run.Prefixes(agentOf(req), req.Body).Messages
	for i, hash := range chain {
		if i == len(chain)-1 || messages[i].Role != llm.Assistant && messages[i+1].Role == llm.Assistant {
			marks = append(marks, strconv.FormatUint(binary.BigEndian.Uint64(hash[:])>>16, 36))
		}
	}
	if marks == nil {
		return []string{""}
	}
	return marks
}
