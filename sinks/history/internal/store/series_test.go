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

func TestASeriesHasTheStateThatItsEventsGive(t *testing.T) {
	onBoth(t, func(d db) {
		states := map[string]store.State{
			"succeeded":                       store.StateOK,
			"failed succeeded":                store.StateOK,
			"succeeded aborted":               store.StateOK,
			"aborted":                         store.StateUnknown,
			"succeeded started":               store.StateRunning,
			"failed aborted started":          store.StateFailing,
			"succeeded lost":                  store.StateFailing,
			"stuck stuck+unstuck succeeded":   store.StateStuck,
			"stuck+unstuck":                   store.StateRunning,
			"stuck+suspended":                 store.StateRunning,
			"stuck+succeeded":                 store.StateOK,
			"cronjob.missed succeeded":        store.StateMissed,
			"cronjob.suspended cronjob.stale": store.StateStale,
			"cronjob.stale cronjob.deleted":   store.StateStale,
			"failed cronjob.deleted":          store.StateDeleted,
			"succeeded cronjob.suspended":     store.StateSuspended,

			"cronjob.missed cronjob.stale succeeded+cronjob.recovered":               store.StateOK,
			"succeeded cronjob.suspended cronjob.resumed":                            store.StateOK,
			"failed succeeded failed succeeded":                                      store.StateOK,
			"failed succeeded failed succeeded failed":                               store.StateFlapping,
			"failed succeeded failed succeeded failed succeeded":                     store.StateFlapping,
			"failed succeeded failed succeeded failed failed failed":                 store.StateFailing,
			"failed succeeded failed succeeded failed succeeded succeeded succeeded": store.StateOK,
		}
		var series [][]event.Event
		for words := range states {
			series = append(series, seriesEvents(words, words))
		}
		d.writeInRounds(series)
		for words, state := range states {
			want(d, words, d.series(words).State, state)
		}
	})
}

func TestWhatSaysNothingOfTheWorkLeavesItsSeriesAlone(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	for words, state := range map[string]store.State{"lost succeeded": store.StateFailing, "succeeded cronjob.missed": store.StateOK, "succeeded stuck": store.StateRunning} {
		events := seriesEvents(words, words)
		if last := &events[1].Data; events[1].Type == event.JobSucceeded {
			last.Job.Owner = &event.Owner{APIVersion: "ray.io/v1", Kind: "RayJob"}
		} else {
			last.Severity = event.SeverityInfo // as in a namespace that is being deleted
		}
		d.write(events...)
		want(d, words, d.series(words).State, state)
	}
}

func TestASeriesOfSeveralCronJobsHasTheStateOfTheWorst(t *testing.T) {
	onBoth(t, func(d db) {
		cases := []struct {
			cronJobs, words string // each word is about the CronJob of that letter
			state           store.State
		}{
			{"ab", "cronjob.stale succeeded+cronjob.recovered", store.StateStale},
			{"abb", "cronjob.missed cronjob.stale succeeded+cronjob.recovered", store.StateMissed},
			{"aba", "cronjob.stale cronjob.stale succeeded+cronjob.recovered", store.StateStale},
			{"abab", "cronjob.stale cronjob.stale succeeded+cronjob.recovered succeeded+cronjob.recovered", store.StateOK},
			{"abb", "succeeded failed cronjob.deleted", store.StateFailing},
			{"aba", "cronjob.stale succeeded cronjob.deleted", store.StateOK},
			{"abab", "succeeded succeeded cronjob.deleted cronjob.deleted", store.StateDeleted},
			{"abba", "succeeded succeeded cronjob.deleted cronjob.suspended", store.StateSuspended},
			{"ab", "succeeded cronjob.suspended", store.StateOK},
			{"aba", "succeeded cronjob.suspended cronjob.suspended", store.StateSuspended},
		}
		var series [][]event.Event
		for _, c := range cases {
			events := seriesEvents(c.cronJobs+" "+c.words, c.words)
			for _, e := range events {
				letter := string(c.cronJobs[e.Time.Sub(minute(0))/time.Hour])
				e.Data.CronJob.Name, e.Data.CronJob.UID, e.Data.Series.Kind = letter, letter, event.SeriesNamed
			}
			series = append(series, events)
		}
		d.writeInRounds(series)
		for _, c := range cases {
			name := c.cronJobs + " " + c.words
			want(d, name, d.series(name).State, c.state)
		}
	})
}

func TestASeriesIsSummedUp(t *testing.T) {
	onBoth(t, func(d db) {
		events := seriesEvents("backup", "succeeded succeeded succeeded aborted failed failed")
		d.write(events...)
		d.must(d.SetTimeZone(d.Context(), "prod", "Asia/Tokyo"))
		s := d.series("backup")
		want(d, "the event of its summary", s.SummaryEvent, &events[5])
		want(d, "since, and the last success", []time.Time{s.Since, s.LastSuccessAt}, []time.Time{events[4].Time, events[2].Time})
		want(d, "its counts", []int{s.Streak, s.Succeeded, s.Failed, len(s.Latest)}, []int{2, 3, 2, 6})
		want(d, "its durations", []time.Duration{s.P5Duration, s.MedianDuration, s.P95Duration}, []time.Duration{time.Minute, 2 * time.Minute, 3 * time.Minute})
		want(d, "its latest run", s.Latest[0].UID, events[5].Data.Job.UID)
		want(d, "the hour of its next run in UTC", s.NextRunAt.Hour(), 17)

		d.write(seriesEvents("long", strings.Repeat("succeeded ", store.LatestRuns+5))...)
		want(d, "the length of a strip", len(d.series("long").Latest), store.LatestRuns)

		restart := job{Series: "train", Kind: event.SeriesJobSet}.Event(event.JobFailed)
		restart.Data.Severity, restart.Data.Series.ConsecutiveFailures = event.SeverityInfo, 0
		d.write(restart, job{Series: "train", Name: "second", Kind: event.SeriesJobSet}.Event(event.JobStarted))
		want(d, "a JobSet that restarts", d.series("train").State, store.StateRunning)
	})
}

func TestSeriesAreListedWithTroubleFirst(t *testing.T) {
	onBoth(t, func(d db) {
		for name, words := range map[string]string{"a-ok": "succeeded", "b_ok": "succeeded", "c": "stuck", "d": "failed"} {
			d.write(seriesEvents(name, words)...)
		}
		d.write(job{Name: "once", Kind: event.SeriesJob, CreatedAt: minute(-5 * 24 * 60)}.Event(event.JobFailed))
		want(d, "all", d.seriesNames(all, store.SeriesFilter{}), []string{"d", "c", "a-ok", "b_ok"})
		want(d, "by state", d.seriesNames(all, store.SeriesFilter{States: []store.State{store.StateStuck}}), []string{"c"})
		want(d, "by a search", d.seriesNames(all, store.SeriesFilter{Search: "_OK"}), []string{"b_ok"})
		want(d, "an old lone Job by its name", d.seriesNames(all, store.SeriesFilter{Name: "once"}), []string{"once"})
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
		d.must(d.Report(d.Context(), "gone", now.AddDate(0, 0, -91)))
		d.must(d.Report(d.Context(), "test", start)) // it has been down for longer than prod's keep
		d.must(d.WriteDeliveries(d.Context(), []extension.Record{storetest.Record(old.Event(event.JobFailed), "chat", extension.Delivered)}))
		prune := func(keep time.Duration, at time.Time) {
			for ok(d.Prune(d.Context(), "prod", keep, at))(d) {
			}
		}
		prune(keep, now)
		want(d, "the runs", d.runNames(all, store.Filter{}), []string{"recent", "running", "elsewhere"})
		want(d, "the series", d.seriesNames(all, store.SeriesFilter{}), []string{"backup", "running", "elsewhere"})
		want(d, "the strip", len(d.series("backup").Latest), 1)
		want(d, "the rows", []int{d.count("events"), d.count("labels"), d.count("deliveries"), d.count("namespaces"), d.count("clusters")}, []int{3, 0, 0, 2, 2})

		d.write(job{Name: "once", Kind: event.SeriesJob}.Event(event.JobSucceeded))
		want(d, "a lone Job", d.seriesNames(all, store.SeriesFilter{Search: "once"}), []string{"once"})
		prune(30*24*time.Hour, now.AddDate(0, 0, 4))
		want(d, "a lone Job after four days", d.seriesNames(all, store.SeriesFilter{Search: "once"}), nil)
	})
}
