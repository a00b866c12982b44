package backend

import (
	"context"
	"net/http"
	"sync"
	"time"

	"tsugi/internal/cloud"
	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// An upstream is the state of one backend.
type upstream struct {
	queue  *queue // nil if calls need not wait
	quirks quirkCache
	base   *http.Transport

	// The pool's mutex guards these.
	config  *config.Backend
	ways    map[way]keyRotator       // made for that config
	signers map[string]*cloud.Signer // by audience

	mu     sync.Mutex        // guards the rest, and the fields of its models
	models map[string]*model // by id
	key    int               // the one that a model starts with
	heard  time.Time         // when any of its replies last made progress
}

// A model is the state of one model on a backend.
type model struct {
	on      *upstream
	key     int
	heard   time.Time // when a reply of its own last made progress
	hung    time.Time // when it was last found to hang
	replied time.Time // when one last reached its end
	waiters map[*Slot]context.CancelCauseFunc
}

func newUpstream(b *config.Backend) *upstream {
	return &upstream{queue: newQueue(b), models: map[string]*model{}, signers: map[string]*cloud.Signer{}}
}

// A way tells apart the models of a cloud that need other headers or credentials.
type way struct{ wire, audience string }

// wayIn takes the backend as it is for one model.
func (u *upstream) wayIn(b *config.Backend) keyRotator {
	if u.config != b.Whole() {
		u.config, u.ways = b.Whole(), map[way]keyRotator{}
	}
	id := way{b.Wire, b.Endpoint.Audience}
	if keys, ok := u.ways[id]; ok {
		return keys
	}
	if !b.SignsIn {
		u.ways[id] = newKeyRotator(b, u.base)
		return u.ways[id]
	}
	if u.signers[id.audience] == nil {
		u.signers[id.audience] = cloud.NewSigner(b.Site, id.audience, u.base)
	}
	u.ways[id] = newKeyRotator(b, u.signers[id.audience])
	return u.ways[id]
}

func (u *upstream) model(id string) *model {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.models[id] == nil {
		u.models[id] = &model{on: u, key: u.key, waiters: map[*Slot]context.CancelCauseFunc{}}
	}
	return u.models[id]
}

func (m *model) currentKey() int {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	return m.key
}

// giveUpKey moves whatever a rejection concerns on to the next key. Calls that fail together move on by one.
func (m *model) giveUpKey(key, keys int, reach llm.Reach) {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	moveOn := func(current *int) {
		if *current%keys == key {
			*current = (key + 1) % keys
		}
	}
	if moveOn(&m.key); reach == llm.TheBackend {
		moveOn(&m.on.key)
		for _, sibling := range m.on.models {
			moveOn(&sibling.key)
		}
	}
}
