package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// A sqliteFile has one writing connection in each process, and its lock covers the whole database.
type sqliteFile struct {
	reader, writer *sql.DB
	path           string
	opened         fs.FileInfo
}

const sqliteTables = `SELECT name FROM sqlite_master WHERE type = 'table'`

var errGone = errors.New("it is no longer at its path")

func openSQLite(ctx context.Context, path string) (*database, error) {
	var opened fs.FileInfo
	path, err := filepath.Abs(path)
	if err == nil {
		if err := checkFiles(ctx, path); err != nil {
			return nil, err
		}
		err = create(path)
	}
	if err == nil {
		opened, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the store cannot be created: %w; set `store` to another place", err)
	}
	defer holdLog(path)() // in case the file is refused
	// The writer waits in begin, where it can be cancelled. None of these settings changes the file.
	f := sqliteFile{
		path: path, opened: opened,
		reader: pool(path, 4, "busy_timeout(1000)", "cache_size(-512)", "query_only(1)"),
		writer: pool(path, 1, "busy_timeout(50)", "synchronous(NORMAL)", "secure_delete(1)", "temp_store(MEMORY)",
			"wal_autocheckpoint(4000)", "journal_size_limit(4194304)"),
	}
	d := &database{
		dialect: f, name: path, reader: f.reader, writer: f.writer, ddl: strings.NewReplacer(), batchTimeout: writeTimeout,
		among:  ` IN (SELECT value FROM json_each($3))`,
		tables: sqliteTables,
		size: `SELECT (page_count - freelist_count) * page_size
			FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
	}
	format := func() error { return f.format(ctx) }
	if livesInLog(path) {
		format = func() error { return damaged(path, unreadableLog) }
	}
	if err := d.migrate(ctx, format); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// create makes the file before SQLite can, so that it is never readable by others.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func pool(path string, connections int, pragmas ...string) *sql.DB {
	return poolWith(path, connections, url.Values{"_pragma": pragmas, "_txlock": {"immediate"}})
}

func poolWith(path string, connections int, options url.Values) *sql.DB {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	db, _ := sql.Open("sqlite", uri.String()) // it fails only for an unknown driver
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// holdLog keeps a write-ahead log as it is. The last connection to close would copy the log into the file, damaged or
// not, and delete it. One that is read-only cannot, so it stays open until release.
func holdLog(path string) (release func()) {
	if sizeOf(beside(path, "-wal")) <= 0 {
		return func() {}
	}
	holder := poolWith(path, 1, url.Values{"mode": {"ro"}})
	_, _ = holder.Exec(`PRAGMA schema_version`) // it takes its lock even if it cannot read
	return func() { holder.Close() }
}

// format sets up an empty database.
func (f sqliteFile) format(ctx context.Context) error {
	if err := os.Chmod(f.path, 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return f.whenFree(ctx, func() error {
		_, err := f.writer.ExecContext(ctx,
			fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL`, pageSize))
		return err
	})
}

func (f sqliteFile) whenFree(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || f.diagnose(err) != locked || !sleep(ctx, time.Millisecond) {
			return err
		}
	}
}

func (f sqliteFile) begin(ctx context.Context, _ string, durable bool) (*tx, func(), error) {
	if durable { // SQLite goes on writing to a deleted file, where nothing outlives a restart
		if now, err := os.Stat(f.path); err != nil || !os.SameFile(now, f.opened) {
			return nil, nil, errGone
		}
	}
	conn, err := f.writer.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Once it has the lock, a transaction waits for nothing but the disk, so ctx does not reach its statements.
	t := &tx{ctx: context.WithoutCancel(ctx), statements: map[string]*sql.Stmt{}}
	done := func() {
		if durable {
			_, _ = conn.ExecContext(t.ctx, `PRAGMA synchronous = NORMAL`) // staying at FULL is only slower
		}
		conn.Close()
	}
	err = f.whenFree(ctx, func() (err error) {
		if durable {
			if _, err = conn.ExecContext(t.ctx, `PRAGMA synchronous = FULL`); err != nil {
				return err
			}
		}
		t.sql, err = conn.BeginTx(t.ctx, nil)
		return err
	})
	if err != nil {
		done()
		return nil, nil, err
	}
	return t, done, nil
}

func (sqliteFile) diagnose(err error) diagnosis {
	if errors.Is(err, context.DeadlineExceeded) {
		return locked // the writing connection was waiting for the lock on behalf of another transaction
	}
	if errors.Is(err, errGone) {
		return deleted
	}
	switch codeOf(err) {
	case codes.SQLITE_FULL:
		return diskFull
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return locked
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return corrupt
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return denied
	case codes.SQLITE_IOERR:
		return diskFailure
	default:
		return otherFailure
	}
}

// codeOf returns SQLite's primary code for an error, or 0 for any other.
func codeOf(err error) int {
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		return fault.Code() & 0xff
	}
	return 0
}

// secure copies the log into the file, as a log that has been cut cannot be told from one that lost its end in a power
// cut. The write after that begins the log anew, or its first part could be played over the newer file.
func (f sqliteFile) secure(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	_, _ = f.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(RESTART); PRAGMA user_version = 0`) // or else the log still has it
}

func (f sqliteFile) shrink(ctx context.Context) error {
	_, err := f.writer.ExecContext(ctx, `PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)`)
	if err != nil && f.diagnose(err) == locked {
		return nil // the space is used again in any case
	}
	return err
}
