package relay

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// keptDropped is how long a reply waits for the client that was lost.
const keptDropped = 2 * time.Minute

// A savedReply can be sent again, streamed or whole. Its fields' names are part of the store's format.
type savedReply struct {
	Model  string
	Head   wire.Head
	Path   string
	Events []llm.Event
}

// savedReplies keeps replies for requests that may come again: one with an Idempotency-Key, and one whose client was
// lost as its finished reply went out.
type savedReplies struct {
	store    *store.Store
	lastDrop atomic.Int64 // when a client was last lost so, in Unix seconds
	dropping sync.Map     // by dropKey, a channel that is closed once that reply has been saved
}

// find returns the reply that a request has already had, or nil. It then holds the request's key, until abandon.
func (s *savedReplies) find(ctx context.Context, req *Request) (*savedReply, *llm.Fault) {
	var data []byte
	var err error
	switch {
	case req.IdempotencyKey != "":
		data, err = s.store.BeginReply(ctx, req.Run.Caller, "key/"+req.IdempotencyKey, fingerprint(req))
	case s.store.Shared() || time.Since(time.Unix(s.lastDrop.Load(), 0)) < keptDropped:
		data = s.takeDropped(ctx, req)
	}
	switch {
	case errors.Is(err, store.ErrInFlight):
		return nil, &llm.Fault{Kind: llm.Invalid, Status: 409, Message: private.Plain(err.Error()), RetryAfter: time.Second}
	case errors.Is(err, store.ErrOtherBody):
		return nil, &llm.Fault{Kind: llm.Invalid, Status: 422, Message: private.Plain(err.Error())}
	case errors.Is(err, store.ErrGivenUp):
		return nil, &llm.Fault{Kind: llm.Invalid, Status: 410, Message: private.Plain(err.Error())}
	case data == nil:
		return nil, llm.AsFault(err, llm.Down)
	}
	var saved savedReply
	if data, err = sealer(req).Open(nil, nil, data, nil); err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return nil, llm.Faultf(llm.Down, "the saved reply cannot be read: %v", err)
	}
	return &saved, nil
}

// fingerprint covers a named run too, since another run's ledger would not know the effects in the reply.
func fingerprint(req *Request) run.Hash {
	body := sha256.Sum256(req.Body.Source.Raw())
	if !req.Run.Named {
		return body
	}
	return sha256.Sum256(append(body[:], req.Run.ID...))
}

// sealer encrypts a saved reply under what its repeat will bring and the store does not hold. So the store has no readable
// copy that a policy forbade, or that deleting its run would leave behind.
func sealer(req *Request) cipher.AEAD {
	secret := sha256.New()
	if req.IdempotencyKey != "" {
		fmt.Fprintf(secret, "%q", req.IdempotencyKey)
		secret.Write(req.Body.Source.Raw())
	} else {
		fmt.Fprint(secret, dropKey(req))
	}
	block, _ := aes.NewCipher(secret.Sum(nil))     // the key has a valid size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return aead
}

// dropKey is the same for a retry, which has the same conversation but not the same bytes.
func dropKey(req *Request) string {
	hashes, cache := req.prefix.Messages, req.prefix.Cache
	request := fmt.Sprint(req.Run.ID, req.Body.Wire, req.Body.Model, req.Body.Choice, hashes[max(0, len(hashes)-1):],
		cache[len(cache)-1])
	for _, policy := range req.Policies {
		request += "\n" + policy.Name
	}
	return fmt.Sprintf("dropped/%x", sha256.Sum256([]byte(request)))
}

func (s *savedReplies) saveUnderKey(ctx context.Context, req *Request, reply *savedReply) error {
	if req.IdempotencyKey == "" {
		return nil
	}
	return s.save(ctx, req, "key/"+req.IdempotencyKey, reply, store.KeptUnderKey)
}

func (s *savedReplies) saveDropped(ctx context.Context, req *Request, reply *savedReply) error {
	if req.IdempotencyKey != "" || req.private() {
		return nil
	}
	key, saved := dropKey(req), make(chan struct{})
	s.dropping.Store(key, saved)
	s.lastDrop.Store(time.Now().Unix())
	defer close(saved)
	defer s.dropping.CompareAndDelete(key, saved)
	return s.save(ctx, req, key, reply, keptDropped)
}

// takeDropped waits for a reply that is still being saved, since a client retries at once.
func (s *savedReplies) takeDropped(ctx context.Context, req *Request) []byte {
	key := dropKey(req)
	if saved, ok := s.dropping.Load(key); ok {
		<-saved.(chan struct{})
	}
	data, _ := s.store.TakeReply(ctx, req.Run.Caller, key) // without it, a model answers anew
	return data
}

func (s *savedReplies) save(ctx context.Context, req *Request, key string, reply *savedReply, keep time.Duration) error {
	data, err := json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return s.store.SaveReply(ctx, req.Run.Caller, key, sealer(req).Seal(nil, nil, data, nil), keep)
}

// abandon frees the key of a request that got no reply, so that the client can try again.
func (s *savedReplies) abandon(ctx context.Context, req *Request) {
	if req.IdempotencyKey != "" {
		s.store.AbandonReply(ctx, req.Run.Caller, "key/"+req.IdempotencyKey)
	}
}
