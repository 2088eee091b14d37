package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// openFiles are a SQLite database and its two log files, as they were when they were opened. SQLite goes on writing
// to a file that has lost its name, and applies a log to whatever file has taken that name. It is nil for a server.
type openFiles struct {
	// anchor is one connection that stays open, so that SQLite keeps the logs, and no other file gets their inodes.
	anchor               *sql.DB
	database, log, index openFile
}

type openFile struct {
	path string
	info fs.FileInfo // nil if there was no file
}

func fileAt(path string) openFile {
	info, _ := os.Stat(path)
	return openFile{path, info}
}

func (f openFile) hasChanged() bool {
	now, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f.info != nil
	}
	return err == nil && !os.SameFile(f.info, now)
}

func (f openFile) isInPlace() bool { return f.info != nil && !f.hasChanged() }

// logPaths are beside the file that a link leads to.
func (f sqliteFile) logPaths() []string {
	path, err := filepath.EvalSymlinks(string(f))
	if err != nil {
		path = string(f)
	}
	return []string{path + "-wal", path + "-shm"}
}

// prepare mends what an earlier file has left of its logs.
func (f sqliteFile) prepare() {
	const ownerWrites = 0o200
	isWritable := func(file fs.FileInfo) bool { return file.Mode()&ownerWrites != 0 }
	database, err := os.Stat(string(f))
	for _, path := range f.logPaths() {
		// What cannot be mended shows when the database is opened.
		switch log := fileAt(path).info; {
		case log == nil:
		case errors.Is(err, fs.ErrNotExist):
			_ = os.Remove(path)
		case err == nil && isWritable(database) && !isWritable(log): // SQLite gave it the mode of a read-only database
			_ = os.Chmod(path, log.Mode()|ownerWrites)
		}
	}
}

func (f sqliteFile) openFiles(ctx context.Context) (*openFiles, error) {
	anchor, err := sql.Open("sqlite", f.address()+"&_pragma=query_only(true)")
	if err != nil {
		return nil, err
	}
	files := &openFiles{anchor: anchor, database: fileAt(string(f))}
	// An interrupted connection would be closed.
	if _, err := anchor.ExecContext(context.WithoutCancel(ctx), versionQuery); err != nil {
		return nil, errors.Join(err, anchor.Close())
	}
	logs := f.logPaths()
	files.log, files.index = fileAt(logs[0]), fileAt(logs[1])
	return files, nil
}

func (f *openFiles) haveChanged() bool {
	return f != nil && (f.database.hasChanged() || f.log.hasChanged() || f.index.hasChanged())
}

// awaitTurn keeps other processes, such as `jobherald serve`, from mending the files until end is called. Two at once would each open
// the log with another index, and lose writes. The lock is on the folder, which stays. Where it cannot be had, the mending goes on without.
func (f *openFiles) awaitTurn(ctx context.Context) (end func()) {
	const patience, interval = 10 * time.Second, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	lock := flock.New(filepath.Dir(f.log.path), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, interval)
	return func() { _ = lock.Close() }
}

// retire saves what the log holds in the file that it belongs to, wherever that is by now, and removes the logs.
func (f *openFiles) retire(log *slog.Logger) error {
	var isBusy bool
	var frames, saved int
	err := f.anchor.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBusy, &frames, &saved)
	hasUnsavedLog := (err != nil || isBusy) && !f.log.hasChanged()
	switch {
	case f.database.hasChanged() && hasUnsavedLog:
		kept := fmt.Sprint(f.log.path, ".unsaved-", time.Now().Unix())
		if err := os.Rename(f.log.path, kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		log.Warn("the history's file has been deleted, moved or replaced while another program used it; to make the old file whole, give it the kept log as its -wal",
			"path", f.database.path, "kept", kept)
	case f.database.hasChanged():
		log.Warn("the history's file has been deleted, moved or replaced; its runs are not in the history", "path", f.database.path)
	case err != nil:
		return err
	case isBusy:
		return errors.New("its log has been deleted, and cannot be saved while another program uses the database")
	default:
		log.Warn("the history's -wal or -shm file has been deleted or replaced; its content has been saved", "path", f.database.path)
	}
	// If only one of the two is new, it was made to fit the old one, and goes too. A new database may have brought its own log.
	isOldPair := !f.database.hasChanged() && (f.log.isInPlace() || f.index.isInPlace())
	var errs []error
	for _, file := range []openFile{f.log, f.index} {
		if isOldPair || file.isInPlace() {
			if err := os.Remove(file.path); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func (f *openFiles) close() error {
	if f == nil {
		return nil
	}
	return f.anchor.Close()
}
