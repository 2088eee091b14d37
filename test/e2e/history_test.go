package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// awaitList waits until the items of a list, each put in a line, are these, and the history has no notice.
func awaitList[T any](c apiClient, route string, line func(T) string, want ...string) {
	c.Helper()
	c.Until(route, func() error {
		var list struct {
			Items   []T
			Notices []struct{ Reason string }
		}
		answer := c.get(route)
		if err := json.Unmarshal([]byte(strings.TrimPrefix(answer, "200 ")), &list); err != nil {
			return fmt.Errorf("%s: %w", answer, err)
		}
		var got []string
		for _, item := range list.Items {
			got = append(got, line(item))
		}
		slices.Sort(got)
		return await.That(slices.Equal(got, want) && len(list.Notices) == 0, "it has %q and the notices %v, want %q", got, list.Notices, want)
	})
}

func seriesLine(s event.Status) string { return s.Name + " " + string(s.State) }
func runLine(r event.Data) string      { return r.Job.Name + " " + string(r.Job.Outcome) }
func alertLine(a event.Alert) string   { return a.Series.Name + " " + string(a.State) }

// overdueNow makes a Job that started an hour ago, and should have taken a minute.
func overdueNow(e *harness.Env, name string) *batchv1.Job {
	return e.Create(jobs.Foreign(e.Namespace, name, jobs.Annotated("jobherald/expected-duration", "1m")), jobs.Started(time.Now().Add(-time.Hour)))
}

func TestAHistoryThatIsRestoredFromAnOlderDumpIsPutRight(t *testing.T) {
	e := harness.New(t)
	database, url := withPostgres(e)
	e.ExtraConfig = "api: {" + adminAccess + "}"
	d := e.Start()
	api, dump := apiOf(e, d, adminToken), filepath.Join(e.TempDir(), "dump")
	breaks, late := e.CreateForeign("breaks", jobs.StartedNow()), overdueNow(e, "late")
	awaitList(api, "series", seriesLine, "breaks running", "late overdue")
	awaitList(api, "runs", runLine, "breaks unfinished", "late unfinished")
	e.Must(database.Client(e.Context(), "pg_dump", url, "--format=custom", "--file", dump))

	e.SetStatus(breaks, jobs.FailedNow())
	e.SetStatus(late, jobs.SucceededNow())
	e.CreateForeign("new", jobs.StartedNow())
	awaitList(api, "series", seriesLine, "breaks failing", "late ok", "new running")
	awaitList(api, "runs", runLine, "breaks failed", "late succeeded", "new unfinished")

	e.Until("the restore", func() error { // it can lose a deadlock to one of the daemon's transactions
		return database.Client(e.Context(), "pg_restore", url, "--clean", "--single-transaction", dump)
	})
	e.AwaitLog(d, "the history is older than what was written to it")
	awaitList(api, "alerts", alertLine, "breaks failing")
	awaitList(api, "series?state=running,overdue", seriesLine, "new running")
	awaitList(api, "runs?outcome=unfinished", runLine, "new unfinished")
	awaitList(api, "runs?outcome=failed", runLine, "breaks failed")
}

func TestAHistoryThatAReloadAddsIsToldHowThingsStand(t *testing.T) {
	e := harness.New(t)
	m := mountConfig(e)
	d := m.start()
	e.NewCronJob(e.Namespace, "yearly", batchv1.CronJobSpec{Schedule: fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month())})
	e.CreateForeign("broken", jobs.FailedNow())
	e.CreateForeign("done", jobs.SucceededNow())
	running := e.CreateForeign("going", jobs.StartedNow())
	e.Expect(d, harness.EventsByJob{"broken": "started failed", "done": "started succeeded", "going": "started"})

	e.Sinks = append(e.Sinks, historydb.DB{SQLite: filepath.Join(e.TempDir(), "history.db")}.Sink("history"))
	m.swap()
	e.AwaitMetric(d, goodReloads, 1)
	api := apiOf(e, serveHistory(e), adminToken)
	awaitList(api, "alerts", alertLine, "broken failing")
	awaitList(api, "series?state=failing,running,unknown", seriesLine, "broken failing", "going running", "yearly unknown")
	awaitList(api, "runs?outcome=unfinished", runLine, "going unfinished")
	api.want("series/"+e.Namespace+"/yearly", `^200 .*"nextRunAt":"`)
	api.want("series/"+e.Namespace+"/going", `"lastRun":\{"uid":"`+string(running.UID))
	api.want("/runs/"+string(running.UID), "(?s)^200 .*has not ended")

	e.SetStatus(running, jobs.FailedNow())
	api.want(verdictRoute(running), `^200 .*"outcome":"failed"`)
	awaitList(api, "alerts", alertLine, "broken failing", "going failing")
}

// Both processes find the log gone at the same moment, and each sets out to mend it.
func TestNoRunIsLostWhenTheDaemonAndServeBothMissTheLog(t *testing.T) {
	e := harness.New(t)
	database := filepath.Join(e.TempDir(), "history.db")
	e.Sinks, e.ExtraConfig = []string{historydb.DB{SQLite: database}.Sink("history")}, "api: {"+adminAccess+"}"
	apis := []apiClient{apiOf(e, e.Start(), adminToken), apiOf(e, serveHistory(e), adminToken)}
	var runs []string
	for i := range 20 {
		runs = append(runs, e.CreateForeign(fmt.Sprintf("job-%02d", i), jobs.SucceededNow()).Name+" succeeded")
		for _, api := range apis {
			awaitList(api, "runs", runLine, runs...)
		}
		e.Must(os.Remove(database + "-wal"))
		var asking sync.WaitGroup
		for _, api := range apis {
			asking.Go(func() { api.get("runs") })
		}
		asking.Wait()
	}
}

func serveHistory(e *harness.Env) *daemon.Daemon {
	e.ExtraConfig = "api: {" + adminAccess + "}"
	return startCommand(e, "serve", "--config", e.WriteConfig())
}
