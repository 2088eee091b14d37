package tracker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// Described returns the workload that a watch is on, or nil for Jobs.
func (e *Env) Described(watch string) *config.Workload {
	kind, _ := state.SplitWatch(watch)
	for i := range e.Config.Watch.Workloads {
		if described := &e.Config.Watch.Workloads[i]; described.Type().String() == kind {
			return described
		}
	}
	return nil
}

// startWorkload returns when the runs of a kind are watched in the namespace, or that has failed once.
func (t *Tracker) startWorkload(ctx context.Context, running *sync.WaitGroup, described *config.Workload, namespace string, cursors map[string]state.Cursor) {
	runs := t.NewJobFeed(described, namespace)
	cursor := cursors[runs.watch]
	watchTime, scheduleWatchTime := t.watchTimes()
	if described.Schedule != nil {
		schedules := &cronJobFeed{newFeedHandler(t, described, namespace, rules.CronJobFeed)}
		running.Go(func() {
			feed.Run(ctx, t.Cluster.Schedules(described, namespace).Lasting(scheduleWatchTime), "", schedules)
		})
		bounded, cancel := context.WithTimeout(ctx, detailWait)
		defer cancel()
		schedules.waitReady(bounded)
	}
	if cursor.Reread {
		running.Go(func() { runs.reread(ctx) })
	}
	running.Go(func() { feed.Run(ctx, t.Cluster.Runs(described, namespace).Lasting(watchTime), cursor.Version, runs) })
	runs.waitReady(ctx)
}

// healthOfKind is Health for a feed whose kind may not be installed. That is no failure, since there is nothing to miss, and showEmpty tells the rules.
func (f *feedHandler) healthOfKind(err error, showEmpty func() evaluator.Output) {
	if errors.Is(err, kube.ErrNotInstalled) {
		f.takeAbsence(showEmpty)
		return
	}
	if f.isAbsent && f.health.setAbsent(f.about.title, f.namespace, time.Time{}) && err == nil {
		f.Log.Info("a kind to watch has been installed", "kind", f.about.title)
	}
	f.absentSince, f.isAbsent = time.Time{}, false
	f.Health(err)
}

// takeAbsence gives a kind that has been seen the grace of a failure, in case one API server is behind the others.
func (f *feedHandler) takeAbsence(showEmpty func() evaluator.Output) {
	defer f.markReady()
	var hasBeenSeen bool
	f.Locked(func() { hasBeenSeen = f.Evaluator.Cursor(f.watch).Version != "" })
	f.absentSince = cmp.Or(f.absentSince, time.Now())
	if f.isAbsent || hasBeenSeen && time.Since(f.absentSince) < failureGrace {
		return
	}
	f.isAbsent, f.failingSince = true, time.Time{}
	f.health.set(f.key(), FailingWatch{})
	if f.health.setAbsent(f.about.title, f.namespace, f.absentSince) && !f.ReportsAll {
		f.Log.Warn("a kind to watch is not installed; it will be watched once it is", "kind", f.about.title)
	}
	f.update(showEmpty)
	f.set(rules.Current)
}

// warnOfFault says once for each kind and fault that an expression has failed.
func (f *feedHandler) warnOfFault(namespace, name, fault string) {
	if fault != "" {
		f.Warnings.Once(f.about.title+fault, "an expression under watch.workloads has failed", "kind", f.about.title, "object", namespace+"/"+name, "err", fault)
	}
}

// Unwatched is [kube.Cluster.Unwatched] in words, one line for each kind.
func (e *Env) Unwatched(ctx context.Context) (lines []string) {
	for _, t := range e.Cluster.Unwatched(ctx, &e.Config.Watch) {
		lines = append(lines, t.String()+" is installed, and gives no verdicts unless watch.workloads lists "+t.Preset)
	}
	return lines
}
