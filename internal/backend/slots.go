package backend

import (
	"slices"
	"sync"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/preset"
)

const (
	longestYield   = 5 * time.Minute        // that a call is kept waiting for the sake of others' caches
	titleWait      = 500 * time.Millisecond // for a title that is known to follow, which takes a tenth of that
	mostRemembered = 64                     // prompts, and runs, for one backend
)

// An Owner says whose prompt a call carries. Its ids are unique among callers.
type Owner struct {
	Caller             string
	Run, Starter, Root string // Starter is the run that started a subagent
	Head               uint64 // stands for the tools and the system text
	Tokens             int
	Side               bool // it is a side request
	TitleFollows       bool // its client is about to ask for a title, under another run's id
}

// A queue hands out a backend's slots in the order that calls came. Where a slot keeps only its last prompt, a call
// that would overwrite one yields for a while to the run that is still using it.
type queue struct {
	slots   int
	assumed bool // nobody has stated the slots, so only calls of one root run, for one model, wait for each other
	keeps   preset.Keeps

	mu               sync.Mutex
	running, waiting []*turn
	cached           []*cached // in the idle slots, oldest first
	recent           []string  // the runs that have had a turn
	timer            *time.Timer
}

func newQueue(b *config.Backend) *queue {
	known, _ := preset.Named(b.Preset)
	switch {
	case b.Concurrency > 0:
		return &queue{slots: b.Concurrency, keeps: known.Keeps}
	case known.Slots > 0 && !b.Paid:
		return &queue{slots: known.Slots, assumed: true, keeps: known.Keeps}
	}
	return nil
}

// A turn is one request's claim to a slot.
type turn struct {
	Owner
	model   *model
	came    time.Time
	granted chan struct{}

	yielded  time.Time     // when it first let a slot go by
	patience time.Duration // how long it does so from then on
	last     *cached       // what it last yielded to

	returns bool          // its run has had a turn before
	goesOn  bool          // its run is in the middle of a loop
	reading time.Duration // what the server has spent on that prompt, and so would again
	input   int           // the tokens that it counted in it
}

// cached is the prompt that a turn has left in its slot.
type cached struct {
	*turn
	left, heldUntil time.Time

	resumed, shared bool // a call is waiting that goes on with it, or that begins like it in the same root run
}

func (t *turn) beginsLike(other *turn) bool { return t.Head == other.Head && t.model == other.model }

func (t *turn) continues(other *turn) bool { return t.Run == other.Run && t.beginsLike(other) }

// inBatchWith reports whether two calls that overlap are of one run and role, and so are no agent's loop.
func (t *turn) inBatchWith(other *turn) bool { return t.Run == other.Run && t.Side == other.Side }

func (q *queue) join(owner Owner, m *model) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	t, place := &turn{Owner: owner, model: m, came: time.Now(), granted: make(chan struct{})}, len(q.waiting)
	// A title that came second would overwrite the run's first prompt, the dearest of all to read.
	t.TitleFollows = t.TitleFollows && q.slots == 1 && q.keeps == preset.InSlots
	awaitsIt := func(w *turn) bool { return w.TitleFollows && w.Caller == t.Caller && w.model == m }
	if i := slices.IndexFunc(q.waiting, awaitsIt); i >= 0 && t.Side && !slices.Contains(q.recent, t.Run) {
		place, t.Root, q.waiting[i].TitleFollows = i, q.waiting[i].Root, false
	}
	q.waiting = slices.Insert(q.waiting, place, t)
	q.dispatch()
	return t
}

// leave ends a turn, or the wait for it. If its run goes on, the slot is held for as long as the prompt took to read.
func (q *queue) leave(t *turn, goesOn bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running, q.waiting = without(q.running, t), without(q.waiting, t)
	if q.keeps != "" && t.reading > 0 {
		c := &cached{turn: t, left: time.Now()}
		t.last = nil // or each prompt would keep all before it alive
		if t.goesOn = t.goesOn || goesOn; t.goesOn {
			c.heldUntil = c.left.Add(min(t.reading, longestYield))
		}
		q.cached = remember(q.cached, c)
	}
	q.dispatch()
}

// dispatch starts every call that may start, and sets the timer for when another may.
func (q *queue) dispatch() {
	now := time.Now()
	q.cached = slices.DeleteFunc(q.cached, func(c *cached) bool { return now.Sub(c.left) > longestYield })
	t, wake := q.next(now)
	for ; t != nil; t, wake = q.next(now) {
		q.start(t, now)
	}
	if q.timer != nil {
		q.timer.Stop()
	}
	if !wake.IsZero() {
		q.timer = time.AfterFunc(wake.Sub(now), func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.dispatch()
		})
	}
}

// next returns the first call that may start, or else when one may.
func (q *queue) next(now time.Time) (_ *turn, wake time.Time) {
	if !q.assumed && len(q.running) == q.slots {
		return nil, wake
	}
	for _, c := range q.cached {
		c.resumed = slices.ContainsFunc(q.waiting, func(t *turn) bool { return t.continues(c.turn) })
		c.shared = slices.ContainsFunc(q.waiting, func(t *turn) bool { return t.Root == c.Root && t.beginsLike(c.turn) })
	}
	for _, t := range q.waiting {
		if q.free(t) <= 0 {
			continue
		}
		if until := q.yield(t, now); !until.After(now) {
			return t, wake
		} else if wake.IsZero() || until.Before(wake) {
			wake = until
		}
	}
	return nil, wake
}

// competes reports whether one turn may overwrite another's prompt. Each model has slots of its own.
func (q *queue) competes(a, b *turn) bool {
	return a.model == b.model && (!q.assumed || a.Root == b.Root)
}

// free returns the slots that a waiting call could take. Assumed ones do not limit a batch, unless another call came
// first: a batch that never pauses would starve it.
func (q *queue) free(t *turn) int {
	if !q.assumed {
		return q.slots - len(q.running)
	}
	rival := func(other *turn) bool { return q.competes(t, other) && !t.inBatchWith(other) }
	free, behind := q.slots, slices.ContainsFunc(q.waiting[:slices.Index(q.waiting, t)], rival)
	for _, r := range q.running {
		if rival(r) || behind && q.competes(t, r) {
			free--
		}
	}
	return free
}

// start gives a turn its slot.
func (q *queue) start(t *turn, now time.Time) {
	q.overwrite(t, now)
	if t.returns = slices.Contains(q.recent, t.Run); !t.returns && q.keeps != "" {
		q.recent = remember(q.recent, t.Run)
	}
	q.running, q.waiting = append(q.running, t), without(q.waiting, t)
	close(t.granted)
}

func remember[T any](list []T, item T) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-mostRemembered)), item)
}

func without(turns []*turn, t *turn) []*turn {
	return slices.DeleteFunc(turns, func(other *turn) bool { return other == t })
}
