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
	"sync"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

const sqliteReaders = 4

// sqliteFile is the dialect for the file at this path.
type sqliteFile string

func (f sqliteFile) pools() (readers, writers *sql.DB, err error) {
	// mode=rw never creates the file.
	common := "file:" + (&url.URL{Path: filepath.ToSlash(filepath.Clean(string(f)))}).EscapedPath() +
		"?mode=rw&_pragma=busy_timeout(5000)&_pragma=temp_store(memory)"
	readers, readErr := sql.Open("sqlite", common+"&_pragma=query_only(true)")
	// An event leaves the backlog once it is written, so a commit must outlast a loss of power.
	writers, writeErr := sql.Open("sqlite", common+"&_txlock=immediate&_pragma=synchronous(full)"+
		"&_pragma=cache_size(-16384)&_pragma=wal_autocheckpoint(8192)&_pragma=journal_size_limit(67108864)")
	if err := errors.Join(readErr, writeErr); err != nil {
		return nil, nil, err
	}
	readers.SetMaxOpenConns(sqliteReaders)
	readers.SetMaxIdleConns(sqliteReaders)
	writers.SetMaxOpenConns(1)
	return readers, writers, nil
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
func (f sqliteFile) checkWritable() error {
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

// migratingSQLite keeps apart the sink and the API of one process. goose has no lock for SQLite.
// If two processes meet, one's transaction fails, and its next attempt finds the work done.
var migratingSQLite sync.Mutex

func (f sqliteFile) migrate(ctx context.Context, db *sql.DB) error {
	migratingSQLite.Lock()
	defer migratingSQLite.Unlock()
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
	return runMigrations(ctx, db, goose.DialectSQLite3, "sqlite")
}

func (sqliteFile) beginWrite() string { return "" }

func (sqliteFile) placeholders(query string) string { return query }

// useIndex decides for SQLite, which keeps no statistics to choose by.
func (sqliteFile) useIndex(name string) string {
	if name == "" {
		return " NOT INDEXED"
	}
	return " INDEXED BY " + name
}

// rowsPerInsert is 1, because a prepared statement costs less to run again than a longer one to parse.
func (sqliteFile) rowsPerInsert() int { return 1 }

func (f sqliteFile) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", f, err)
	}
	const primaryCode = 0xff
	var advice string
	switch failure.Code() & primaryCode {
	case sqlitelib.SQLITE_NOTADB:
		advice = "is damaged, or is no SQLite database; restore it from a backup, or move it away to begin a new history, and restart"
	case sqlitelib.SQLITE_CORRUPT:
		advice = "is damaged; restore it from a backup, or move it away to begin a new history, and restart"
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
