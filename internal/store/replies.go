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
)

func replyID(caller, key string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", caller, key)))
}

// BeginReply returns the reply saved under an idempotency key. If there is none, the caller now owns the key, and must
// end with SaveReply or AbandonReply.
func (s *Store) BeginReply(ctx context.Context, caller, key string, body run.Hash) (saved []byte, err error) {
	id, owner := replyID(caller, key), rand.Text()
	err = s.db.update(ctx, txOptions{lock: id, timeout: writeTimeout}, func(t *tx) error {
		var request []byte
		now := time.Now()
		found, err := queryRows(ctx, t, `SELECT request, body FROM replies WHERE id = $1 AND expires > $2`,
			id, now.UnixMicro()).find(&request, &saved)
		switch {
		case err != nil:
			return err
		case !found:
			return t.exec(`INSERT INTO replies (id, request, lease, expires) VALUES ($1, $2, $3, $4) ON CONFLICT (id)
				DO UPDATE SET request = excluded.request, lease = excluded.lease, expires = excluded.expires, body = NULL`,
				id, body[:], owner, now.Add(leaseTime).UnixMicro())
		case !bytes.Equal(request, body[:]):
			return ErrOtherBody
		case saved == nil:
			return ErrInFlight
		default:
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if saved == nil {
		s.leases.hold(lease{`UPDATE replies SET expires = $1 WHERE id = $2 AND lease = $3`, id, owner, time.Now()})
	}
	return saved, nil
}

// SaveReply keeps a reply for a while, even if ctx has ended.
func (s *Store) SaveReply(ctx context.Context, caller, key string, reply []byte, keep time.Duration) error {
	id := replyID(caller, key)
	s.leases.drop(id)
	return s.db.update(context.WithoutCancel(ctx), txOptions{lock: id, timeout: writeTimeout}, func(t *tx) error {
		return t.exec(`INSERT INTO replies (id, expires, body) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET lease = NULL, expires = excluded.expires, body = excluded.body`,
			id, time.Now().Add(keep).UnixMicro(), reply)
	})
}

// AbandonReply frees a key whose request failed, even if ctx has ended. After SaveReply it does nothing.
func (s *Store) AbandonReply(ctx context.Context, caller, key string) {
	id := replyID(caller, key)
	owner := s.leases.drop(id)
	if owner == "" {
		return
	}
	err := s.db.update(context.WithoutCancel(ctx), txOptions{lock: id, timeout: s.db.softTimeout()}, func(t *tx) error {
		return t.exec(`DELETE FROM replies WHERE id = $1 AND lease = $2`, id, owner)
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
	found, err := queryRows(readCtx, s.db, `SELECT 1 FROM replies WHERE id = $1 AND expires > $2`, id, now).find(new(int))
	if !found {
		return nil, s.db.wrap(err)
	}
	err = s.db.update(ctx, txOptions{lock: id, timeout: s.db.softTimeout()}, func(t *tx) error {
		_, err := queryRows(ctx, t, `DELETE FROM replies WHERE id = $1 AND lease IS NULL RETURNING body`, id).find(&saved)
		return err
	})
	if err != nil {
		return nil, err
	}
	return saved, nil
}
