package relay

import (
	"testing"
	"time"

	"tsugi/internal/private"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

func TestAtRest(t *testing.T) {
	now := time.Now()
	stop := &store.Stop{Time: now.Add(-time.Minute)}
	before, after, lately := now.Add(-time.Hour), now.Add(-10*time.Second), now.Add(-time.Second)
	failure, held := private.Plain("no"), []store.Note{{Kind: NoteStopped}}
	for name, c := range map[string]struct {
		last store.Request
		want bool
	}{
		"an answer":                        {store.Request{Time: before, Stop: "end"}, true},
		"an answer that has just ended":    {store.Request{Time: after, Duration: 9 * time.Second, Stop: "end"}, false},
		"a call":                           {store.Request{Time: before, Stop: "calls"}, false},
		"a fault before the stop":          {store.Request{Time: before, Error: failure}, false},
		"a refusal":                        {store.Request{Time: after, Error: failure, Notes: held}, true},
		"a refusal that may be retried":    {store.Request{Time: lately, Error: failure, Notes: held}, false},
		"one that was let past and served": {store.Request{Time: after, Stop: "end"}, false},
		"a fault of one that was let past": {store.Request{Time: lately, Error: failure}, true},
	} {
		if got := atRest(&c.last, stop, now); got != c.want {
			t.Errorf("after %s: got %t", name, got)
		}
	}
}

func TestOnlyALateOpeningOfAnUnnamedRunIsAnotherConversation(t *testing.T) {
	stop := &store.Stop{Time: time.Now()}
	soon, late := stop.Time.Add(time.Minute), stop.Time.Add(time.Hour)
	for req, want := range map[*Request]bool{
		{Time: late}:                                 true,
		{Time: soon}:                                 false,
		{Time: late, Run: run.Identity{Step: 2}}:     false,
		{Time: late, Run: run.Identity{Named: true}}: false,
	} {
		if got := opensAnother(req, stop); got != want {
			t.Errorf("%+v after %v: got %t", req.Run, req.Time.Sub(stop.Time), got)
		}
	}
}
