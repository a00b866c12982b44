package store

import (
	"bytes"
	"context"

	"github.com/klauspost/compress/s2"

	"tsugi/internal/buffer"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
)

// A run's messages are a tree of rows. A turn adds a row for each message. A long history that comes all at once is
// packed, many messages to a row, since SQLite's time goes by rows and pages.

// A key names a row within its run. Half of a hash is enough there: only the run's own caller could gain from a
// collision.
type key [16]byte

func keyOf(hash run.Hash) key { return key(hash[:len(key{})]) }

// A messageRow holds the messages after its parent's, up to the one whose key it has.
type messageRow struct {
	hash, parent, body []byte
	packed             bool
}

// endsRow reports whether a row ends at a message that has that many after it. A branch can begin only there, so one ends
// at each of the latest, which a client may yet change. Before those it goes by the key, so that a history falls into the
// same rows whichever process writes it, and from whichever message on.
func endsRow(k key, after int) bool {
	const latest, meanRow = 8, 32
	return after < latest || k[0]%meanRow == 0
}

// newMessageRow shares no memory with the messages.
func newMessageRow(k key, parent []byte, messages []llm.Message) messageRow {
	size := 0
	for i := range messages {
		size += len(messages[i].Source.Raw()) + 32 // the stored form has a few more names
	}
	if len(messages) == 1 {
		return messageRow{k[:], parent, writeMessage(&rawjson.Writer{B: make([]byte, 0, size)}, messages[0]).B, false}
	}
	w := (&rawjson.Writer{B: buffer.Get(size)}).Array()
	for _, message := range messages {
		writeMessage(w, message)
	}
	defer buffer.Put(w.EndArray().B)
	packed := s2.EncodeSnappy(buffer.Get(s2.MaxEncodedLen(len(w.B))), w.B)
	defer buffer.Put(packed)
	return messageRow{k[:], parent, bytes.Clone(packed), true}
}

// each visits what a row holds.
func (row messageRow) each(visit func(rawjson.Value)) error {
	if !row.packed {
		return read(row.body, visit)
	}
	array, err := s2.Decode(nil, row.body)
	if err != nil {
		return unreadable(err)
	}
	return read(array, func(all rawjson.Value) {
		for message := range all.Items() {
			visit(message)
		}
	})
}

// walk visits what the rows hold, from a root of the run's tree down to one key.
func (s *Store) walk(ctx context.Context, number int64, last []byte, visit func(rawjson.Value)) error {
	if len(last) == 0 {
		return nil
	}
	var row messageRow
	rooted := false
	err := s.db.query(ctx, `WITH RECURSIVE chain (hash, parent, depth) AS (
			SELECT hash, parent, 0 FROM messages WHERE run = $1 AND hash = $2
			UNION ALL
			SELECT m.hash, m.parent, depth + 1 FROM chain c JOIN messages m ON m.run = $1 AND m.hash = c.parent)
		SELECT c.parent, m.body, m.packed FROM chain c JOIN messages m ON m.run = $1 AND m.hash = c.hash ORDER BY depth DESC`,
		number, last).each(func() error {
		if rooted = rooted || row.parent == nil; !rooted {
			return ErrNoCheckpoint
		}
		return row.each(visit)
	}, &row.parent, &row.body, &row.packed)
	if err == nil && !rooted {
		return ErrNoCheckpoint
	}
	return err
}
