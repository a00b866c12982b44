package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/store/pgtest"
)

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want it to say %q", err, part)
		}
	}
}

func tryOpen(t *testing.T, location string) error {
	s, err := Open(t.Context(), location, config.Retention{}, slog.New(slog.DiscardHandler))
	if err == nil {
		s.Close()
	}
	return err
}

func TestManyProcessesCreateOneStore(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		race(6, func(int) {
			if err := tryOpen(t, location); err != nil {
				t.Error(err)
			}
		})
	})
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, "touched.db"), nil, 0o644))
	for _, name := range []string{"new.db", "touched.db"} {
		open(t, filepath.Join(dir, name))
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, _ := entry.Info(); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", entry.Name(), info.Mode())
		}
	}
}

func TestANewerStoreIsRefused(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		execute(t, s, `INSERT INTO tsugi_migrations VALUES (99)`)
		ok(t, s.Close())
		before, _ := os.ReadFile(location)
		wantMessage(t, tryOpen(t, location), "newer tsugi", "format 99")
		if after, _ := os.ReadFile(location); !bytes.Equal(before, after) {
			t.Error("it was changed")
		}
	})
}

func TestAFileThatIsNoStoreIsLeftAlone(t *testing.T) {
	filled := func(path string) []byte {
		s, a := open(t, path), newAgent("", "r")
		a.turn(s, "")
		ok(t, s.Close())
		data, _ := os.ReadFile(path)
		return data
	}
	for name, test := range map[string]struct {
		make func(path string)
		want string
	}{
		"text":      {func(path string) { ok(t, os.WriteFile(path, []byte("listen: 127.0.0.1:8088\n"), 0o644)) }, "damaged"},
		"truncated": {func(path string) { ok(t, os.WriteFile(path, filled(path)[:5000], 0o600)) }, "damaged"},
		"scribbled": {func(path string) {
			data := filled(path)
			copy(data[100:], prose(900))
			ok(t, os.WriteFile(path, data, 0o600))
		}, "damaged"},
		"scribbled at its end": {func(path string) {
			data := filled(path)
			copy(data[len(data)-4096:], prose(4096))
			ok(t, os.WriteFile(path, data, 0o600))
		}, "damaged"},
		"one byte": {func(path string) { ok(t, os.WriteFile(path, []byte("x"), 0o600)) }, "damaged"},
		"foreign": {func(path string) {
			db, _ := sql.Open("sqlite", path)
			defer db.Close()
			_, err := db.Exec(`CREATE TABLE runs (distance)`)
			ok(t, err)
		}, "another program's"},
		"folder": {func(path string) { ok(t, os.Mkdir(path, 0o700)) }, "set `store`"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tsugi.db")
			test.make(path)
			before, _ := os.ReadFile(path)
			wantMessage(t, tryOpen(t, path), path, test.want)
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("it was changed")
			}
		})
	}
}

func TestALogIsNotCopiedIntoADamagedFile(t *testing.T) {
	files := func(path string) (both [2]string) {
		for i, suffix := range []string{"", "-wal"} {
			data, _ := os.ReadFile(path + suffix) // one that is gone compares as empty
			both[i] = string(data)
		}
		return both
	}
	path := filepath.Join(t.TempDir(), "tsugi.db")
	ok(t, open(t, path).Close())
	s := open(t, path)
	execute(t, s, `INSERT INTO accounts VALUES ('day', 1, 1)`)
	killed := files(path)

	for _, intact := range []int{0, 100, 2048} {
		other := filepath.Join(t.TempDir(), "tsugi.db")
		before := [2]string{killed[0][:intact] + prose(len(killed[0])-intact), killed[1]}
		ok(t, os.WriteFile(other, []byte(before[0]), 0o600))
		ok(t, os.WriteFile(other+"-wal", []byte(before[1]), 0o600))
		if wantMessage(t, tryOpen(t, other), "damaged", "-wal"); files(other) != before {
			t.Errorf("with %d bytes intact, it was changed at the start", intact)
		}
	}
	s.db.damage.Store(new(errors.New("damaged")))
	if s.Close(); files(path) != killed {
		t.Error("it was changed at the end")
	}
}

func TestNothingIsWrittenAfterDamageIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tsugi.db")
	s, a := open(t, path), newAgent("", "r")
	a.turn(s, "")
	var storedLedger, size int
	const query = `SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'runs'`
	ok(t, s.db.reader.QueryRow(query).Scan(&storedLedger, &size))
	ok(t, s.Close())
	before, _ := os.ReadFile(path)
	s = open(t, path)
	copy(before[(storedLedger-1)*size:], prose(size))
	ok(t, os.WriteFile(path, before, 0o600))

	a.turn(s, "")
	wantMessage(t, s.flush(t.Context()), path, "damaged")
	_, err := s.ReleaseEffects(t.Context(), stepOf(a.id), deploy, nil)
	wantMessage(t, err, "damaged")
	wantMessage(t, s.Close(), "damaged")
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("it was changed")
	}
}

// outage checks that a store which cannot be written says why, releases no effect, and loses nothing.
func outage(t *testing.T, location, want string, start func(*Store) (end func())) {
	s, a := open(t, location), newAgent("", "r")
	a.turn(s, prose(50_000))
	ok(t, s.flush(t.Context()))
	end := start(s)
	a.keep = true
	waiting := a.turn(s, "")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	huge := append(deploy[:0:0], deploy...)
	huge[0].Arguments = fmt.Appendf(nil, `{"notes":%q}`, prose(8000))
	got, err := s.ReleaseEffects(ctx, stepOf(a.id), huge, nil)
	if wantMessage(t, err, want); got.Calls != nil {
		t.Error("an effect was released")
	}
	if state, _ := s.State(t.Context(), a.id); state == nil || state.Version != 2 {
		t.Errorf("state: %+v", state)
	}
	if s.flush(ctx) == nil {
		t.Error("the batch was written")
	}
	if _, err := s.Conversation(t.Context(), "", waiting); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a reply that is waiting to be written: %v", err)
	}
	end()
	ok(t, s.flush(t.Context()))
	wantExport(t, s, a)
	if count(t, s, "runs WHERE requests = 2") != 1 || release(t, s, a.id).Calls == nil {
		t.Error("the store did not go on")
	}
}

func TestFullDisk(t *testing.T) {
	outage(t, filepath.Join(t.TempDir(), "tsugi.db"), "disk is full", func(s *Store) func() {
		execute(t, s, `PRAGMA max_page_count = 1`) // SQLite then fails as it does on ENOSPC
		return func() { execute(t, s, `PRAGMA max_page_count = 1000000`) }
	})
}

func TestLockedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tsugi.db")
	outage(t, path, "locked by another program", func(*Store) func() {
		other := pool(path, 1)
		held, err := other.Begin()
		ok(t, err)
		return func() { ok(t, held.Rollback()); other.Close() }
	})
}

func TestDatabaseRestart(t *testing.T) {
	pgtest.Check(t, postgres())
	outage(t, running.Database(t), "cannot be reached", func(*Store) func() {
		ok(t, running.Crash())
		return func() { ok(t, running.Up()) }
	})
}

func TestAMigrationOutlastsADeadlock(t *testing.T) {
	pgtest.Check(t, postgres())
	location := running.Database(t)
	db, err := sql.Open("pgx", location)
	ok(t, err)
	defer db.Close()
	first, err := migrations.ReadFile("migrations/0001_create.sql")
	ok(t, err)
	_, err = db.Exec(strings.ReplaceAll(string(first), "BLOB", "BYTEA") + `CREATE TABLE tsugi_migrations AS SELECT 1 AS version`)
	ok(t, err)

	older, err := db.Begin()
	ok(t, err)
	_, err = older.Exec(`SET LOCAL deadlock_timeout = '1min'; DELETE FROM replies`) // so that the migration is the one to give way
	ok(t, err)
	opened := make(chan error)
	go func() { opened <- tryOpen(t, location+"&deadlock_timeout=500ms") }()
	for waiting := false; !waiting; time.Sleep(time.Millisecond) {
		ok(t, db.QueryRow(`SELECT EXISTS (SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'replies'::regclass)`).Scan(&waiting))
	}
	if _, err = older.Exec(`SET LOCAL lock_timeout = '10s'; DELETE FROM runs`); err != nil {
		t.Error(err)
	}
	ok(t, older.Rollback())
	ok(t, <-opened)
}

func TestABatchWhoseCommitWasLostCountsOnce(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		s.stop()
		s.workers.Wait()
		a.turn(s, "")
		written := s.queue.open
		ok(t, s.flush(t.Context()))
		s.queue.sealed = written
		if count(t, s, "runs WHERE requests = 1") != 1 {
			t.Error("it was counted twice")
		}
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	s, a := open(t, filepath.Join(t.TempDir(), "tsugi.db")), newAgent("", "r")
	s.stop()
	s.workers.Wait()
	for result := prose(4 << 20); a.turns < 12; {
		a.turn(s, result)
	}
	if q := &s.queue; q.open.size > contentLimit+5<<20 || q.dropped == 0 || len(q.open.requests) != 12 {
		t.Errorf("%d bytes and %d requests are queued", q.open.size, len(q.open.requests))
	}
	ok(t, s.flush(t.Context()))
	a.turn(s, "")
	wantExport(t, s, a)
}

func TestAPasswordIsNeverShown(t *testing.T) {
	pgtest.Check(t, postgres())
	good := running.Database(t)
	for _, url := range []string{strings.Replace(good, "tsugi@", "nobody:hunter2@", 1), "postgres://u:hunter2%@[:x/"} {
		if err := tryOpen(t, url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFailedStatementEndsItsTransaction(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		const insert = `INSERT INTO accounts (name, spent, updated) VALUES ($1, 0, 0)`
		for message, fail := range map[string]func(*tx){
			"accounts": func(w *tx) { w.exec(insert, "before") },
			"nowhere":  func(w *tx) { w.exists(`SELECT 1 FROM nowhere`) },
		} {
			err := s.db.update(t.Context(), txOptions{lock: budgetLock, timeout: writeTimeout}, func(w *tx) error {
				w.exec(insert, "before")
				fail(w)
				if w.exec(insert, "after") != 0 || w.exists(`SELECT 1 FROM accounts`) {
					t.Error("a statement ran after the failure")
				}
				return nil
			})
			wantMessage(t, err, message)
			if n := count(t, s, "accounts"); n != 0 {
				t.Errorf("%d rows were committed", n)
			}
		}
	})
}
