package store

import (
	"cmp"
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
	writeTimeout = 5 * time.Second
	shortTimeout = 250 * time.Millisecond // see database.softTimeout
	longTimeout  = time.Minute            // for a write that no request is waiting for
)

// A dialect is all that differs between the databases.
type dialect interface {
	// begin starts a transaction that excludes all others with the same lock. The transaction must be ended, and then
	// done called.
	begin(ctx context.Context, lock string, durable bool) (t *tx, done func(), err error)
	// diagnose sorts an error of the driver.
	diagnose(err error) diagnosis
	// secure puts what has been committed where the loss of a log cannot undo it, as far as it can.
	secure(ctx context.Context)
	// shrink gives back the space of what has been deleted.
	shrink(ctx context.Context) error
}

// A diagnosis is what went wrong and what to do about it, in words that follow the store's name.
type diagnosis string

const (
	otherFailure diagnosis = "failed"
	diskFull     diagnosis = "cannot grow, as its disk is full; free some space, and tsugi goes on by itself"
	locked       diagnosis = "is locked by another program; tsugi goes on once that lets go"
	corrupt      diagnosis = "is damaged or is not a database, and has been left as it is; move it away, " +
		"with any -wal and -shm file beside it, and then start anew or from a copy"
	denied      diagnosis = "cannot be written; check its permissions, or set `store` to another place"
	diskFailure diagnosis = "cannot be read or written; check its disk for errors and free space"
	deleted     diagnosis = "has been deleted or moved; put it back, or stop tsugi, remove any -wal file beside it, and start anew"
	unreachable diagnosis = "cannot be reached; check that the server is running"
)

// A database is a connection to either kind.
type database struct {
	dialect
	name           string // for messages, so it holds no password
	shared         bool
	reader, writer *sql.DB
	ddl            *strings.Replacer // from the migrations' SQL to its own
	tables         string            // a query for the names of its tables
	size           string            // a quick query for the bytes that count against retention, or for more
	among          string            // a condition on a column: that it is among the JSON array of strings $3
	batchTimeout   time.Duration
	statements     sync.Map    // of the reader, by query
	stalled        atomic.Bool // the last transaction could not begin
	damage         atomic.Pointer[error]
}

func isPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

func connect(ctx context.Context, location string) (*database, error) {
	if isPostgres(location) {
		return openPostgres(ctx, location)
	}
	return openSQLite(ctx, location)
}

func (d *database) close() error {
	if !d.shared && d.damage.Load() != nil {
		defer holdLog(d.name)()
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// wrap turns an error of the driver into a message. After damage, nothing more is written.
func (d *database) wrap(err error) error {
	if _, plain := errors.AsType[plainError](err); plain || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	found := d.diagnose(err)
	err = fmt.Errorf("the store %s %s (%w)", d.name, found, err)
	if found == corrupt {
		d.damage.Store(&err)
	}
	return err
}

// A plainError is no failure of the database, so wrap leaves it as it is.
type plainError string

func (e plainError) Error() string { return string(e) }

// txOptions says how a transaction is to be made.
type txOptions struct {
	lock    string
	timeout time.Duration
	durable bool // it is on disk when it returns; all others survive a killed process, but not a power cut
}

// update runs work in a transaction, and commits it unless work or any of its statements fails.
func (d *database) update(ctx context.Context, options txOptions, work func(*tx) error) error {
	if damage := d.damage.Load(); damage != nil {
		return *damage
	}
	ctx, cancel := context.WithTimeout(ctx, options.timeout)
	defer cancel()
	t, done, err := d.begin(ctx, options.lock, options.durable)
	if !errors.Is(ctx.Err(), context.Canceled) {
		d.stalled.Store(err != nil)
	}
	if err != nil {
		return d.wrap(err)
	}
	defer done()
	defer t.sql.Rollback() //nolint:errcheck // after a commit it does nothing
	if err := work(t); t.err != nil || err != nil {
		return d.wrap(cmp.Or(t.err, err))
	}
	return d.wrap(t.sql.Commit())
}

// softTimeout is for what a request can go on without: enough for a store that is only busy, and little for one
// that has stopped.
func (d *database) softTimeout() time.Duration {
	if d.stalled.Load() {
		return shortTimeout
	}
	return writeTimeout
}

// A querier is a transaction, or the database outside of one.
type querier interface {
	query(ctx context.Context, query string, args ...any) resultSet
}

func (d *database) query(ctx context.Context, query string, args ...any) resultSet {
	statement, ok := d.statements.Load(query)
	if !ok {
		prepared, err := d.reader.PrepareContext(ctx, query)
		if err != nil {
			return resultSet{err: err}
		}
		if statement, ok = d.statements.LoadOrStore(query, prepared); ok {
			prepared.Close()
		}
	}
	return results(statement.(*sql.Stmt).QueryContext(ctx, args...))
}

// readContext bounds a read on a request's path. A file is not watched, since that costs a goroutine for each query.
func (d *database) readContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.shared {
		return context.WithTimeout(ctx, d.softTimeout())
	}
	return context.WithoutCancel(ctx), func() {}
}

// A tx is a transaction. As with a bufio.Writer, its first failure sticks: no later statement runs, and update returns
// that error in place of committing.
type tx struct {
	sql        *sql.Tx
	ctx        context.Context
	statements map[string]*sql.Stmt // each query is prepared once; nil if the driver sees to that
	err        error
}

func (t *tx) prepare(query string) *sql.Stmt {
	if t.err == nil && t.statements != nil && t.statements[query] == nil {
		t.statements[query], t.err = t.sql.PrepareContext(t.ctx, query)
	}
	return t.statements[query]
}

func (t *tx) query(_ context.Context, query string, args ...any) resultSet {
	switch statement := t.prepare(query); {
	case t.err != nil:
		return resultSet{err: t.err}
	case statement == nil:
		return results(t.sql.QueryContext(t.ctx, query, args...))
	default:
		return results(statement.QueryContext(t.ctx, args...))
	}
}

// exec returns how many rows the statement changed.
func (t *tx) exec(query string, args ...any) (changed int64) {
	var result sql.Result
	switch statement := t.prepare(query); {
	case t.err != nil:
	case statement == nil:
		result, t.err = t.sql.ExecContext(t.ctx, query, args...)
	default:
		result, t.err = statement.ExecContext(t.ctx, args...)
	}
	if t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// exists reports whether a SELECT 1 finds a row.
func (t *tx) exists(query string, args ...any) (found bool) {
	found, t.err = t.query(t.ctx, query, args...).find(new(int))
	return found
}

// sum returns the one number that a query gives, or 0 if it gives no row.
func (t *tx) sum(query string, args ...any) (n int64) {
	_, t.err = t.query(t.ctx, query, args...).find(&n)
	return n
}

// A resultSet is the rows of a query, or its error.
type resultSet struct {
	rows *sql.Rows
	err  error
}

func results(rows *sql.Rows, err error) resultSet { return resultSet{rows, err} }

// each scans every row into dest, and calls visit after each.
func (s resultSet) each(visit func() error, dest ...any) error {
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
func (s resultSet) find(dest ...any) (found bool, err error) {
	err = s.each(func() error { found = true; return nil }, dest...)
	return found, err
}

// one is find for a row that must exist.
func (s resultSet) one(dest ...any) error {
	found, err := s.find(dest...)
	if err == nil && !found {
		return ErrNotFound
	}
	return err
}

// safeName makes a name fit a column of either database, and keeps different names apart. PostgreSQL takes neither a NUL
// nor invalid UTF-8, and indexes nothing long.
func safeName(name string) string {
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
