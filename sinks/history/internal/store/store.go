package store

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"sync/atomic"
)

// Options name a database. They name either a file or a server.
type Options struct {
	// SQLite is the path of a file.
	SQLite string
	// Postgres is a connection string.
	Postgres string
	// PostgresSource, if set, takes the place of Postgres. It is asked for each new connection, so that a password can change.
	PostgresSource interface{ Value() (string, error) }
	// ReadOnly neither creates nor migrates the database, and cannot write.
	ReadOnly bool
}

// Store is one database. It connects at its first use, and after a failure at the next.
type Store struct {
	dialect    dialect
	isReadOnly bool
	// SQLite has one connection that writes. With PostgreSQL, two pools keep readers from holding up the writer.
	readers, writers *sql.DB

	opening chan struct{} // a lock that a context can give up on
	isOpen  atomic.Bool
	cursors cipher.AEAD // set before isOpen

	subscribers subscribers
}

var _ Reader = (*Store)(nil)

// New touches no file and no network.
func New(opts Options) (*Store, error) {
	s := &Store{isReadOnly: opts.ReadOnly, opening: make(chan struct{}, 1)}
	switch {
	case opts.SQLite != "":
		s.dialect = sqliteFile(opts.SQLite)
	case opts.PostgresSource != nil:
		s.dialect = postgresServer(opts.PostgresSource.Value)
	case opts.Postgres != "":
		s.dialect = postgresServer(func() (string, error) { return opts.Postgres, nil })
	default:
		return nil, errors.New("the history names no database")
	}
	var err error
	s.readers, s.writers, err = s.dialect.pools()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Ping opens the database if need be, and makes sure that it answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.head(ctx)
	return err
}

// Close ends the connections.
func (s *Store) Close() error {
	// The last connection to close folds SQLite's log into the file, and only the writer may.
	return errors.Join(s.readers.Close(), s.writers.Close())
}

// dialect is all that differs between the two databases.
type dialect interface {
	// pools makes no connection.
	pools() (readers, writers *sql.DB, err error)
	// exists reports whether there is a database to connect to.
	exists() (bool, error)
	// checkWritable finds what a query that only reads would not.
	checkWritable() error
	// tablesQuery lists the version table, and whichever tables would be in the way without it.
	tablesQuery() string
	// migrate creates or updates the schema, also while another replica does.
	migrate(ctx context.Context, db *sql.DB) error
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
