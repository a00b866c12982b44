package status

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/progress"
	"tsugi/internal/store"
)

// LaunchHeader marks the requests of one start of an agent. That is not a run: it may resume one, or begin several.
const LaunchHeader = "X-Tsugi-Launch"

const maxLaunches = 1024

// A Summary is what one process has served for one launch.
type Summary struct {
	Since  time.Time  `json:"since"` // the process started
	Totals Totals     `json:"totals"`
	Stuck  int        `json:"stuck_turns"`    // that were handed over or ended
	Error  string     `json:"error,omitzero"` // the latest that the agent got
	Models []ModelUse `json:"models"`         // in the order that they came up

	tally store.Tally
}

// ModelUse is one model's part in a launch.
type ModelUse struct {
	Name     string      `json:"name"`
	Replies  int         `json:"replies"`      // good ones
	First    int         `json:"first_choice"` // the requests that were its to answer, side requests left out
	Missed   int         `json:"missed"`       // those of them to which it gave no good reply
	Calls    int         `json:"calls"`
	Failures int         `json:"failures"`
	Trouble  Trouble     `json:"trouble"` // the latest
	Cost     cost.Amount `json:"-"`

	troubleInWork bool
}

type useMembers ModelUse

// MarshalJSONTo implements json.MarshalerTo.
func (use *ModelUse) MarshalJSONTo(e *jsontext.Encoder) error {
	return cost.Marshal(e, (*useMembers)(use), use.Cost)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (use *ModelUse) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return cost.Unmarshal(d, (*useMembers)(use), &use.Cost)
}

// Launches sums up the latest launches in memory, as a launcher talks to one process and asks it once. It is safe for
// concurrent use.
type Launches struct {
	since time.Time
	mu    sync.Mutex
	all   *simplelru.LRU[launchKey, *Summary]
}

type launchKey struct {
	caller string
	id     [sha256.Size]byte
}

// NewLaunches returns one that has counted nothing.
func NewLaunches() *Launches {
	all, _ := simplelru.NewLRU[launchKey, *Summary](maxLaunches, nil) // it fails only for a size below 1
	return &Launches{since: time.Now().UTC(), all: all}
}

// Count adds a request to its launch. A caller's requests with no id are one launch.
func (l *Launches) Count(cfg *config.Config, id string, record *store.Request) {
	key := launchKey{record.Run.Caller, sha256.Sum256([]byte(id))}
	l.mu.Lock()
	defer l.mu.Unlock()
	summary, known := l.all.Get(key)
	if !known {
		summary = new(Summary)
		l.all.Add(key, summary)
	}
	summary.count(cfg, record)
}

// Summary returns that of one of a caller's launches.
func (l *Launches) Summary(caller, id string) *Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	summary := Summary{Since: l.since}
	if counted, known := l.all.Peek(launchKey{caller, sha256.Sum256([]byte(id))}); known {
		summary.Totals, summary.Stuck, summary.Error = totalsOf(counted.tally), counted.Stuck, counted.Error
		summary.Models = slices.Clone(counted.Models)
	}
	return &summary
}

func (s *Summary) count(cfg *config.Config, r *store.Request) {
	s.tally.Count(r)
	if step := r.Decision.Progress; step == progress.Escalation || step == progress.Stop {
		s.Stuck++
	}
	if r.Failed() && !canceled(r) && !isSide(r) {
		s.Error = strings.Clone(clip(r.Error.Reveal(), 400))
	}
	replied := ""
	for _, attempt := range r.Decision.Attempts {
		use := s.use(attempt.Model)
		use.Cost = use.Cost.Plus(attempt.Cost)
		switch {
		case failed(attempt):
			use.Calls, use.Failures = use.Calls+1, use.Failures+1
		case attempt.Fault == nil:
			if use.Calls++; attempt.Model == r.Model && !r.Failed() {
				replied = r.Model
			}
		}
	}
	if replied != "" {
		s.use(replied).Replies++
	}
	first := firstChoice(cfg, r)
	if first == "" || escalated(r) || canceled(r) || r.Decision.Progress == progress.Stop {
		return
	}
	use := s.use(first)
	if !isSide(r) {
		use.First++
	}
	if replied == first {
		return
	}
	if !isSide(r) {
		use.Missed++
	}
	// A title may be the only request to meet a fault, after which the model rests. Otherwise it tells less than the work.
	if work := !isSide(r) && (r.Failed() || r.Decision.State.Tools); work || !use.troubleInWork {
		use.Trouble.note(r)
		use.troubleInWork = work && use.Trouble.Request == r.ID || use.troubleInWork
	}
}

func (s *Summary) use(model string) *ModelUse {
	i := slices.IndexFunc(s.Models, func(use ModelUse) bool { return use.Name == model })
	if i < 0 {
		i, s.Models = len(s.Models), append(s.Models, ModelUse{Name: model, Trouble: Trouble{Model: model}})
	}
	return &s.Models[i]
}
