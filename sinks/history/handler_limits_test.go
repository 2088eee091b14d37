package history

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

func numbered(format string, count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(words, ",")
}

func TestASelectorPastItsLimitsIsRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	s.write(failed("billing", "invoices"))
	for _, list := range []string{"runs", "events"} {
		route := list + "?selector="
		for _, selector := range []string{numbered("!k%d", 10), "k notin (" + numbered("v%d", 100) + ")"} {
			if got := s.get(200, "all", route+url.QueryEscape(selector)); !strings.Contains(got.body, "invoices") {
				t.Errorf("at the limit, %s gives %s", list, got.body)
			}
		}
		for selector, limit := range map[string]string{
			numbered("k%d", 11): "10 ", numbered("k%d", 600): "10 ",
			"k+in+(" + numbered("v%d", 101) + ")": "100 ", "j=v,k+in+(" + numbered("v%d", 100) + ")": "100 ",
		} {
			if got := s.get(400, "all", route+selector, "Accept", "text/event-stream, */*"); !strings.Contains(got.body, "selector: it may have "+limit) {
				t.Errorf("past the limit, %s gives %s", list, got.body)
			}
		}
	}
}

func TestARunHasOnlyItsLatestRetries(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	job := jobIn("billing", "loop")
	events := []event.Event{job.Event(event.JobStuck)}
	for i := range 101 {
		events = append(events, job.Event(event.JobRetrying))
		events[i+1].ID = fmt.Sprint("retry-", i)
	}
	s.write(events...)
	got := decode[struct{ Events []event.Event }](s, s.get(200, "all", "runs/loop")).Events
	if len(got) != 101 || got[0].Type != event.JobStuck || got[1].ID != "retry-1" {
		t.Errorf("the run has %d events, which begin with %s and %s", len(got), got[0].ID, got[1].ID)
	}
}

// A token with a pattern reads the table namespaces on every route. Here that never ends.
func TestOneCallersSlowReadsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		s := serve(t, usualAccess)
		s.write(failed("billing", "invoices"))
		s.crowd("sqlite", filepath.Join(s.dir, "history.db"),
			"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 'prod' AS cluster, 'data-eu' AS namespace FROM n WHERE i < 0", "application/json")
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		s := &served{T: t, dir: t.TempDir()}
		address, err := Postgres.NewDatabase(t.Context())
		s.must(err)
		s.sink, s.writer = fmt.Sprintf("{postgres: %q}", address), storetest.Open(t, storetest.Postgres(address))
		s.write(failed("billing", "invoices"))
		s.start(usualAccess)
		s.crowd("pgx", address, "SELECT text 'prod' AS cluster, text 'data-eu' AS namespace FROM pg_sleep(3600)", "text/event-stream")
	})
}

// crowd asks for events in the given form. A stream's read outlasts its request, so it is for a database where that costs no CPU.
func (s *served) crowd(driver, name, endless, accept string) {
	db, err := sql.Open(driver, name)
	s.must(err)
	defer db.Close()
	_, err = db.ExecContext(s.Context(), "DROP TABLE namespaces; CREATE VIEW namespaces AS "+endless)
	s.must(err)

	var arrived, ended atomic.Int32
	crowd := &served{T: s.T, server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Add(1)
		s.handler.ServeHTTP(w, r)
		ended.Add(1)
	}))}
	var asking sync.WaitGroup
	defer crowd.server.Close()
	defer asking.Wait()
	defer crowd.server.CloseClientConnections()
	const each = 8
	routes := []string{"runs", "series", "events", "/", "/timeline"}
	for _, route := range routes {
		for i := range each {
			asking.Go(func() {
				crowd.fetch(http.MethodGet, "data", fmt.Sprint(route, "?name=", i), "Accept", accept)
			})
		}
	}
	s.until("the crowd", func() bool { return int(arrived.Load()) == each*len(routes) })

	s.get(200, "all", "runs")
	s.get(200, "all", "runs/invoices?wait=1m")
	s.follow("all", "since=2001-01-01", "").expect("billing/invoices")
	if got := s.fetch(http.MethodGet, "all", "/runs/invoices"); got.status != http.StatusOK || ended.Load() > 0 {
		s.Errorf("the page has the status %d, after %d of the slow reads have ended", got.status, ended.Load())
	}
}
