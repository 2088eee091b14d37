package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// learningRuns is how many successes it takes to learn a duration.
	learningRuns = 10
	missedAfter  = 5 * time.Second
	cronPeriod   = 24 * time.Hour
)

// cronJobs teaches the daemon each CronJob's duration. Then a tenth of them are due in the same second.
// The benchmark acts as the controller, and leaves a tenth of those unstarted. They must be missed, and stale a second later.
func (b *bench) cronJobs(ctx context.Context) error {
	return b.repeat(b.opts.bigRuns, func(int) error {
		all, lastRun := newWork(b.unique(b.scenario), b.opts.cronJobs), time.Now().Add(-time.Hour).Truncate(time.Second)
		due := all[:max(len(all)/10, 1)]
		name := fmt.Sprintf("%d CronJobs, %d due at once", len(all), len(due))
		if err := errors.Join(b.reset(ctx, nil), b.seed(ctx, len(all), func(i int) []operation {
			return []operation{b.putCronJob(all[i], lastRun, 26*time.Hour)}
		}), b.awaitCaches(ctx)); err != nil {
			return err
		}
		in := b.newInbox()
		in.judged = []event.Type{event.JobFailed, event.JobOverdue, event.CronJobMissed, event.CronJobStale}
		in.sink = in.sinkWith("name: hook, events: [job.failed, job.overdue, cronjob.missed, cronjob.stale]")
		in.watch = fmt.Sprint("learnDurations: true, missedAfter: ", missedAfter)
		r, err := b.startFresh(ctx, in)
		if err != nil {
			return err
		}
		if err := b.teachDurations(ctx, r, all, lastRun); err != nil {
			return err
		}
		late, err := b.comeDue(ctx, r, due, lastRun.Add(time.Minute))
		if err != nil {
			return err
		}
		peak, err := r.finish(ctx)
		if err == nil {
			b.report.add(name+": peak RSS", "MiB", peak, none, atMost(100))
			b.report.add(name+": the latest timer", "s", late, none, atMost(1))
			b.report.add(name+": false alarms", "", float64(in.tally().uncalledFor), none, atMost(0))
		}
		return err
	})
}

// teachDurations gives each CronJob runs of a minute. They are an hour apart, which keeps its promise, and the last began at lastRun.
func (b *bench) teachDurations(ctx context.Context, r *replica, all []work, lastRun time.Time) error {
	for round := range learningRuns {
		began := lastRun.Add(time.Duration(round+1-learningRuns) * time.Hour)
		if err := spread(ctx, len(all), 4, 0, func(ctx context.Context, i int) error {
			run := runOf(all[i], began)
			return b.etcd.commitEach(ctx, putJob(b.job(run, succeeded)), remove(jobKeys+run.subject(), ""))
		}); err != nil {
			return err
		}
		if err := r.awaitCounted(ctx, event.JobSucceeded, (round+1)*len(all)); err != nil {
			return err
		}
	}
	return nil
}

// comeDue returns by how many seconds the latest cronjob.missed or cronjob.stale came after its time.
func (b *bench) comeDue(ctx context.Context, r *replica, due []work, lastSuccess time.Time) (late float64, err error) {
	dueAt := time.Now().Add(5 * time.Second).Truncate(time.Second)
	missedAt, staleAt := dueAt.Add(missedAfter), dueAt.Add(missedAfter+time.Second)
	unstarted, started := due[:max(len(due)/10, 1)], due[max(len(due)/10, 1):]
	err = errors.Join(
		spread(ctx, len(unstarted), 4, 0, func(ctx context.Context, i int) error {
			r.inbox.expect(unstarted[i], event.CronJobMissed, event.CronJobStale)
			return b.etcd.commit(ctx, b.putCronJob(unstarted[i], dueAt.Add(-cronPeriod), staleAt.Sub(lastSuccess)))
		}),
		spread(ctx, len(started), 4, 0, func(ctx context.Context, i int) error {
			return b.etcd.commit(ctx, b.putCronJob(started[i], dueAt.Add(-cronPeriod), 26*time.Hour))
		}))
	clock.Sleep(ctx, time.Until(dueAt))
	err = errors.Join(err,
		spread(ctx, len(started), 4, 0, func(ctx context.Context, i int) error {
			run := runOf(started[i], dueAt)
			return b.etcd.commitEach(ctx, putJob(b.job(run, running)), b.putCronJob(started[i], dueAt, 26*time.Hour), putPod(b.pod(run, running)))
		}))
	if err := errors.Join(err, r.inbox.await(ctx), b.probe(ctx, r)); err != nil {
		return 0, err
	}
	var delays []float64
	for _, w := range unstarted {
		missed, stale := r.inbox.arrivalOf(w, event.CronJobMissed), r.inbox.arrivalOf(w, event.CronJobStale)
		if missed.Data.Series.UsualDurationSeconds == 0 {
			return 0, fmt.Errorf("%s has not learned its duration", w.name)
		}
		delays = append(delays, missed.at.Sub(missedAt).Seconds(), stale.at.Sub(staleAt).Seconds())
	}
	return slices.Max(delays), nil
}

// putCronJob writes one that is next due a period after lastRun. A cron expression could not name the second.
// With a successWithin of 0, it promises nothing.
func (s *store) putCronJob(w work, lastRun time.Time, successWithin time.Duration) operation {
	l, spec := s.workloadOf(runOf(w, lastRun)), s.jobs[running].Spec.DeepCopy()
	spec.Selector, spec.Template.Labels, spec.Template.Annotations = nil, l.podLabels, l.podAnnotations
	l.applyTo(&spec.Template.Spec)
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{
			Labels: l.podLabels, Generation: 1, Annotations: map[string]string{"jobherald/success-within": successWithin.String()},
		},
		Spec: batchv1.CronJobSpec{
			Schedule:    fmt.Sprint("@every ", cronPeriod),
			JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: l.labels, Annotations: l.annotations}, Spec: *spec},
		},
		Status: batchv1.CronJobStatus{LastScheduleTime: &metav1.Time{Time: lastRun}},
	}
	w.stamp(&cronJob.ObjectMeta, w.name)
	return putObject(cronJobKeys+w.subject(), cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))
}

func runOf(cronJob work, dueAt time.Time) work {
	return work{namespace: cronJob.namespace, name: fmt.Sprint(cronJob.name, "-", dueAt.Unix()/60), created: dueAt, cronJob: cronJob.name}
}
