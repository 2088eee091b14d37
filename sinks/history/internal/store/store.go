package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Options name a database. They name either a file or a server.
type Options struct {
	// SQLite is the path of a file.
	SQLite string
	// Postgres gives a connection string. It is asked for each new connection, so that a password can change.
	Postgres func() (string, error)
	// ReadOnly neither creates nor migrates the database, and cannot write.
	ReadOnly bool
	// Log is told when a SQLite file has changed. It may be nil.
	Log *slog.Logger
}

// Store is one database. It connects at its first use, and after a failure at the next.
// It follows a SQLite file's path, when the file there is deleted or replaced.
type Store struct {
	*database
	dialect dialect
	// path is absolute, and empty for a server.
	path       string
	isReadOnly bool
	log        *slog.Logger
	isClosed   atomic.Bool

	subscribers subscribers
	// statusWrites has, by installKey, the value of installs.writes after its last write of statuses.
	statusWrites sync.Map
}

var _ Reader = (*Store)(nil)

// New touches no file and no network.
func New(opts Options) (*Store, error) {
	s := &Store{isReadOnly: opts.ReadOnly, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler))}
	switch {
	case opts.SQLite != "":
		path, err := filepath.Abs(opts.SQLite)
		if err != nil {
			return nil, err
		}
		s.dialect, s.path = sqliteFile(opts.SQLite), path
	case opts.Postgres != nil:
		s.dialect = postgresServer(opts.Postgres)
	default:
		return nil, errors.New("the history names no database")
	}
	s.database = join(s.path)
	return s, nil
}

// Ping opens the database if need be, and makes sure that it answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.head(ctx)
	return err
}

// dialect is all that differs between the two databases.
type dialect interface {
	// pools makes no connection.
	pools() (pools, error)
	// prepare comes before a store that writes connects.
	prepare()
	// openFiles notes which files the database has at present.
	openFiles(ctx context.Context) (*openFiles, error)
	// needsNewConnection reports whether a connection can keep failing with this error after its cause is gone.
	needsNewConnection(err error) bool
	// exists reports whether there is a database to connect to.
	exists() (bool, error)
	// checkWritable finds what a query that only reads would not.
	checkWritable(ctx context.Context, writers *sql.DB) error
	// tablesQuery lists the version table, and whichever tables would be in the way without it.
	tablesQuery() string
	// migrate creates or updates the schema, also while another replica does.
	migrate(ctx context.Context, db *sql.DB) error
	// beginMigration comes before a script that alters tables, or is empty.
	beginMigration() string
	// beginWrite is the first statement of a transaction, or empty.
	beginWrite() string
	// placeholders turns each "?" into what the database takes.
	placeholders(query string) string
	// useIndex follows a table in FROM. An empty name stands for the primary key.
	useIndex(name string) string
	// rowsPerInsert is how many rows one statement should carry.
	rowsPerInsert() int
	// explain says what to do about an error of the driver.
	explain(err error) error
}

// SetupError is a failure that lasts until a person acts. Its text says how.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

func (s *Store) explain(err error) error {
	if setup, ok := errors.AsType[*SetupError](err); ok {
		return setup
	}
	if err == nil {
		return nil
	}
	return s.dialect.explain(err)
}
