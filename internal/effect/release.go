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
	l.reindex(req)
	marks := requestMarks(req)
	calls, matches, withheld := l.screen(req, l.Work.asOf(marks), calls, told)
	if withheld != nil {
		return Release{Withheld: withheld}
	}
	for i, call := range calls {
		digits := run.Digest(seed, strconv.Itoa(i))
		// A short id may be a counter, and the result of some other call_0 must not pass for that of this one. A random one
		// stays, since its backend may have tied a signature to it, unless it has been used.
		if matches[i] != nil && (!run.IsRandomID(call.ID) || l.used(req, call.ID)) {
			call.ID = "call_" + digits[:24]
		}
		for _, m := range matches[i] {
			e := l.claim(req, m, &call, digits, now)
			release.Keyless = release.Keyless || !m.keyed(req, e)
			release.Names = append(release.Names, m.recordedTool(req))
		}
		release.Calls = append(release.Calls, call)
	}
	if release.Names != nil {
		l.Work.addRelease(req, marks, release.Calls)
	}
	return release
}

// screen returns a reply's calls with their effects, less those that it makes twice, and what must not go out.
// then is the progress that the request knows of.
func (l *Ledger) screen(
	req Request, then Progress, all []llm.Call, told []string,
) (calls []llm.Call, matches [][]*match, withheld []Withheld) {
	var work []string
	latest := map[string][]*match{} // by identity
next:
	for _, call := range all {
		found, before := req.find(call), work
		work = slices.Concat(work, req.workOf(call))
		for _, m := range found {
			if m.script != nil {
				m.before, m.work = slices.Concat(before, workMarks(m.command.Before)), work
			}
			i := slices.IndexFunc(latest[m.identity], func(o *match) bool { return o.dir().Same(m.dir()) })
			if i < 0 {
				if e := l.current(req, m); e != nil && !m.retries(req, e) && !l.isNew(req, then, m, e, told) {
					withheld = append(withheld, withhold(req, call, m, e))
				}
			} else if first := latest[m.identity][i]; !m.follows(first.work) {
				if m.script == nil || m.command.Alone() || first.script != nil && slices.Equal(m.script.IDs(), first.script.IDs()) {
					continue next
				}
				withheld = append(withheld, withholdDouble(call, m))
			}
		}
		for _, m := range found {
			latest[m.identity] = slices.Insert(latest[m.identity], 0, m)
		}
		calls, matches = append(calls, call), append(matches, found)
	}
	return calls, matches, withheld
}

// current returns the effect that a match would repeat, or nil. One that has ended still counts for a late retry of a
// request from its own time, or from before.
func (l *Ledger) current(req Request, m *match) *Effect {
	var open, late *Effect
	for _, e := range l.Effects {
		switch {
		case !e.is(m) && (e.Ended || e.Reply > l.Work.Replies || e.among(req, []*match{m}) == nil):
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
func (l *Ledger) isNew(req Request, then Progress, m *match, e *Effect, told []string) bool {
	confirmed := m.rule.Repeat == config.RepeatConfirm && slices.Contains(told, e.ID)
	worked := e.Reply < then.Followed || e.Reply <= then.Replies && e.Fields != nil && m.follows(e.Work)
	allowed := m.script != nil && m.rule.Repeat != config.RepeatNever || confirmed
	return allowed && worked && !e.Ended && !req.predates(e) && !l.Turn.IsPast(req.Run, req.Body)
}

// follows reports whether a command's reply first does some further work, such as a commit before a push.
func (m *match) follows(done []string) bool {
	return m.rule.Repeat != config.RepeatNever && slices.ContainsFunc(m.before, func(mark string) bool { return !slices.Contains(done, mark) })
}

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
	e.Tool, e.Identity, e.Dir, e.Fields, e.Work = m.recordedTool(req), m.identity, m.dir(), m.fields(e.ID), m.work
	e.Rules, e.Indexed = req.rulesFor(e.Tool), req.RulesID()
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
