package store_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

func (d db) wantSetupError(err error, text string) {
	d.Helper()
	if _, needsPerson := errors.AsType[*store.SetupError](err); !needsPerson || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), server.Password) {
		d.Errorf("got %v, want a SetupError with %q and no password", err, text)
	}
}

// wantRefused also checks that a file is left as it was.
func (d db) wantRefused(text string) {
	d.Helper()
	before, _ := os.ReadFile(d.opts.SQLite)
	fresh := d.another()
	d.wantSetupError(fresh.Write(d.Context(), seriesEvents("new", "failed")), text)
	d.must(fresh.Close())
	after, _ := os.ReadFile(d.opts.SQLite)
	want(d, "the file is unchanged", slices.Equal(before, after), true)
}

func TestANewerDatabaseIsLeftAlone(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.write(seriesEvents("backup", "failed")...)
		d.exec("INSERT INTO jobherald_migrations (version_id, is_applied) VALUES (99, TRUE)")
		d.wantSetupError(d.Write(d.Context(), seriesEvents("new", "failed")), "upgrade jobherald")
		d.must(d.Close())
		d.wantRefused("schema 99")
		want(d, "the events", d.count("events"), 1)
	})
}

func TestAnotherProgramsDatabaseIsLeftAlone(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.exec("CREATE TABLE events (id INTEGER)")
		d.wantRefused(`another program's table "events"`)
	})
}

func TestReadingAndCheckingCreateNothing(t *testing.T) {
	onBothBlank(t, func(d db) {
		opts := d.opts
		opts.ReadOnly = true
		reader := open(d.T, opts)
		d.must(d.Check(d.Context()))
		d.wantSetupError(reader.Ping(d.Context()), "holds no history yet")
		want(d, "a file is there", ok(filepath.Glob(filepath.Dir(d.opts.SQLite)+"/my*"))(d), nil)
		d.write(seriesEvents("backup", "failed")...)
		want(d, "the runs once there is a history", len(reader.runNames(all, store.Filter{})), 1)
	})
}

func TestABadFileIsExplainedAndLeftAlone(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	d.write(seriesEvents("backup", "failed")...)
	d.must(d.Close())
	whole := ok(os.ReadFile(d.opts.SQLite))(d)
	const pageSize = 4096
	for _, content := range [][]byte{
		[]byte(strings.Repeat("no database\n", 500)), whole[:len(whole)/2],
		slices.Concat(whole[:pageSize], slices.Repeat([]byte{0xff}, len(whole)-pageSize)),
	} {
		d.must(os.WriteFile(d.opts.SQLite, content, 0o600))
		d.wantRefused("restore it from a backup")
	}
	open(t, store.Options{SQLite: t.TempDir()}).wantRefused("is a folder")
	open(t, store.Options{SQLite: filepath.Join(t.TempDir(), "unmounted", "history.db")}).wantRefused("its folder must exist")
}

func TestAFullDatabaseKeepsWhatItHasAndGoesOnOnceThereIsRoom(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.write(seriesEvents("backup", "failed")...)
		// Each gives the error of a full disk, without filling one.
		fill, makeRoom := "PRAGMA max_page_count = 1", "PRAGMA max_page_count = 1000000"
		if d.opts.SQLite == "" {
			fill = `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
				CREATE TRIGGER no_room BEFORE INSERT ON series EXECUTE FUNCTION no_room()`
			makeRoom = "DROP TRIGGER no_room ON series"
		}
		events := seriesEvents("sync", strings.Repeat("failed ", 20))
		d.must(d.ExecAsWriter(d.Context(), fill))
		d.wantSetupError(d.Write(d.Context(), events), "make room")
		want(d, "the runs while it is full", len(d.runNames(all, store.Filter{})), 1)
		d.must(d.ExecAsWriter(d.Context(), makeRoom))
		d.write(events...)
		want(d, "the rows afterwards", []int{d.count("events"), d.count("runs")}, []int{21, 21})
	})
}

func TestAWrongConnectionStringIsExplainedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	d := blankPostgres(t)
	for text, url := range map[string]string{
		"refuses the login":    strings.Replace(d.url(), "@", "x@", 1),
		"has no such database": strings.Replace(d.url(), "history_", "other_", 1),
		"percent-encode":       strings.Replace(d.url(), "jobherald:", "127.0.0.1:1/", 1),
		"has a bad option":     strings.Replace(d.url(), "disable", "perhaps", 1),
		"refuses a right":      d.url() + "&search_path=absent",
		"only reads":           d.url() + "&default_transaction_read_only=on",
	} {
		d.wantSetupError(open(t, storetest.Postgres(url)).Ping(t.Context()), text)
	}
}

// The driver fails alike for each try, as with and without TLS.
func TestAServerThatIsDownIsExplainedOnce(t *testing.T) {
	t.Parallel()
	sockets := t.TempDir()
	err := open(t, storetest.Postgres("user=u host="+sockets+","+sockets)).Ping(t.Context())
	if err == nil || strings.Count(err.Error(), "dial error") != 1 || strings.ContainsAny(err.Error(), "\n\t") {
		t.Errorf("the error is %q", err)
	}
}

// The fixtures stand for the databases that a release has made, so never regenerate one.
func (d db) loadFixture(name string) {
	file := "testdata/" + name + ".sqlite.sql"
	if d.opts.SQLite == "" {
		file = "testdata/" + name + ".postgres.sql"
	}
	d.exec(string(ok(os.ReadFile(file))(d)))
}

func TestSchema1Opens(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-1")
		series, run := d.series("invoices"), d.run("second")
		want(d, "the state", []any{series.State, series.Alert.Summary, series.LastRun.UID}, []any{event.StateFailing, run.Summary, "second"})
		want(d, "the series", []int{series.ConsecutiveFailures, series.Succeeded, series.Failed, int(series.MedianDuration.Seconds())}, []int{1, 1, 1, 60})
		want(d, "the run", []string{run.Cause.Reason, run.Deliveries[0].Sink, series.Trouble.ID}, []string{"OOMKilled", "chat", "second_failed"})
		want(d, "the list", d.seriesNames(all, store.SeriesFilter{States: []event.State{event.StateFailing}}), []string{"invoices"})
		want(d, "the runs of its cause", d.runNames(all, store.Filter{Cause: run.ShortCause()}), []string{run.Job.Name})
		want(d, "what a leader may close", d.knownSeries(leader), []string{"invoices"})
		d.writeAs(job{CreatedAt: series.LastEventAt}.Event(event.JobSucceeded), event.StateOK)
		want(d, "after a new success", []any{d.series("invoices").State, d.series("invoices").Succeeded}, []any{event.StateOK, 2})
	})
}

// In a rolling upgrade, the earlier release goes on using the tables, and takes them in an order of its own.
func TestAMigrationGetsPastAnEarlierRelease(t *testing.T) {
	for name, statements := range map[string][2]string{
		"a writer": {"UPDATE head SET seq = seq; UPDATE runs SET name = name", "UPDATE clusters SET seen_at = seen_at"},
		"a reader": {"SET LOCAL deadlock_timeout = '10s'; SELECT FROM series", "SELECT FROM clusters"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := blankPostgres(t)
			d.loadFixture("schema-1")
			pool := d.raw()
			earlier := ok(pool.BeginTx(d.Context(), nil))(d)
			ok(earlier.ExecContext(d.Context(), statements[0]))(d)
			migrated := make(chan error)
			go func() { migrated <- d.Ping(d.Context()) }()
			for isWaiting := false; !isWaiting; {
				const query = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
				d.must(pool.QueryRowContext(d.Context(), query).Scan(&isWaiting))
			}
			// If PostgreSQL does end the deadlock at the reader's cost, that reader's caller asks again.
			if _, err := earlier.ExecContext(d.Context(), statements[1]); name == "a writer" {
				d.must(err)
			}
			d.must(earlier.Rollback())
			d.must(<-migrated)
			want(d, "the state", d.series("invoices").State, event.StateFailing)
		})
	}
}

// In this fixture the CronJob backup has succeeded and then failed, and a Job of that name has then started.
func TestSchema1SplitsASeriesOfTwoKinds(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-1-kinds")
		var got []string
		for _, name := range []string{"backup", "hook", "gone", "once"} {
			for _, s := range ok(d.SeriesList(d.Context(), all, store.SeriesFilter{Name: name}, store.Page{}))(d).Items {
				runs := d.runNames(all, store.Filter{Series: name, Kind: s.Kind})
				got = append(got, fmt.Sprint(s.SeriesKey, " ", s.State, " ", len(runs), len(s.Latest), s.Succeeded, s.Failed, " ", s.Schedule))
			}
		}
		want(d, "the series", got, []string{
			"billing/CronJob/backup failing 2 2 1 1 0 2 * * *", "billing/Job/backup unknown 1 1 0 0 ", "billing/Hook/hook stuck 1 1 0 0 ",
			"billing/CronJob/gone deleted 0 0 0 0 ", "billing/Job/once unknown 1 1 0 1 ",
		})
		want(d, "the events", d.count("events"), 6)
	})
}

func TestSchema2Opens(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-2")
		series := d.series("invoices")
		want(d, "the series", []any{series.State, series.Alert.Acknowledged.By, series.Trouble.ID, series.Failed}, []any{event.StateFailing, "ada", "first_failed", 1})
		want(d, "the series of its alert", ok(d.SeriesOfAlert(d.Context(), all, series.Alert.ID, ""))(d).Name, "invoices")
		want(d, "the trouble", d.seriesNames(all, store.SeriesFilter{States: []event.State{store.AnyTrouble}}), []string{"invoices"})
		want(d, "from when there are records", ok(d.Clusters(d.Context(), all))(d)[0].RecordsFrom, series.Trouble.Time)
		want(d, "the run that has had no event", d.run("second").IsStuck, true)
		d.give(forgotten(*series.Trouble))
		want(d, "its last run once it is forgotten", d.series("invoices").LastRun.UID, "second")
	})
}

func TestTheRunsOfSchema2GetTheirExitCodes(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-2")
		failed := job{UID: "first", Labels: map[string]string{"exitCode": "9"}, Cause: exited("Error", 3)}.Event(event.JobFailed)
		failed.Data.Message = `{"exitCode":7}` + "\x00"
		d.exec("UPDATE events SET body = '" + string(ok(json.Marshal(failed))(d)) + "' WHERE id = 'first_failed'")
		want(d, "the cause", ok(d.FailuresByCause(d.Context(), all, store.Filter{}))(d)[0].Cause, "Error, exit code 3")
	})
}

func TestTheLatestRunsOfEachEarlierSchemaGetTheirPace(t *testing.T) {
	for _, fixture := range []string{"schema-1", "schema-2"} {
		t.Run(fixture, func(t *testing.T) {
			onBothBlank(t, func(d db) {
				d.loadFixture(fixture)
				var latest string
				for i, took := range []int{60, 60, 60, 600} {
					latest = fmt.Sprintf("succeeded false %[1]d %[1]d %d run-%d\n", 1000*(i+1), 1000*(i+1)+took, i) + latest
				}
				d.exec("UPDATE series SET latest = '" + latest + "'")
				latestRuns := d.series("invoices").Latest
				want(d, "the paces", []event.Anomaly{latestRuns[0].Pace, latestRuns[1].Pace}, []event.Anomaly{event.AnomalySlow, ""})
			})
		})
	}
}

func TestASilencedAlertOfSchema2ListsItsSilence(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-2")
		d.exec(`UPDATE series SET status = replace(status, '"acknowledged"', '"silenced"')`)
		series := d.series("invoices")
		want(d, "its silences", series.Silences, []event.Silence{{Mark: *series.Alert.Silenced}})
	})
}

func TestSchema3Opens(t *testing.T) {
	onBothBlank(t, func(d db) {
		d.loadFixture("schema-3")
		series := ok(d.SeriesOfAlert(d.Context(), all, "alert-of-invoices", ""))(d)
		want(d, "the series", []any{series.AllStates(), series.Silences[0].ID}, []any{[]event.State{event.StateFailing, event.StateSuspended}, "abc"})
		want(d, "the runs", []any{d.run("slow").Pace, d.run("failed").Deliveries[0].To}, []any{event.AnomalySlow, "#billing"})
		want(d, "those of a cause", len(d.runNames(all, store.Filter{Cause: "Error, exit code 1"})), 1)
	})
}

func TestARunWhoseEventWasStoredWithoutASeriesHasOne(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	d.write(job{UID: "a"}.Event(event.JobFailed))
	d.exec(`UPDATE events SET body = json_remove(body, '$.data.series')`)
	want(d, "its series", d.run("a").Series, &event.Series{Kind: event.SeriesCronJob, Name: "invoices"})
}
