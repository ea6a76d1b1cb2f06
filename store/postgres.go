package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	outageWait     = 10 * time.Second // how long an operation waits for a database that has gone away
	attemptTimeout = 30 * time.Second // after this a silent connection counts as lost
	postgresConns  = 16
	stateDiskFull  = "53100"
)

//go:embed postgres.sql
var postgresFormat1 string

type postgres struct {
	sql    *sql.DB
	writer string // with serial, it names a group, so that none is applied twice
	serial int64
}

func newPostgres(database *sql.DB) *postgres { return &postgres{sql: database, writer: keys.NewID("")} }

func openPostgres(ctx context.Context, address string) (*DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The driver's message quotes the URL, and cannot find the password in a broken one.
		return nil, fmt.Errorf("store: the URL is not valid, or names a file that cannot be read; %w such as postgres://user:password@host:5432/database?sslmode=verify-full, with special characters percent-encoded", ErrAddress)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = outageWait
	}
	db := &DB{sql: stdlib.OpenDB(*config), owned: true}
	db.name = "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	db.sql.SetMaxOpenConns(postgresConns)
	db.sql.SetMaxIdleConns(postgresConns)
	db.engine = newPostgres(db.sql)
	if err = db.sql.PingContext(ctx); err == nil { // a wrong address fails at once
		err = db.migrate(ctx)
	}
	return db.ready(err)
}

var postgresMigrations = []string{fmt.Sprintf(format1, `TEXT COLLATE "C"`, "BYTEA", "BIGINT") + postgresFormat1}

func (*postgres) migrations() []string { return postgresMigrations }

func (*postgres) exists(ctx context.Context, q querier) (exists bool, err error) {
	err = q.QueryRowContext(ctx, `SELECT count(*) > 0 FROM pg_tables WHERE tablename = 'toolcrib_meta' AND schemaname = current_schema()`).Scan(&exists)
	return exists, err
}

func (p *postgres) lock(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := p.sql.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	return finish(tx, err, func(tx *sql.Tx) error {
		// Commits go on beside this lock: they only append to what its holders read.
		// The timeout frees it from a replica that hangs.
		_, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '5s'; SELECT pg_advisory_xact_lock(hashtext('toolcrib ' || current_schema()))`)
		if err != nil {
			return err
		}
		return fn(tx)
	})
}

func (p *postgres) apply(ctx context.Context, g *group) (held []bool, unsealed int64, err error) {
	changes, err := jsontree.Marshal(g.changes)
	if err != nil {
		return nil, 0, err
	}
	p.serial++
	var format int
	var verdicts string
	var unconfirmed bool
	err = p.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		conn, err := p.sql.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		err = conn.QueryRowContext(ctx, `SELECT * FROM toolcrib_commit($1, $2, $3, $4, $5, $6, $7::TEXT::JSONB)`,
			len(postgresMigrations), p.writer, p.serial, g.lazy, g.now, sweepRows, string(changes)).Scan(&format, &verdicts, &unsealed)
		unconfirmed = unconfirmed || isOutage(err)
		return err
	})
	switch {
	case err != nil && unconfirmed:
		return nil, 0, fmt.Errorf("%w: %s", ErrUnconfirmed, err.Error())
	case err != nil:
		return nil, 0, err
	case len(verdicts) != len(g.changes):
		return nil, 0, errors.Join(checkFormat(format, p), errors.New("nothing was stored"))
	}
	for _, verdict := range verdicts {
		held = append(held, verdict == 'y')
	}
	return held, unsealed, nil
}

func (p *postgres) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	return p.sql.QueryContext(ctx, statement, args...)
}

func (*postgres) retry(ctx context.Context, fn func() error) error {
	return keepTrying(ctx, outageWait, 200*time.Millisecond, fn, func(err error) bool {
		return isOutage(err) || strings.HasPrefix(sqlState(err), "40") // rolled back for a rival
	})
}

// isOutage reports an error that says nothing of the statement, only of the connection.
func isOutage(err error) bool {
	if state := sqlState(err); state != "" {
		return strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P") || state == "53300"
	}
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, driver.ErrBadConn) || pgconn.SafeToRetry(err)
}

func (*postgres) shrink(context.Context) error { return nil } // autovacuum does

func (*postgres) close() error { return nil }
