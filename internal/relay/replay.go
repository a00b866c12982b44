package relay

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// How long a reply waits for a repeat of its request.
const (
	keptUnderKey = 24 * time.Hour
	keptDropped  = 2 * time.Minute
)

// A savedReply can be sent again, streamed or whole. Its fields' names are part of the store's format.
type savedReply struct {
	Model  string
	Head   wire.Head
	Path   string
	Events []llm.Event
}

// replay sends the reply that this request has already had, if there is one.
func (x *exchange) replay() (replayed bool, fault *llm.Fault) {
	var data []byte
	var err error
	switch {
	case x.Key != "":
		data, err = x.store.BeginReply(x.ctx, x.Run.Caller, "key/"+x.Key, x.fingerprint())
	case x.store.Shared() || time.Since(time.Unix(x.lastDrop.Load(), 0)) < keptDropped:
		data = x.takeDropped()
	}
	switch {
	case errors.Is(err, store.ErrInFlight):
		return false, &llm.Fault{Kind: llm.Invalid, Status: 409, Message: err.Error(), RetryAfter: time.Second}
	case errors.Is(err, store.ErrOtherBody):
		return false, &llm.Fault{Kind: llm.Invalid, Status: 422, Message: err.Error()}
	case data == nil:
		return false, llm.AsFault(err, llm.Down)
	}
	var saved savedReply
	if data, err = x.seal().Open(nil, nil, data, nil); err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return false, llm.Faultf(llm.Down, "the saved reply cannot be read: %v", err)
	}
	x.record.Model, x.record.Path = saved.Model, saved.Path
	x.note("replayed the reply to request " + saved.Head.ID)
	x.keepRecord()
	x.sink.Offer(saved.Model, saved.Head)
	x.sink.Send(saved.Events...)
	_ = x.sink.Flush() // the reply is still under its key, or else may be made anew
	return true, nil
}

// fingerprint covers a named run too, since another run's ledger would not know the effects in the reply.
func (x *exchange) fingerprint() run.Hash {
	body := sha256.Sum256(x.Request.Source.Raw())
	if !x.Run.Named {
		return body
	}
	return sha256.Sum256(append(body[:], x.Run.ID...))
}

// seal encrypts a saved reply under what its repeat will bring and the store does not hold. So the store has no readable
// copy that a policy forbade, or that deleting its run would leave behind.
func (x *exchange) seal() cipher.AEAD {
	secret := sha256.New()
	if x.Key != "" {
		fmt.Fprintf(secret, "%q", x.Key)
		secret.Write(x.Request.Source.Raw())
	} else {
		fmt.Fprint(secret, x.dropKey())
	}
	block, _ := aes.NewCipher(secret.Sum(nil))       // the key has a valid size
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return sealer
}

// dropKey is the same for a retry, which has the same conversation but not the same bytes.
func (x *exchange) dropKey() string {
	hashes, cache := x.prefix.Messages, x.prefix.Cache
	request := fmt.Sprint(x.Run.ID, x.Request.Wire, x.Request.Model, x.Request.Choice, hashes[max(0, len(hashes)-1):],
		cache[len(cache)-1])
	for _, policy := range x.Policies {
		request += "\n" + policy.Name
	}
	return fmt.Sprintf("dropped/%x", sha256.Sum256([]byte(request)))
}

func (x *exchange) saveUnderKey(reply *savedReply) {
	if x.Key != "" {
		x.save("key/"+x.Key, reply, keptUnderKey)
	}
}

func (x *exchange) saveDropped(reply *savedReply) {
	if x.Key != "" || x.private() {
		return
	}
	key, saved := x.dropKey(), make(chan struct{})
	x.dropping.Store(key, saved)
	x.lastDrop.Store(time.Now().Unix())
	x.save(key, reply, keptDropped)
	x.dropping.CompareAndDelete(key, saved)
	close(saved)
}

// takeDropped waits for a reply that is still being saved, since a client retries at once.
func (x *exchange) takeDropped() []byte {
	key := x.dropKey()
	if saved, ok := x.dropping.Load(key); ok {
		<-saved.(chan struct{})
	}
	data, _ := x.store.TakeReply(x.ctx, x.Run.Caller, key) // without it, a model answers anew
	return data
}

func (x *exchange) save(key string, reply *savedReply, keep time.Duration) {
	data, err := json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = x.store.SaveReply(x.ctx, x.Run.Caller, key, x.seal().Seal(nil, nil, data, nil), keep)
	}
	if err != nil {
		x.note("the reply cannot be saved for a repeat: " + err.Error())
	}
}

// abandonKey frees the key of a request that got no reply, so that the client can try again.
func (x *exchange) abandonKey() {
	if x.Key != "" {
		x.store.AbandonReply(x.ctx, x.Run.Caller, "key/"+x.Key)
	}
}
