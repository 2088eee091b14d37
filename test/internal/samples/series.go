package samples

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

type series struct {
	namespace, name, schedule string
	// kind is empty for a CronJob.
	kind  event.SeriesKind
	usual time.Duration
	// growth is by how much of usual its runs have become longer over the week.
	growth float64
	// failures and missed go by how many runs ago it was. flaky strikes now and then, and not lately.
	failures map[int]*failure
	missed   []int
	flaky    *failure
	result   string
	// idle is for how long no run has ended, and last adds what happened in that time.
	idle time.Duration
	last func(*writer)
	// state is the one that it ends in, and is empty for ok.
	state event.State
}

type failure struct {
	event.Cause
	words string
	// atPercent is how much of the usual time it ran.
	atPercent int
}

var (
	outOfMemory = &failure{event.Cause{
		Reason: "OOMKilled", ExitCode: new(int32(137)), Signal: "SIGKILL", MemoryLimit: "512Mi", Hint: "Raise the memory limit of container main.",
		LogTail: "loading 48,210 accounts\nrendering batch 1 of 5\nrendering batch 2 of 5\nrendering batch 3 of 5\nwarning: the heap is at 498 MiB",
	}, "container main ran out of memory (limit 512Mi)", 70}
	refused = &failure{event.Cause{
		Reason: "Error", ExitCode: new(int32(1)), Message: "connection refused", Hint: "Read the log of container main.",
		LogTail: "connecting to the warehouse\nattempt 1: connection refused\nattempt 2: connection refused\ngiving up",
	}, "container main exited with code 1: connection refused", 25}
	evicted = &failure{event.Cause{
		Reason: "Evicted", Message: "The node was low on resource: ephemeral-storage.", PodGone: true, Hint: "Request ephemeral storage for container main.",
	}, "its Pod was evicted", 55}
)

var allSeries = []series{
	{
		namespace: "billing", name: "invoices", schedule: "0 2 * * *", usual: 4 * time.Minute, growth: 0.6,
		failures: map[int]*failure{0: outOfMemory, 1: outOfMemory}, state: event.StateFailing,
	},
	{namespace: "billing", name: "ledger-close", schedule: "15 2 * * *", usual: 35 * time.Minute, result: `{"entries": 182044, "balanced": true}`},
	{namespace: "billing", name: "payment-retries", schedule: "*/30 * * * *", usual: 40 * time.Second, flaky: refused},
	{
		namespace: "data", name: "warehouse-load", schedule: "0 * * * *", usual: 9 * time.Minute, growth: 0.3, missed: []int{52, 97},
		failures: map[int]*failure{14: refused, 40: outOfMemory, 71: refused, 72: refused, 73: refused, 120: evicted},
		idle:     30 * time.Minute, last: getStuck, state: event.StateStuck,
	},
	{
		namespace: "data", name: "clickstream-rollup", schedule: "*/15 * * * *", usual: 95 * time.Second,
		failures: map[int]*failure{1: refused, 3: refused, 4: refused, 7: refused}, state: event.StateFlapping,
	},
	{namespace: "data", name: "train-recommender", schedule: "0 1 * * *", usual: 160 * time.Minute, failures: map[int]*failure{4: evicted}},
	{namespace: "data", name: "reindex-search", schedule: "0 9 * * *", kind: event.SeriesNamed, usual: 70 * time.Minute, last: beUnderWay, state: event.StateRunning},
	{namespace: "platform", name: "postgres-backup", schedule: "0 2,14 * * *", usual: 22 * time.Minute, idle: 30 * time.Hour, last: goStale, state: event.StateStale},
	{namespace: "platform", name: "etcd-snapshot", schedule: "0 */3 * * *", usual: 18 * time.Second},
	{namespace: "platform", name: "prune-images", schedule: "45 1 * * *", usual: 50 * time.Minute},
	{namespace: "platform", name: "renew-certificates", schedule: "15 3,15 * * *", usual: 12 * time.Second, result: `{"renewed": 2}`},
	{namespace: "shop", name: "migrate", schedule: "20 10,16 * * *", kind: event.SeriesHook, usual: 45 * time.Second, failures: map[int]*failure{3: refused}},
	{namespace: "shop", name: "sitemap", schedule: "30 */4 * * *", usual: 6 * time.Minute},
	{namespace: "shop", name: "sync-inventory", schedule: "10,40 * * * *", usual: 3 * time.Minute, flaky: evicted},
	{namespace: "shop", name: "newsletter", schedule: "0 8 * * *", usual: 28 * time.Minute, idle: 48 * time.Hour, last: suspend, state: event.StateSuspended},
}

func getStuck(w *writer) {
	job := w.start(w.now.Add(-25 * time.Minute))
	e := w.aboutJob(event.JobStuck, job.StartedAt.Add(5*time.Minute), job, "is stuck: container main cannot pull its image loader:2.14", func(d *event.Data) {
		d.Reason = "ImagePull"
		d.Cause = &event.Cause{
			Reason: "ImagePullBackOff", Pod: job.Name + "-m4q8z", Container: "main", Node: "node-2",
			Message: `Back-off pulling image "loader:2.14": manifest unknown`, Hint: "Check the image's name and tag, and the Pod's imagePullSecrets.",
		}
	})
	w.tell(e, "slack", "delivered", 1, "")
	w.tell(e, "pager", "delivered", 1, "")
}

func beUnderWay(w *writer) {
	job := w.start(w.now.Add(-40 * time.Minute))
	for step := range int64(7) {
		progress := &event.Progress{Done: 12000 * (step + 1), Total: 140000, Note: "products"}
		what := fmt.Sprintf("has done %d of %d", progress.Done, progress.Total)
		w.aboutJob(event.JobProgress, job.StartedAt.Add(time.Duration(step+1)*5*time.Minute), job, what, func(d *event.Data) { d.Progress = progress })
	}
}

func suspend(w *writer) { w.aboutCronJob(event.CronJobSuspended, w.now.Add(-w.idle), "is suspended") }

func goStale(w *writer) {
	suspend(w)
	w.aboutCronJob(event.CronJobStale, w.lastSuccess.Add(26*time.Hour), "has not succeeded for 26h: it is suspended")
	w.Events[len(w.Events)-1].Data.Reason = "Suspended"
}
