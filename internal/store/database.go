package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// How long a write waits for a store that is locked or silent.
const (
	patience      = 5 * time.Second
	shortPatience = 250 * time.Millisecond // see database.spare
	longPatience  = time.Minute            // for a write that no request is waiting for
)

// A dialect is all that differs between the databases.
type dialect interface {
	// begin starts a transaction that excludes all others with the same lock. The transaction must be ended, and then
	// done called.
	begin(ctx context.Context, lock string, durable bool) (t *tx, done func(), err error)
	// trouble sorts an error of the driver.
	trouble(err error) trouble
	// size returns the bytes that count against retention.
	size(ctx context.Context) (int64, error)
	// shrink gives back the space of what has been deleted.
	shrink(ctx context.Context) error
}

// A trouble is what went wrong and what to do about it, in words that follow the store's name.
type trouble string

const (
	troubleOther   trouble = "failed"
	troubleFull    trouble = "cannot grow, as its disk is full; free some space, and tsugi goes on by itself"
	troubleLocked  trouble = "is locked by another program; tsugi goes on once that lets go"
	troubleCorrupt trouble = "is damaged or is not a database, and has been left as it is; move it away, " +
		"with any -wal file beside it, and then start anew or from a copy"
	troubleDenied trouble = "cannot be written; check its permissions, or set `store` to another place"
	troubleDisk   trouble = "cannot be read or written; check its disk for errors and free space"
	troubleGone   trouble = "has been deleted or moved; put it back, or restart tsugi"
	troubleAway   trouble = "cannot be reached; check that the server is running"
)

// A database is a connection to either kind.
type database struct {
	dialect
	name           string // for messages, so it holds no password
	shared         bool
	reader, writer *sql.DB
	ddl            *strings.Replacer // from the migrations' SQL to its own
	tables         string            // a query for the names of its tables
	batchPatience  time.Duration
	statements     sync.Map    // of the reader, by query
	stalled        atomic.Bool // the last transaction could not begin
	damage         atomic.Pointer[error]
}

func connect(ctx context.Context, location string) (*database, error) {
	open := openSQLite
	if strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://") {
		open = openPostgres
	}
	return open(ctx, location)
}

func (d *database) close() error {
	if !d.shared && d.damage.Load() != nil {
		defer holdLog(d.name)()
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// explain turns an error of the driver into a message. After damage, nothing more is written.
func (d *database) explain(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	}
	if _, ok := errors.AsType[verdict](err); ok {
		return err
	}
	trouble := d.trouble(err)
	err = fmt.Errorf("the store %s %s (%w)", d.name, trouble, err)
	if trouble == troubleCorrupt {
		d.damage.Store(&err)
	}
	return err
}

// A verdict is an error that is an answer, and no fault of the database.
type verdict string

func (v verdict) Error() string { return string(v) }

// A write says how a transaction is to be made.
type write struct {
	lock     string
	patience time.Duration
	durable  bool // it is on disk when it returns; all others survive a killed process, but not a power cut
}

// update runs work in a transaction, and commits it unless work fails.
func (d *database) update(ctx context.Context, w write, work func(*tx) error) error {
	if damage := d.damage.Load(); damage != nil {
		return *damage
	}
	ctx, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	t, done, err := d.begin(ctx, w.lock, w.durable)
	if !errors.Is(ctx.Err(), context.Canceled) {
		d.stalled.Store(err != nil)
	}
	if err != nil {
		return d.explain(err)
	}
	defer done()
	defer t.sql.Rollback() //nolint:errcheck // after a commit it does nothing
	if err := work(t); err != nil {
		return d.explain(err)
	}
	return d.explain(t.sql.Commit())
}

// spare is the patience for what a request can go on without: enough for a store that is only busy, and little for one
// that has stopped.
func (d *database) spare() time.Duration {
	if d.stalled.Load() {
		return shortPatience
	}
	return patience
}

// A querier is a transaction, or the database outside of one.
type querier interface {
	query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (d *database) query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, ok := d.statements.Load(query)
	if !ok {
		prepared, err := d.reader.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if statement, ok = d.statements.LoadOrStore(query, prepared); ok {
			prepared.Close()
		}
	}
	return statement.(*sql.Stmt).QueryContext(ctx, args...)
}

// brief bounds a read on a request's path. A file is not watched, since that costs a goroutine for each query.
func (d *database) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.shared {
		return context.WithTimeout(ctx, d.spare())
	}
	return context.WithoutCancel(ctx), func() {}
}

// A tx is a transaction. It prepares each query once, unless its driver does.
type tx struct {
	sql        *sql.Tx
	ctx        context.Context
	statements map[string]*sql.Stmt // nil if the driver keeps them
}

func (t *tx) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = t.statements[query]; statement == nil {
		statement, err = t.sql.PrepareContext(t.ctx, query)
		t.statements[query] = statement
	}
	return statement, err
}

func (t *tx) query(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	if t.statements == nil {
		return t.sql.QueryContext(t.ctx, query, args...)
	}
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(t.ctx, args...)
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.run(query, args)
	return err
}

// insert reports whether a statement added a row.
func (t *tx) insert(query string, args ...any) (bool, error) {
	result, err := t.run(query, args)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (t *tx) run(query string, args []any) (sql.Result, error) {
	if t.statements == nil {
		return t.sql.ExecContext(t.ctx, query, args...)
	}
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(t.ctx, args...)
}

// A selection is a query that has been sent.
type selection struct {
	rows *sql.Rows
	err  error
}

func ask(ctx context.Context, q querier, query string, args ...any) selection {
	rows, err := q.query(ctx, query, args...) //nolint:rowserrcheck // each does
	return selection{rows, err}
}

// each scans every row into dest, and calls visit after each.
func (s selection) each(visit func() error, dest ...any) error {
	if s.err != nil {
		return s.err
	}
	defer s.rows.Close()
	for s.rows.Next() {
		if err := s.rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return s.rows.Err()
}

// find scans the one row that there may be.
func (s selection) find(dest ...any) (found bool, err error) {
	err = s.each(func() error { found = true; return nil }, dest...)
	return found, err
}

// one is find for a row that must exist.
func (s selection) one(dest ...any) error {
	found, err := s.find(dest...)
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}

// text makes a name fit a column of either database, and keeps different names apart. PostgreSQL takes neither a NUL
// nor invalid UTF-8, and indexes nothing long.
func text(name string) string {
	const longest = 400
	if len(name) <= longest && utf8.ValidString(name) && !strings.Contains(name, "\x00") {
		return name
	}
	start := strings.ReplaceAll(strings.ToValidUTF8(name[:min(len(name), longest/2)], ""), "\x00", "")
	return fmt.Sprintf("%s~%.12x", start, sha256.Sum256([]byte(name)))
}

// blob makes no bytes a NULL, in both drivers.
func blob(b []byte) any {
	if len(b) == 0 {
		return nil
	}
	return b
}
