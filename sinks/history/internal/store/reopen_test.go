package store_test

import (
	"database/sql"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/test/postgres"
	"github.com/jobherald/jobherald/watcher/event"
)

func (d db) fail(series string) {
	d.Helper()
	d.write(job{Series: series}.Event(event.JobFailed))
}

func (d db) wantSeries(what, names string) {
	d.Helper()
	want(d, what, strings.Join(d.seriesNames(all, store.SeriesFilter{}), " "), names)
}

// afterCrash opens a copy of the files, and so has only what would outlast the process.
func (d db) afterCrash(path string) db {
	copied := filepath.Join(d.TempDir(), "copy.db")
	for _, suffix := range []string{"", "-wal"} {
		if content, err := os.ReadFile(path + suffix); err == nil {
			d.must(os.WriteFile(copied+suffix, content, 0o600))
		}
	}
	return open(d.T, store.Options{SQLite: copied, ReadOnly: true})
}

func newBackup(t *testing.T) string {
	backup := newSQLite(t)
	backup.fail("backup")
	backup.must(backup.Close())
	return backup.opts.SQLite
}

func TestTheHistoryFollowsItsPath(t *testing.T) {
	t.Parallel()
	remove := func(suffixes ...string) func(db, string) error {
		return func(_ db, path string) (err error) {
			for _, suffix := range suffixes {
				err = errors.Join(err, os.Remove(path+suffix))
			}
			return err
		}
	}
	const writer, reader, shutdown = "the writer", "the API", "the shutdown"
	for name, c := range map[string]struct {
		change      func(d db, path string) error
		seenFirstBy []string
		left, moved string
	}{
		"deleted":              {remove(""), []string{writer}, "", ""},
		"deleted with its log": {remove("", "-wal", "-shm"), []string{reader}, "", ""},
		"log deleted":          {remove("-wal"), []string{writer, reader}, "before", ""},
		"index deleted":        {remove("-shm"), []string{writer}, "before", ""},
		"moved":                {func(_ db, path string) error { return os.Rename(path, path+".old") }, []string{shutdown}, "", "before"},
		"replaced":             {func(d db, path string) error { return os.Rename(newBackup(d.T), path) }, []string{reader, shutdown}, "backup", ""},
	} {
		for _, first := range c.seenFirstBy {
			t.Run(name+", seen first by "+first, func(t *testing.T) {
				d := newSQLite(t)
				api, path := d.another(), d.opts.SQLite
				d.fail("before")
				api.wantSeries("at first", "before")
				d.must(c.change(d, path))
				switch first {
				case reader:
					api.wantSeries("what is left", c.left)
				case shutdown:
					d.must(errors.Join(api.Close(), d.Close()))
					d, api = d.another(), d.another()
				}
				d.fail("later")
				api.wantSeries("what the API has", strings.TrimSpace(c.left+" later"))
				d.afterCrash(path).wantSeries("what the disk has", strings.TrimSpace(c.left+" later"))
				if c.moved != "" {
					d.afterCrash(path+".old").wantSeries("what the moved file has", c.moved)
				}
			})
		}
	}
}

func TestALogThatCannotBeSavedInAMovedFileIsKept(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "history.db")
	d := open(t, store.Options{SQLite: path})
	d.fail("first")
	other := ok(sql.Open("sqlite", path))(d)
	reading := ok(other.BeginTx(t.Context(), nil))(d)
	d.must(reading.QueryRowContext(t.Context(), "SELECT count(*) FROM runs").Scan(new(int)))
	d.fail("second")
	d.must(errors.Join(os.Rename(path, path+".old"), d.Close(), reading.Rollback()))
	t.Cleanup(func() { _ = other.Close() })

	kept := ok(filepath.Glob(path + "-wal.unsaved-*"))(d)
	if len(kept) != 1 {
		t.Fatalf("these logs are kept: %v", kept)
	}
	d.must(os.Rename(kept[0], path+".old-wal"))
	d.afterCrash(path+".old").wantSeries("the moved file with its log", "first second")
}

func TestAWriteToAFileThatIsDeletedMeanwhileHasFailed(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	err := d.DuringWrite(t.Context(), func() error { return os.Remove(d.opts.SQLite) })
	if err == nil || !strings.Contains(err.Error(), "deleted or replaced during a write") {
		t.Errorf("the write gave %v", err)
	}
}

func TestOnlyAChangeOfTheFileIsLoggedAndEndsItsCursors(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	d := open(t, store.Options{SQLite: newBackup(t), Log: slog.New(slog.NewTextHandler(&log, nil))})
	cursor := ok(d.Start(t.Context(), time.Time{}))(d)
	d.fail("before")
	d.must(d.ExecAsWriter(t.Context(), "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"))
	d.must(os.Chtimes(d.opts.SQLite, minute(0), minute(0)))
	ids, _ := d.tail(all, store.EventFilter{}, cursor)
	want(d, "the new events, and the log", []any{len(ids), log.String()}, []any{1, ""})

	d.must(os.Remove(d.opts.SQLite))
	d.write(seriesEvents("later", "failed failed failed")...)
	_, err := d.EventsAfter(t.Context(), all, store.EventFilter{}, cursor, 1)
	want(d, "the cursor is refused", errors.Is(err, store.ErrBadCursor), true)
	want(d, "the warnings", strings.Count(log.String(), "has been deleted"), 1)
}

func TestAFileBehindALinkIsFollowedToo(t *testing.T) {
	t.Parallel()
	target, link := newBackup(t), filepath.Join(t.TempDir(), "link.db")
	d := open(t, store.Options{SQLite: link})
	d.must(os.Symlink(target, link))
	d.fail("before")
	d.must(os.Remove(target + "-wal"))
	d.fail("later")
	d.afterCrash(target).wantSeries("what the disk has", "backup before later")
}

// A server that is demoted keeps its sessions, as does one that is set to read only.
func TestTheWriterLeavesADemotedPrimary(t *testing.T) {
	t.Parallel()
	d := blankPostgres(t)
	next := ok(postgres.New(t.Context(), "fsync=off"))(d)
	t.Cleanup(func() { d.must(next.Close()) })
	first := ok(url.Parse(d.url()))(d)
	name, second := first.Path[1:], ok(url.Parse(ok(next.NewDatabase(t.Context()))(d)))(d)
	d.must(next.Exec(t.Context(), "ALTER DATABASE "+second.Path[1:]+" RENAME TO "+name))
	d.must(next.Exec(t.Context(), "ALTER USER jobherald PASSWORD '"+server.Password+"'"))
	promoted := open(t, storetest.Postgres(strings.Replace(d.url(), first.Host, second.Host, 1)))
	promoted.fail("before")

	both := open(t, storetest.Postgres(strings.Replace(d.url(), first.Host, first.Host+","+second.Host, 1)))
	both.fail("before")
	d.must(server.Exec(t.Context(), "ALTER DATABASE "+name+" SET default_transaction_read_only = on"))
	d.must(both.ExecAsWriter(t.Context(), "SET default_transaction_read_only = on"))
	both.wantSetupError(both.Write(t.Context(), seriesEvents("later", "failed")), "only reads")
	both.fail("later")
	promoted.wantSeries("what the new primary has", "before later")

	standby := d.another()
	standby.wantSeries("what the standby has", "before")
	standby.wantSetupError(standby.Check(t.Context()), "only reads")
}
