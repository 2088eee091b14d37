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
	"slices"
	"strings"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// sqliteFile is the dialect for the file at this path.
type sqliteFile string

// address has mode=rw, which never creates the file.
func (f sqliteFile) address() string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(filepath.Clean(string(f)))}).EscapedPath() +
		"?mode=rw&_pragma=busy_timeout(5000)&_pragma=temp_store(memory)"
}

func (f sqliteFile) pools() (pools, error) {
	readers, readErr := sql.Open("sqlite", f.address()+"&_pragma=query_only(true)")
	// An event leaves the backlog once it is written, so a commit must outlast a loss of power.
	writers, writeErr := sql.Open("sqlite", f.address()+"&_txlock=immediate&_pragma=synchronous(full)"+
		"&_pragma=cache_size(-16384)&_pragma=wal_autocheckpoint(8192)&_pragma=journal_size_limit(67108864)")
	if err := errors.Join(readErr, writeErr); err != nil {
		return pools{}, err
	}
	readers.SetMaxOpenConns(readerConnections)
	readers.SetMaxIdleConns(readerConnections)
	writers.SetMaxOpenConns(1)
	return pools{readers, writers}, nil
}

func (f sqliteFile) exists() (bool, error) {
	info, err := os.Stat(string(f))
	switch {
	case err == nil && info.IsDir():
		return false, &SetupError{fmt.Errorf("%s is a folder; name a file, such as %s", f, filepath.Join(string(f), "history.db"))}
	case err == nil:
		return true, nil
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(string(f)))
	}
	return false, f.explainFileError(err)
}

// checkWritable tries the folder, where SQLite makes its log.
func (f sqliteFile) checkWritable(context.Context, *sql.DB) error {
	file, err := os.CreateTemp(filepath.Dir(string(f)), ".jobherald-check-")
	if err == nil {
		err = errors.Join(file.Close(), os.Remove(file.Name()))
	}
	return f.explainFileError(err)
}

func (f sqliteFile) explainFileError(err error) error {
	if err == nil {
		return nil
	}
	return &SetupError{fmt.Errorf("cannot keep the history in %s: %w; its folder must exist, and jobherald must be allowed to write there", f, err)}
}

func (sqliteFile) tablesQuery() string {
	return `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`
}

// migrate has no lock, since goose has none for SQLite. If two processes meet, one's transaction fails, and its next attempt finds the work done.
func (f sqliteFile) migrate(ctx context.Context, db *sql.DB) error {
	// Only its owner may read it, since events hold Jobs' logs. O_EXCL matters too: closing a file that SQLite has open would drop its locks.
	file, err := os.OpenFile(string(f), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return f.explainFileError(err)
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return runMigrations(ctx, db, f, goose.DialectSQLite3, "sqlite")
}

func (sqliteFile) beginMigration() string { return "" }

func (sqliteFile) beginWrite() string { return "" }

func (sqliteFile) placeholders(query string) string { return query }

// useIndex is for a query that fits several indexes. Without statistics SQLite may then read a whole cluster for one run, and
// with those of ANALYZE it still reads a whole namespace for a rare type of event. ANALYZE also keeps writers out for seconds.
func (sqliteFile) useIndex(name string) string {
	if name == "" {
		return " NOT INDEXED"
	}
	return " INDEXED BY " + name
}

// rowsPerInsert is 1, because a prepared statement costs less to run again than a longer one to parse.
func (sqliteFile) rowsPerInsert() int { return 1 }

// primaryCode masks the detail of a result code.
const primaryCode = 0xff

// needsNewConnection covers a file that was read-only when it was opened, since SQLite then opens it for reading without a word,
// and one into which an older schema has been restored.
func (sqliteFile) needsNewConnection(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if ok && strings.Contains(failure.Error(), "no such table") {
		return true
	}
	return ok && slices.Contains([]int{
		sqlitelib.SQLITE_READONLY, sqlitelib.SQLITE_CANTOPEN, sqlitelib.SQLITE_PERM, sqlitelib.SQLITE_IOERR, sqlitelib.SQLITE_CORRUPT, sqlitelib.SQLITE_NOTADB,
	}, failure.Code()&primaryCode)
}

func (f sqliteFile) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", f, err)
	}
	var advice string
	switch failure.Code() & primaryCode {
	case sqlitelib.SQLITE_NOTADB:
		advice = "is damaged, or is no SQLite database; restore it from a backup, or move it away to begin a new history"
	case sqlitelib.SQLITE_CORRUPT:
		advice = "is damaged; restore it from a backup, or move it away to begin a new history"
	case sqlitelib.SQLITE_FULL:
		advice = "cannot grow, because its disk is full; make room or enlarge the volume, and consider a shorter keep"
	case sqlitelib.SQLITE_CANTOPEN, sqlitelib.SQLITE_READONLY, sqlitelib.SQLITE_PERM:
		advice = "cannot be opened for writing; jobherald must be allowed to write to it, and to its folder"
	case sqlitelib.SQLITE_IOERR:
		advice = "cannot be read or written; make sure that its disk is not full or failing, and is no network file system"
	default:
		return fmt.Errorf("%s: %w", f, err)
	}
	return &SetupError{fmt.Errorf("%s %s (%w)", f, advice, failure)}
}
