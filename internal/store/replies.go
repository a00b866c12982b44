package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"tsugi/internal/run"
)

// What BeginReply finds of a key that it cannot have.
const (
	ErrInFlight  = plainError("a request with this Idempotency-Key is still being answered")
	ErrOtherBody = plainError("this Idempotency-Key was used for a different request")
	ErrGivenUp   = plainError("the request with this Idempotency-Key was answered, but its reply has been removed to keep the store " +
		"within retention.size; use a new key to have it answered again")
)

// KeptUnderKey is how long a reply waits for a repeat of its Idempotency-Key.
const KeptUnderKey = 24 * time.Hour

func replyID(caller, key string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", caller, key)))
}

// BeginReply returns the reply saved under an idempotency key. If there is none, the caller now owns the key, and must
// end with SaveReply or AbandonReply.
func (s *Store) BeginReply(ctx context.Context, caller, key string, body run.Hash) (saved []byte, err error) {
	id, owner := replyID(caller, key), rand.Text()
	err = s.db.update(ctx, txOptions{lock: id, timeout: writeTimeout}, func(t *tx) error {
		var request []byte
		var leased bool
		now := time.Now()
		found, err := t.query(ctx, `SELECT request, lease IS NOT NULL, body FROM replies WHERE id = $1 AND expires > $2`,
			id, now.UnixMicro()).find(&request, &leased, &saved)
		switch {
		case err != nil:
			return err
		case !found:
			t.exec(`INSERT INTO replies (id, request, lease, expires) VALUES ($1, $2, $3, $4) ON CONFLICT (id)
				DO UPDATE SET request = excluded.request, lease = excluded.lease, expires = excluded.expires, body = NULL`,
				id, body[:], owner, now.Add(leaseTime).UnixMicro())
		case !bytes.Equal(request, body[:]):
			return ErrOtherBody
		case leased:
			return ErrInFlight
		case saved == nil:
			return ErrGivenUp
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if saved == nil {
		s.leases.Store(id, lease{`UPDATE replies SET expires = $1 WHERE id = $2 AND lease = $3`, owner, time.Now()})
	}
	return saved, nil
}

// SaveReply keeps a reply for a while, even if ctx has ended.
func (s *Store) SaveReply(ctx context.Context, caller, key string, reply []byte, keep time.Duration) error {
	id := replyID(caller, key)
	s.leases.Delete(id)
	return s.db.update(context.WithoutCancel(ctx), txOptions{lock: id, timeout: writeTimeout}, func(t *tx) error {
		t.exec(`INSERT INTO replies (id, expires, body) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET lease = NULL, expires = excluded.expires, body = excluded.body`,
			id, time.Now().Add(keep).UnixMicro(), reply)
		return nil
	})
}

// AbandonReply frees a key whose request failed, even if ctx has ended. After SaveReply it does nothing.
func (s *Store) AbandonReply(ctx context.Context, caller, key string) {
	id := replyID(caller, key)
	held, ok := s.leases.LoadAndDelete(id)
	if !ok {
		return
	}
	err := s.db.update(context.WithoutCancel(ctx), txOptions{lock: id, timeout: s.db.softTimeout()}, func(t *tx) error {
		t.exec(`DELETE FROM replies WHERE id = $1 AND lease = $2`, id, held.(lease).id)
		return nil
	})
	if err != nil {
		s.log.Warn("an Idempotency-Key stays taken until its claim expires", "error", err)
	}
}

// TakeReply removes and returns a reply that was saved without BeginReply. It returns nil if there is none.
func (s *Store) TakeReply(ctx context.Context, caller, key string) (saved []byte, err error) {
	id, now := replyID(caller, key), time.Now().UnixMicro()
	readCtx, cancel := s.db.readContext(ctx)
	defer cancel()
	found, err := s.db.query(readCtx, `SELECT 1 FROM replies WHERE id = $1 AND expires > $2`, id, now).find(new(int))
	if !found {
		return nil, s.db.wrap(err)
	}
	err = s.db.update(ctx, txOptions{lock: id, timeout: s.db.softTimeout()}, func(t *tx) error {
		_, err := t.query(ctx, `DELETE FROM replies WHERE id = $1 AND lease IS NULL RETURNING body`, id).find(&saved)
		return err
	})
	if err != nil {
		return nil, err
	}
	return saved, nil
}
