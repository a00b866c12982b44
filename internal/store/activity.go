package store

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	publishEvery = 500 * time.Millisecond
	publishedFor = 5 * time.Second // after which the requests of a process that was killed are no longer shown
)

// An Activity is a request in flight. It holds nothing of what was said.
type Activity struct {
	Request string    `json:"request"`
	Run     string    `json:"run"`
	Root    string    `json:"root"`
	Caller  string    `json:"caller,omitzero"`
	Role    string    `json:"role"`
	Started time.Time `json:"started"`

	// The rest is of its latest attempt, and is zero before the first.
	Model  string    `json:"model"`
	Paid   bool      `json:"paid"`
	Failed string    `json:"failed_model,omitzero"` // the first other model that has failed this request
	Phase  string    `json:"phase"`                 // a backend.Phase
	Since  time.Time `json:"since,omitzero"`        // the phase began
	Prompt int       `json:"prompt_tokens"`         // an estimate, as is Output
	Output int       `json:"output_tokens"`
}

// Activities returns the viewer's requests in flight, oldest first. Those of other processes are up to publishEvery late.
func (s *Store) Activities(ctx context.Context, viewer Viewer) ([]Activity, error) {
	all := s.watches.activities()
	var body []byte
	err := s.db.query(ctx, `SELECT body FROM activity WHERE process <> $1 AND expires > $2`, s.process, time.Now().UnixMicro()).
		each(func() error {
			var theirs []Activity
			_ = json.Unmarshal(body, &theirs) // a damaged row soon expires
			all = append(all, theirs...)
			return nil
		}, &body)
	all = slices.DeleteFunc(all, func(a Activity) bool { return !viewer.Admin && a.Caller != viewer.Caller })
	slices.SortFunc(all, func(a, b Activity) int { return a.Started.Compare(b.Started) })
	return all, s.db.wrap(err)
}

func (w *watches) activities() []Activity {
	all := []Activity{}
	for _, one := range w.list() {
		all = append(all, one.describe())
	}
	return all
}

// publishActivity keeps this process's row up to date. A request costs no write of its own, and an idle process makes none.
func (s *Store) publishActivity(ctx context.Context) {
	for published := false; sleep(ctx, publishEvery); {
		all := slices.DeleteFunc(s.watches.activities(), func(a Activity) bool { return time.Since(a.Started) < watchEvery })
		if len(all) == 0 && !published {
			continue
		}
		now := time.Now()
		_ = s.db.update(ctx, txOptions{lock: "activity", timeout: s.db.softTimeout()}, func(t *tx) error { // at worst the row expires
			t.exec(`DELETE FROM activity WHERE process = $1 OR expires < $2`, s.process, now.UnixMicro())
			if published = len(all) > 0; published {
				t.exec(`INSERT INTO activity (process, expires, body) VALUES ($1, $2, $3)`, s.process, now.Add(publishedFor).UnixMicro(), encode(all))
			}
			return nil
		})
	}
}
