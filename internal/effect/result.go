package effect

import (
	"iter"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/shell"
)

// A Result is what came of one effect's call. It shares no memory with its request.
type Result struct {
	Effect, Call string // their ids
	Status       shell.Status
	Worked       bool // the call as a whole is work that has succeeded
	Text         string
}

// ResultIDs returns the ids of the calls whose results a request's history holds.
func (r Request) ResultIDs() (ids []string) {
	for _, result := range results(r.Body) {
		ids = append(ids, result.ID)
	}
	return ids
}

// AwaitedResults returns the results in a request's history that the ledger is waiting for.
func (l *Ledger) AwaitedResults(req Request) (found []Result) {
	awaited := map[string][]*Effect{}
	for _, e := range l.Effects {
		for _, id := range e.Awaited {
			awaited[id] = append(awaited[id], e)
		}
	}
	if len(awaited) == 0 {
		return nil
	}
	for call, result := range results(req.Body) {
		for _, e := range awaited[result.ID] {
			text := llm.PlainText(result.Content)
			if status, known := e.madeBy(req, call).status(text, result.IsError); known {
				found = append(found, Result{
					Effect: e.ID, Call: strings.Clone(result.ID), Status: status,
					Worked: call == nil || worked(call, result), Text: strings.Clone(req.content(text)),
				})
			}
		}
	}
	return found
}

// results yields each result of a history after its call, which is the last before it with that id, or nil.
func results(req *llm.Request) iter.Seq2[*llm.Block, *llm.Block] {
	return func(yield func(call, result *llm.Block) bool) {
		calls := map[string]*llm.Block{}
		for block := range req.Blocks {
			if block.Kind == llm.BlockCall {
				calls[block.ID] = block
			} else if block.Kind == llm.BlockResult && !yield(calls[block.ID], block) {
				return
			}
		}
	}
}

// madeBy returns the effect as a call with the id of one of its own has it, or nil if that is some other call, since a
// backend may reuse ids. No two effects' calls get the same id, so the arguments may be as the client has tidied them.
// A result without a call is believed.
func (e *Effect) madeBy(req Request, call *llm.Block) *match {
	if call == nil {
		m := &match{rule: new(config.Effect)}
		if i := slices.IndexFunc(req.Rules, func(rule *config.Effect) bool { return covers(rule, e.Tool) }); i >= 0 {
			m.rule = req.Rules[i]
		}
		return m
	}
	found := req.findFor(call)
	if found == nil || !(config.Globs{e.Tool}).Match(call.Name) {
		return nil
	}
	if m := e.among(req, found); m != nil {
		return m
	}
	return found[0]
}

// status reads a result. A command that has only run counts as done, and other work lifts that. Nothing would lift it for any
// other tool, so there the outcome stays unknown, as it does for tsugi's own stand-in.
func (m *match) status(result string, isError bool) (status shell.Status, known bool) {
	switch {
	case m == nil || strings.Contains(result, llm.NoResult):
		return 0, false
	case m.rule.Failed != nil && m.rule.Failed.MatchString(result):
		return shell.Failed, true
	case m.script != nil:
		return m.command.Status(result, isError), true
	}
	status = shell.ToolStatus(result, isError)
	return status, status != shell.Ran
}

// AddResults records results. One that has been recorded before changes nothing.
func (l *Ledger) AddResults(results []Result) {
	byID := map[string]*Effect{}
	for _, e := range l.Effects {
		byID[e.ID] = e
	}
	for _, result := range results {
		e := byID[result.Effect]
		if e == nil || !slices.Contains(e.Awaited, result.Call) {
			continue
		}
		e.Result = result.Text
		e.Awaited = slices.DeleteFunc(e.Awaited, func(id string) bool { return id == result.Call })
		switch {
		case result.Status != shell.Failed:
			e.State, e.Awaited, e.Unverified = Succeeded, nil, result.Status == shell.Ran
			if l.Successes = true; result.Worked {
				l.Work.Followed = max(l.Work.Followed, e.Reply)
			}
		case len(e.Awaited) == 0: // or else an earlier release may yet have succeeded
			e.State = Failed
		}
	}
}
