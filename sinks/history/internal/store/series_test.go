package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// seriesEvents gives each word a run of its own, an hour after the one before. Events that are joined by "+" are of one run.
func seriesEvents(series, words string) (events []event.Event) {
	streak := 0
	for i, word := range strings.Fields(words) {
		for name := range strings.SplitSeq(word, "+") {
			switch name {
			case "failed":
				streak++
			case "succeeded":
				streak = 0
			}
			if !strings.Contains(name, ".") {
				name = "job." + name
			}
			j := job{Series: series, CreatedAt: minute(60 * i), Streak: streak, Schedule: "0 2 * * *", Took: time.Duration(i+1) * time.Minute}
			events = append(events, j.Event(event.Type("jobherald."+name)))
		}
	}
	return events
}

func TestASeriesIsSummedUp(t *testing.T) {
	onBoth(t, func(d db) {
		events := seriesEvents("backup", "succeeded succeeded succeeded aborted failed failed")
		d.write(events...)
		s := d.series("backup")
		want(d, "the last success and event", []time.Time{s.LastSuccessAt, s.LastEventAt}, []time.Time{events[2].Time, events[5].Time})
		want(d, "its counts", []int{s.Succeeded, s.Failed, len(s.Latest)}, []int{3, 2, 6})
		want(d, "its durations", []time.Duration{s.MedianDuration, s.P95Duration}, []time.Duration{2 * time.Minute, 3 * time.Minute})
		want(d, "its latest run", s.Latest[0].UID, events[5].Data.Job.UID)

		d.write(seriesEvents("long", strings.Repeat("succeeded ", store.LatestRuns+5))...)
		want(d, "the length of a strip", len(d.series("long").Latest), store.LatestRuns)
	})
}

func TestSeriesAreListedWithTroubleFirst(t *testing.T) {
	onBoth(t, func(d db) {
		old := minute(-5 * 24 * 60)
		for name, state := range map[string]event.State{"a-ok": event.StateOK, "b_ok": event.StateOK, "c": event.StateStuck} {
			d.writeAs(job{Series: name, CreatedAt: old}.Event(event.JobSucceeded), state)
		}
		d.writeAs(job{Name: "d", Kind: event.SeriesJob, CreatedAt: old}.Event(event.JobFailed), event.StateFailing)
		d.writeAs(job{Name: "once", Kind: event.SeriesJobSet, CreatedAt: old}.Event(event.JobSucceeded), event.StateOK)
		want(d, "all", d.seriesNames(all, store.SeriesFilter{}), []string{"c", "d", "a-ok", "b_ok"})
		want(d, "by state", d.seriesNames(all, store.SeriesFilter{States: []event.State{event.StateStuck}}), []string{"c"})
		want(d, "by a search", d.seriesNames(all, store.SeriesFilter{Search: "_OK"}), []string{"b_ok"})
		want(d, "what ran once, long ago, by its name", d.seriesNames(all, store.SeriesFilter{Name: "once"}), []string{"once"})
	})
}

func TestPruningLeavesWhatIsRecentOrRunningOrAnotherClusters(t *testing.T) {
	onBoth(t, func(d db) {
		const keep = 12 * time.Hour
		now, labelled := time.Now(), map[string]string{"a": "b"}
		old := job{Name: "old", UID: "old", Series: "backup", CreatedAt: start, Labels: labelled}
		d.write(old.Event(event.JobStarted), old.Event(event.JobFailed), old.Event(event.CronJobMissed),
			job{Name: "recent", Series: "backup"}.Event(event.JobSucceeded),
			job{Name: "running", CreatedAt: start}.Event(event.JobStarted),
			job{Name: "abandoned", Kind: event.SeriesJob, CreatedAt: now.AddDate(0, 0, -91)}.Event(event.JobStarted),
			job{Name: "lone", Namespace: "ci", Kind: event.SeriesJob, CreatedAt: start}.Event(event.JobSucceeded),
			job{Name: "elsewhere", Cluster: "test", CreatedAt: minute(-1)}.Event(event.JobSucceeded),
			job{Name: "retired", Cluster: "gone", Kind: event.SeriesJob, CreatedAt: start}.Event(event.JobSucceeded))
		d.give(statusOf(job{Name: "running", CreatedAt: start}.Event(event.JobStarted), event.StateRunning))
		d.writeAs(job{Name: "slow", Kind: event.SeriesJob, CreatedAt: now.AddDate(0, 0, -91)}.Event(event.JobStarted), event.StateRunning)
		d.give(statusOf(job{Name: "retired", Cluster: "gone", Kind: event.SeriesJob, CreatedAt: start}.Event(event.JobFailed), event.StateFailing))
		storetest.Report(d.T, d.Store, "gone", now.AddDate(0, 0, -91))
		storetest.Report(d.T, d.Store, "test", start) // it has been down for longer than prod's keep
		d.must(d.WriteDeliveries(d.Context(), []extension.Record{storetest.Record(old.Event(event.JobFailed), "chat", extension.Delivered)}))
		d.prune(keep, now)
		want(d, "the runs", d.runNames(all, store.Filter{}), []string{"recent", "running", "elsewhere", "slow"})
		want(d, "the series", d.seriesNames(all, store.SeriesFilter{}), []string{"running", "slow", "backup", "elsewhere"})
		want(d, "the strip", len(d.series("backup").Latest), 1)
		want(d, "the rows", []int{d.count("events"), d.count("labels"), d.count("deliveries"), d.count("namespaces"), d.count("clusters"), d.count("installs")}, []int{4, 0, 0, 2, 2, 2})

		d.write(job{Name: "once", Kind: event.SeriesJob}.Event(event.JobSucceeded))
		want(d, "a lone Job", d.seriesNames(all, store.SeriesFilter{Search: "once"}), []string{"once"})
		d.prune(30*24*time.Hour, now.AddDate(0, 0, 4))
		want(d, "a lone Job after four days", d.seriesNames(all, store.SeriesFilter{Search: "once"}), nil)
	})
}
