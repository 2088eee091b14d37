package smoke

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestSQLiteKeepsARunAndWhoWasTold(t *testing.T) {
	e := harness.New(t)
	db := historydb.DB{SQLite: filepath.Join(t.TempDir(), "history.db")}
	e.Sinks = append(e.Sinks, db.Sink("history"))
	d := e.Start()
	e.Create(jobs.Real(e.Namespace, "migrate", "3"))
	e.Expect(d, harness.EventsByJob{"migrate": "started failed"})
	e.Must(d.Until(e.Context(), "the history", func() error {
		rows, err := historydb.Query[string](e.Context(), db, `SELECT r.outcome || ' ' || r.reason || ', ' || d.sink || ' ' || d.state
			FROM runs r JOIN events e ON e.seq = r.event_seq JOIN deliveries d ON d.event_id = e.id JOIN clusters c ON c.name = r.cluster
			WHERE r.name = 'migrate' AND EXISTS (SELECT 1 FROM series s WHERE s.name = r.series AND s.status LIKE '%"state":"failing"%')`)
		return errors.Join(err, await.That(strings.Join(rows, "; ") == "failed Error, exit code 3, hook delivered", "it has %q", rows))
	}))

	unused := historydb.DB{SQLite: filepath.Join(t.TempDir(), "history.db")}
	e.Sinks = []string{unused.Sink("history")}
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 0, "sink history: ok")
	_, err := os.Stat(unused.SQLite)
	harness.WantEqual(e, "check has made no database", errors.Is(err, fs.ErrNotExist), true)
}
