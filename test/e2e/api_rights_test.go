package e2e

import (
	"bufio"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// writeLogsAndEvents stores what needs a real node to come about.
func writeLogsAndEvents(e *harness.Env, db historydb.DB) {
	now := time.Now()
	of := func(name, key string, eventType event.Type, data event.Data) event.Event {
		data.Cluster, data.Series = "test", &event.Series{Kind: event.SeriesCronJob, Name: name}
		data.Job = &event.Job{Namespace: e.Namespace, Name: name, UID: name, Outcome: event.OutcomeUnfinished, CreatedAt: now}
		data.CronJob = &event.CronJob{Namespace: e.Namespace, Name: name, UID: "of-" + name, Schedule: "17 3 1 1 SUN"}
		return event.New(name+"_"+key, eventType, now, data)
	}
	events := []event.Event{
		of("prints", "printed-1", event.JobProgress, event.Data{Summary: "at a-printed-note", Progress: &event.Progress{Done: 1, Total: 2, Note: "a-printed-note"}}),
		of("prints", "retrying-1", event.JobRetrying, event.Data{Summary: "retrying", Cause: &event.Cause{Reason: "Error", LogTail: "a-log-line"}}),
		of("mounts", "stuck-ContainerCreating-1", event.JobStuck, event.Data{
			Summary: "stuck: an-events-text", Reason: "ContainerCreating", Message: "an-events-text", Cause: &event.Cause{Reason: "FailedMount", Message: "an-events-text"},
		}),
	}
	// With these statuses the series belong to another install, so the daemon leaves their runs open.
	e.Must(historydb.Write(e.Context(), db, events, historydb.StatusOf(events[1], event.StateRetrying), historydb.StatusOf(events[2], event.StateStuck)))
	e.Must(historydb.WriteDeliveries(e.Context(), db, []historydb.Delivery{
		{Cluster: "test", UID: "prints", EventID: "prints_retrying-1", Sink: "hook", State: "dead", At: now, Reason: "400: an-echo"},
	}))
}

// replay gives the stream up to the event that has last in it.
func (c apiClient) replay(last string) (text string) {
	response, err := c.open("events?since=1h", "text/event-stream")
	c.Must(err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); !strings.Contains(text, last) && lines.Scan(); {
		text += lines.Text()
	}
	return text
}

func TestTheClustersTokensShowNoMoreThanTheClusterWould(t *testing.T) {
	e := harness.New(t)
	const pods, logs, events, cronJobs = "list pods", "get pods/log", "list events", "list cronjobs"
	every, other := []string{pods, logs, events, cronJobs}, e.NewNamespace("other")
	callers := map[*cluster.Account][]string{}
	for _, rights := range [][]string{nil, {pods}, {pods, logs}, {pods, events, cronJobs}, every} {
		account, err := e.Cluster.NewAccount(e.Context())
		e.Must(err)
		e.Allow(account, "list jobs", "")
		for _, right := range every {
			e.Allow(account, right, map[bool]string{true: e.Namespace, false: other}[slices.Contains(rights, right)])
		}
		callers[account] = rights
	}
	e.Must(e.Account.Grant(e.Context(), cluster.ReviewRole, ""))

	db := historydb.DB{SQLite: filepath.Join(e.TempDir(), "history.db")}
	writeLogsAndEvents(e, db)
	e.Sinks, e.ExtraConfig = []string{db.Sink("history")}, "api: {kubernetes: true, "+adminAccess+"}"
	d := e.Start()
	leaves := func(text string) jobs.Option {
		return func(job *batchv1.Job) { job.Spec.Template.Annotations[cluster.TerminationMessage] = text }
	}
	admin := apiOf(e, d, adminToken)
	answered := e.Create(jobs.Real(e.Namespace, "answers", "0", leaves("a-result"), asksForResult))
	admin.want(verdictRoute(answered), "a-result")
	broken := e.Create(jobs.Real(e.Namespace, "breaks", "3", leaves("some-last-words")))
	admin.want(verdictRoute(broken), "some-last-words")

	needs := map[string][]string{
		"some-last-words": {pods}, "exit code 3": {pods}, e.AwaitPod(broken, "Failed").Name: {pods}, "a-result": {pods},
		"a-printed-note": {logs}, "a-log-line": {pods, logs}, "an-events-text": {pods, events}, "FailedMount": {pods, events},
		"17 3 1 1 SUN": {cronJobs}, "an-echo": every,
	}
	for account, rights := range callers {
		api := apiOf(e, d, account.Config.BearerToken)
		e.Until("the rights", func() error { return await.That(strings.Contains(api.get("runs"), "breaks"), "they do not hold") })
		e.Environment = []string{"JOBHERALD_TOKEN=" + api.token, "JOBHERALD_SERVER=" + api.server}
		table := e.Exec("history", "-A")
		answers := map[string]string{
			"the API":  api.replay(string(broken.UID)+"_verdict") + api.get(verdictRoute(broken)) + api.get(verdictRoute(answered)),
			"the page": api.get("/") + api.get("/timeline"),
		}
		for _, name := range []string{"answers", "breaks", "prints", "mounts"} {
			uid := map[string]string{"answers": string(answered.UID), "breaks": string(broken.UID), "prints": name, "mounts": name}[name]
			for _, route := range []string{"runs/" + uid, "series/" + e.Namespace + "/" + name} {
				answers["the API"] += api.get(route)
				answers["the page"] += api.get("/" + route)
			}
		}
		answers["the API"] += api.get("runs") + api.get("series") + api.get("alerts") + api.get("events") + table.Stdout + e.Exec("history", "-A", "-o", "json").Stdout
		for where, got := range answers {
			for text, needed := range needs {
				isAllowed := !slices.ContainsFunc(needed, func(right string) bool { return !slices.Contains(rights, right) })
				if strings.Contains(got, text) != isAllowed {
					t.Errorf("with %q, whether %s shows %q is %t", rights, where, text, !isAllowed)
				}
			}
		}
		answers["the command"] = table.Stderr
		for where, got := range answers {
			for _, right := range every {
				if isMissing := !slices.Contains(rights, right); strings.Contains(got, right) != isMissing {
					t.Errorf("with %q, whether %s asks for %q is %t", rights, where, right, !isMissing)
				}
			}
		}
	}
}
