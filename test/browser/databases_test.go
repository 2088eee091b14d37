package browser_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/samples"
	"github.com/jobherald/jobherald/test/postgres"
)

type database string

const sqlite, postgreSQL database = "SQLite", "PostgreSQL"

func onBoth(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for _, kind := range []database{sqlite, postgreSQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// onSamples runs the test on both databases, with anonymous access.
func onSamples(t *testing.T, test func(s *server, b *tab)) {
	onBoth(t, func(t *testing.T, kind database) {
		s := serveFrom(t, kind.withSamples(t), anonymous, "")
		test(s, s.newTab())
	})
}

var startPostgres = sync.OnceValues(func() (*postgres.Server, error) {
	server, err := postgres.New(context.Background(), "fsync=off")
	if err == nil {
		stopPostgres = func() { _ = server.Close() }
	}
	return server, err
})

func (kind database) empty(t *testing.T) historydb.DB {
	t.Helper()
	if kind == sqlite {
		return historydb.DB{SQLite: filepath.Join(t.TempDir(), "history.db")}
	}
	server, err := startPostgres()
	must(t, err)
	url, err := server.NewDatabase(t.Context())
	must(t, err)
	return historydb.DB{Postgres: url}
}

func (kind database) withSamples(t *testing.T) (db historydb.DB) {
	t.Helper()
	if kind == sqlite {
		content, err := sampleFile()
		must(t, err)
		db = kind.empty(t)
		must(t, os.WriteFile(db.SQLite, content, 0o600))
		return db
	}
	original, err := sampleDatabase()
	must(t, err)
	server, _ := startPostgres()
	db.Postgres, err = server.CopyDatabase(t.Context(), original)
	must(t, err)
	return db
}

// sampleFile is the content of a database. Writing it takes seconds, and copying it does not.
var sampleFile = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "jobherald-samples-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	db := historydb.DB{SQLite: filepath.Join(dir, "history.db")}
	if err := samples.Week(time.Now()).Save(context.Background(), db); err != nil {
		return nil, err
	}
	return os.ReadFile(db.SQLite)
})

// sampleDatabase is the URL of one to copy.
var sampleDatabase = sync.OnceValues(func() (string, error) {
	server, err := startPostgres()
	if err != nil {
		return "", err
	}
	url, err := server.NewDatabase(context.Background())
	if err != nil {
		return "", err
	}
	return url, samples.Week(time.Now()).Save(context.Background(), historydb.DB{Postgres: url})
})
