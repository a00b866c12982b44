package store

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
)

// ErrNoCheckpoint is returned for a run whose conversation is not in the store.
const ErrNoCheckpoint = plainError("its conversation is not in the store: no request of it has been answered since it " +
	"was last deleted, or a policy sets store_content: false")

// A Conversation is what a later request may continue.
type Conversation struct {
	run.Place // of that request
	Messages  []llm.Message
}

// Conversation returns the messages of a request whose checkpoint was to be kept, and then its reply.
func (s *Store) Conversation(ctx context.Context, caller, requestID string) (*Conversation, error) {
	var found Conversation
	var number int64
	var pointer []byte
	const longest = 2 * time.Second // a miss ends the caller's run, and a busy replica may lag
	err := s.await(ctx, longest, func() error {
		return s.db.query(ctx, `SELECT r.id, q.step, q.run, q.checkpoint FROM requests q JOIN runs r ON r.number = q.run
			WHERE q.id = $1 AND r.caller = $2`, safeName(requestID), safeName(caller)).one(&found.Run, &found.Step, &number, &pointer)
	})
	if err != nil {
		return nil, err
	}
	req, err := s.restore(ctx, number, pointer)
	if errors.Is(err, ErrNoCheckpoint) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, s.db.wrap(err)
	}
	found.Messages = req.Messages
	return &found, nil
}

// await looks for a request that may have just been answered, perhaps by another replica that is still writing it.
func (s *Store) await(ctx context.Context, longest time.Duration, lookup func() error) error {
	if !s.Shared() {
		longest = 0
	}
	return s.poll(ctx, longest, lookup)
}

// poll is await for a file too, which several processes may share.
func (s *Store) poll(ctx context.Context, longest time.Duration, lookup func() error) error {
	const step = 10 * time.Millisecond
	flushErr := s.flushBriefly(ctx)
	for waited := time.Duration(0); ; waited += step {
		err := s.db.wrap(lookup())
		if errors.Is(err, ErrNotFound) && flushErr != nil {
			return flushErr // it may be in the queue
		}
		if !errors.Is(err, ErrNotFound) || waited >= longest || !sleep(ctx, step) {
			return err
		}
	}
}

// Export returns a run's latest checkpoint as a request: its system text, tools and messages, and last the reply.
func (s *Store) Export(ctx context.Context, viewer Viewer, id string) (*llm.Request, error) {
	found, err := s.find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	var pointer, tools []byte
	err = s.db.query(ctx, `SELECT r.checkpoint, t.body FROM runs r LEFT JOIN toolsets t ON t.hash = r.tools
		WHERE r.number = $1`, found.number).one(&pointer, &tools)
	if err != nil {
		return nil, s.db.wrap(err)
	}
	req, err := s.restore(ctx, found.number, pointer)
	if err == nil && tools != nil {
		err = read(tools, func(v rawjson.Value) { req.Tools = readTools(v) })
	}
	return req, s.db.wrap(err)
}

// restore follows a snapshot's pointer.
func (s *Store) restore(ctx context.Context, number int64, pointer []byte) (*llm.Request, error) {
	if pointer == nil {
		return nil, ErrNoCheckpoint
	}
	var opening, head []byte
	var reply []llm.Message
	req := new(llm.Request)
	err := read(pointer, func(v rawjson.Value) {
		opening, _ = hex.DecodeString(v.Get("opening").Str()) // a damaged key finds no row
		head, _ = hex.DecodeString(v.Get("head").Str())
		if v.Get("reply").Exists() {
			reply = []llm.Message{readMessage(v.Get("reply"))}
		}
		req.Wire, req.Model, req.MaxTokens = v.Get("wire").Str(), v.Get("model").Str(), v.Get("max_tokens").Int()
	})
	if err != nil {
		return nil, err
	}
	err = s.walk(ctx, number, opening, func(v rawjson.Value) {
		req.System = readBlocks(v.Get("system"))
		for message := range v.Get("messages").Items() {
			req.Messages = append(req.Messages, readMessage(message))
		}
	})
	if err != nil {
		return nil, err
	}
	err = s.walk(ctx, number, head, func(v rawjson.Value) { req.Messages = append(req.Messages, readMessage(v)) })
	req.Messages = append(req.Messages, reply...)
	return req, err
}
