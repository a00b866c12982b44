package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// A server is a PostgreSQL database, which replicas share.
type server struct{ db *sql.DB }

func openPostgres(ctx context.Context, url string) (*database, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil { // which may quote the password
		return nil, errors.New("the store's URL cannot be read; write it as postgres://user:password@host:5432/database, " +
			"with any special characters percent-encoded")
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = patience
	}
	const connections = 16
	db := stdlib.OpenDB(*settings)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	d := &database{
		dialect: server{db}, shared: true, reader: db, writer: db, batchPatience: longPatience,
		name: fmt.Sprintf("postgres://%s:%d/%s", settings.Host, settings.Port, settings.Database),
		ddl:  strings.NewReplacer("BLOB", "BYTEA", "INTEGER PRIMARY KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),

		tables: `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`,
	}
	if err := d.migrate(ctx, func() error { return nil }); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (s server) begin(ctx context.Context, lock string, durable bool) (*tx, func(), error) {
	// At this level, each statement after the lock sees all that the lock's last holder wrote.
	began, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, nil, err
	}
	// The timeout frees the lock of a replica that has dropped off the network.
	t := &tx{sql: began, ctx: ctx}
	err = t.exec(`SELECT set_config('idle_in_transaction_session_timeout', '10s', true),
		CASE WHEN $2 AND current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END,
		pg_advisory_xact_lock(hashtextextended($1, 0))`, "tsugi/"+lock, durable)
	if err != nil {
		_ = began.Rollback() // err says more
		return nil, nil, err
	}
	return t, func() {}, nil
}

func (server) trouble(err error) trouble {
	fault, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return troubleAway
	}
	switch fault.Code {
	case "53100":
		return troubleFull
	case "55P03":
		return troubleLocked
	case "XX001", "XX002":
		return troubleCorrupt
	case "42501", "25006":
		return troubleDenied
	case "57P01", "57P02", "57P03":
		return troubleAway
	default:
		return troubleOther
	}
}

// size counts the content, since PostgreSQL keeps the space of deleted rows for new ones.
func (s server) size(ctx context.Context) (size int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT
		(SELECT COALESCE(SUM(length(body) + $1), 0) FROM messages) +
		(SELECT COALESCE(SUM(length(body) + COALESCE(length(checkpoint), 0) + $1), 0) FROM requests) +
		(SELECT COALESCE(SUM(COALESCE(length(checkpoint), 0) + $1), 0) FROM runs)`, rowOverhead).Scan(&size)
	return size, err
}

func (server) shrink(context.Context) error { return nil }
