package store

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"time"

	"tsugi/internal/effect"
	"tsugi/internal/run"
)

// Follow returns where an unnamed request stands. One that has been sent before stands where it stood. Any other goes
// on from the latest earlier request in its history, along that run's path: the first to pass the end of a path extends
// it, and one that leaves it starts a run of its own.
//
// req.Run names the opening, and previous is the response that the request continues, if any. With an error the place
// is a guess. An opening under no effect rules does not touch the database.
func (s *Store) Follow(ctx context.Context, req effect.Request, history run.History, previous *Conversation) (run.Place, error) {
	if previous == nil && history.Opening() == history.Len() && len(req.Rules) == 0 {
		return run.Place{Run: req.Run.ID}, nil
	}
	f := &follower{Store: s, ctx: context.WithoutCancel(ctx), req: req, history: history, caller: safeName(req.Run.Caller), now: time.Now()}
	var same visit
	if previous != nil { // which tells more than the words
		n := run.BeforeReply(previous.Messages)
		f.from = visit{previous.Place, n, f.exactly(n).sent}
	} else {
		f.from = f.earlier()
	}
	for f.err == nil {
		w := f.walk()
		if previous == nil {
			same = f.exactly(history.Len())
		}
		if len(w.rest) == 0 || same.Run != "" && !f.outdated(same) {
			return f.repeat(cmp.Or(same, w.visit)), f.err
		}
		if later := f.replied(w); later.Step > w.Step {
			f.from = later
		} else if f.err == nil && f.extend(w) {
			return w.end(), f.err
		}
	}
	return f.from.Place, f.err
}

// A follower finds the place of one request. As in a tx, its first failure sticks.
type follower struct {
	*Store
	ctx     context.Context
	req     effect.Request
	history run.History
	caller  string
	now     time.Time
	from    visit // the request that this one goes on from
	err     error
}

// A visit is an earlier request that the history begins with. Without a Run it is none.
type visit struct {
	run.Place
	messages int
	sent     int64 // when a conversation last came to it; 0 if it was rewritten
}

// unsent is the time of an opening that was never a request, as with examples. What follows it is a first request.
const unsent = math.MaxInt64

// earlier returns the latest request that the history holds with a reply after it, or else the opening.
func (f *follower) earlier() visit {
	left := 32 // replies, since a long history may be new as a whole
	for n, reply := range f.history.Replies() {
		if v := f.exactly(n); v.Run != "" {
			return v
		}
		if v := f.rewritten(n, run.Telling(reply)); v.Run != "" {
			return v
		}
		if left--; left == 0 {
			break
		}
	}
	return visit{run.Place{Run: f.req.Run.ID}, f.history.Opening(), unsent}
}

// exactly returns the last request that had the very words of the first n messages.
func (f *follower) exactly(n int) visit {
	var v visit
	f.read(`SELECT run, finish, sent FROM paths WHERE ending = $1 AND said = $2 ORDER BY sent DESC LIMIT 1`,
		[]any{f.history.Ending(n), f.history.Said(n)}, func() { v.messages = n }, &v.Run, &v.Step, &v.sent)
	return v
}

// rewritten returns a request that began and ended as the first n messages do, and that a client could have made them of:
// by cutting turns and pruning results, or in any way if it is its run's last and the reply is telling. Of several, it
// is the one whose run has had the latest of their steps.
func (f *follower) rewritten(n int, telling bool) (best visit) {
	var alike []visit
	v := visit{messages: n}
	f.read(`SELECT run, MAX(finish) FROM paths WHERE ending = $1 GROUP BY run ORDER BY MAX(sent) DESC LIMIT 32`,
		[]any{f.history.Ending(n)}, func() { alike = append(alike, v) }, &v.Run, &v.Step)
	if alike == nil {
		return best
	}
	steps := f.history.Steps(f.history.Opening(), n)
	var bestFit []byte
	for _, v := range alike {
		p, fit := f.path(v.Run), make([]byte, len(steps))
		cut := p.opening == f.req.Run.ID
		for i, step := range steps {
			if p.steps[step] {
				fit[len(fit)-1-i] = 1
			} else if !step.IsResult() {
				cut = false
			}
		}
		if (cut || telling && v.Step == p.end) && (best.Run == "" || bytes.Compare(fit, bestFit) > 0) {
			best, bestFit = v, fit
		}
	}
	return best
}

// replied returns the request that tsugi gave the history's last reply to, if the walk parts at that reply: a client may
// have kept nothing else of its turns.
func (f *follower) replied(w walk) (v visit) {
	before, reply, _ := run.LastReply(f.req.Body.Messages[:f.history.Len()])
	if w.left == "" || len(w.rest) != len(f.history.Steps(len(before), f.history.Len())) {
		return v
	}
	f.CatchUp(f.ctx)
	f.read(`SELECT r.id, q.step FROM requests q JOIN runs r ON r.number = q.run
		WHERE q.mark = $1 AND q.mark <> 0 ORDER BY q.step = $2 DESC, q.number DESC LIMIT 1`,
		[]any{f.history.Mark(reply), w.Step}, func() { v.messages = len(before) }, &v.Run, &v.Step)
	if v.Run == "" { // retention may have removed its record
		f.read(`SELECT run, finish FROM paths WHERE ending = $1 AND said = $1 ORDER BY finish = $2 DESC, sent DESC LIMIT 1`,
			[]any{f.history.Mark(reply), w.Step}, func() { v.messages = len(before) }, &v.Run, &v.Step)
	}
	return v
}

// another reports whether the same words are another conversation's: one has come to the request before them since.
func (f *follower) another(same visit) bool { return f.from.sent > same.sent }

// outdated reports whether another conversation has these words in a newer run.
func (f *follower) outdated(same visit) bool {
	return f.another(same) && f.from.Run != same.Run && (f.finished(same) || f.ledger(f.from.Run).CalledIn(f.req))
}

// repeat places a request that has been sent before: where it stood, or in the next run if that one has finished.
func (f *follower) repeat(same visit) run.Place {
	at := same
	for f.finished(at) {
		at.Place = at.Anew()
	}
	if len(f.req.Rules) > 0 && f.err == nil && (at != same || f.another(same)) { // the place holds even if this is not written
		_ = f.update(at.Run, func(t *tx) error { f.post(t, f.history.Len(), at.Place); return nil })
	}
	return at.Place
}

// finished reports whether a run is done with these words.
func (f *follower) finished(same visit) bool {
	ledger := f.ledger(same.Run)
	return ledger.Finished(same.Step, f.another(same), f.now) && !ledger.CalledIn(f.req)
}

func (f *follower) ledger(id string) *effect.Ledger {
	ctx, cancel := f.db.readContext(f.ctx)
	defer cancel()
	l := new(effect.Ledger)
	if len(f.req.Rules) > 0 && f.err == nil {
		f.err = f.db.wrap(eachEffect(ctx, f.db, func(e *effect.Effect) { l.Effects = append(l.Effects, e) }, noContent, "", f.caller, id))
	}
	return l
}

// read scans each row of a query into dest, and calls visit after each.
func (f *follower) read(query string, args []any, visit func(), dest ...any) {
	ctx, cancel := f.db.readContext(f.ctx)
	defer cancel()
	if f.err == nil {
		f.err = f.db.wrap(f.db.query(ctx, query, args...).each(func() error { visit(); return nil }, dest...))
	}
}
