package effect

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// Release is the verdict on the calls of one reply: either Calls or Withheld.
type Release struct {
	Calls    []llm.Call
	Withheld []Withheld
	Keyless  bool     // one of Calls has an effect that nothing would protect if the client were sent it again
	Names    []string // the tool of each effect among Calls
}

// Release claims the effects among a reply's calls, all or none. told holds the IDs of the effects that the model has
// been told about in this request. Ids and keys are made from seed, which must be random.
func (l *Ledger) Release(req Request, calls []llm.Call, told []string, seed string, now time.Time) (release Release) {
	l.AddRequest(req)
	matches := make([][]*match, len(calls))
	for i, call := range calls {
		matches[i] = req.find(call)
		for _, m := range matches[i] {
			if e := l.current(req, m); e != nil && !m.retries(req, e) && !l.isNew(req, m, e, told) {
				release.Withheld = append(release.Withheld, withhold(req, call, m, e))
			}
		}
	}
	if release.Withheld != nil {
		return release
	}
	claimed := map[string]*Effect{}
	for i, call := range calls {
		if slices.ContainsFunc(matches[i], func(m *match) bool { return claimed[m.identity] != nil && !m.followsWork(claimed[m.identity]) }) {
			continue // one reply names it twice
		}
		digits := run.Digest(seed, strconv.Itoa(i))
		// A short id may be a counter, and the result of some other call_0 must not pass for that of this one. A random one
		// stays, since its backend may have tied a signature to it, unless it has been used.
		if matches[i] != nil && (!run.IsRandomID(call.ID) || l.used(req, call.ID)) {
			call.ID = "call_" + digits[:24]
		}
		for _, m := range matches[i] {
			e := l.claim(req, m, &call, digits, now)
			claimed[m.identity] = e
			release.Keyless = release.Keyless || !m.keyed(req, e)
			release.Names = append(release.Names, m.recordedTool(req))
		}
		release.Calls = append(release.Calls, call)
	}
	if len(claimed) > 0 {
		l.Work.addRelease(req, release.Calls)
	}
	return release
}

// current returns the effect that a match would repeat, or nil. One that has ended still counts for a late retry of a
// request from its own time, or from before.
func (l *Ledger) current(req Request, m *match) *Effect {
	var open, late *Effect
	for _, e := range l.Effects {
		switch {
		case e.Identity != m.identity && (e.Ended || e.Reply > l.Work.Replies || e.among(req, []*match{m}) == nil):
		case !e.Ended:
			if open == nil || open.State == Failed || e.State != Failed && e.Reply > open.Reply { // edited rules may make several one
				open = e
			}
		case e.State != Succeeded:
		case req.Run.Named && (slices.Contains(e.Origins, run.Origin(req.Run, req.Body)) || l.Turn.IsPast(req.Run, req.Body)):
			late = e
		case !req.Run.Named && req.Run.Step < e.EndStep:
			return e
		}
	}
	return cmp.Or(open, late)
}

// retries reports whether releasing an effect again is safe: it failed, or its key protects it.
func (m *match) retries(req Request, e *Effect) bool {
	return e.State == Failed || e.State == Unknown && m.keyed(req, e)
}

// isNew reports whether a call is a new effect, though it looks like one that has not ended. That takes other work in
// between, and for any tool but the shell a rule that lets the model insist.
func (l *Ledger) isNew(req Request, m *match, e *Effect, told []string) bool {
	confirmed := m.rule.Repeat == config.RepeatConfirm && slices.Contains(told, e.ID)
	then := l.Work.asOf(req)
	worked := e.Reply < then.Followed || e.Reply <= then.Replies && m.followsWork(e)
	return (m.script != nil || confirmed) && worked && !e.Ended && !req.predates(e) && !l.Turn.IsPast(req.Run, req.Body)
}

// followsWork reports whether a script first does something that the effect's own script did not, as a commit before a push.
func (m *match) followsWork(e *Effect) bool {
	return e.Commands != nil && slices.ContainsFunc(m.command.Before, func(id string) bool { return !slices.Contains(e.Commands, commandMark(id)) })
}

func commandMark(id string) string { return run.Digest(id)[:12] }

// claim records one release, and gives the call its key.
func (l *Ledger) claim(req Request, m *match, call *llm.Call, digits string, now time.Time) *Effect {
	e := l.current(req, m)
	if e != nil && !m.retries(req, e) {
		e.Ended, e.EndStep, e = true, req.Run.Step, nil
	}
	if e == nil {
		e = &Effect{ID: run.Digest(digits, m.identity), Time: now}
		l.Effects = append(l.Effects, e)
	}
	e.Tool, e.Identity, e.Rules, e.Fields, e.Commands = m.recordedTool(req), m.identity, req.RulesID(), m.fields(e.ID), nil
	if m.script != nil {
		for _, id := range m.script.IDs() {
			e.Commands = append(e.Commands, commandMark(id))
		}
	}
	if !m.keyed(req, e) {
		e.Key = spell(m.rule, req.Body.Tool(call.Name), run.Digest(e.ID, "key"))
	}
	if e.Key != "" {
		call.Arguments = m.withKey(e.Key)
	}
	e.State, e.Releases, e.Reply, e.Awaited = Unknown, e.Releases+1, l.Work.Replies+1, append(e.Awaited, call.ID)
	e.Content = Content{Arguments: req.content(string(call.Arguments))}
	if from := run.Origin(req.Run, req.Body); !slices.Contains(e.Origins, from) {
		e.Origins = append(e.Origins, from)
	}
	if e.Answered = false; !req.Run.Named {
		e.Sent = append(e.Sent, Sent{call.ID, req.Run.Step})
	}
	if !l.behind(req) {
		l.Turn.AddCall()
	}
	return e
}

// used reports whether an id is already that of a call in the ledger or in the history.
func (l *Ledger) used(req Request, id string) bool {
	return req.holds(func(b *llm.Block) bool { return b.ID == id }) || slices.ContainsFunc(l.Effects, func(e *Effect) bool {
		return slices.Contains(e.Awaited, id) || slices.ContainsFunc(e.Sent, func(sent Sent) bool { return sent.Call == id })
	})
}
