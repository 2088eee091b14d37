package daemon

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
)

// This file says what is wrong from the cluster's own history, without the product's code.
// Between what needs an alert and what may have one lies what depends on when the leader was there to look.

// keyOf is the zero key for what is ignored or out of scope. A Job's own annotations come before those of its owner.
func (w *world) keyOf(own *metav1.ObjectMeta, c *worldCronJob) event.SeriesKey {
	key, annotations := event.SeriesKey{Namespace: own.Namespace, Kind: event.SeriesJob, Name: own.Name}, own.Annotations
	if c != nil {
		key.Kind, key.Name, annotations = event.SeriesCronJob, c.Name, c.Annotations
	} else if own.GenerateName != "" {
		key.Kind, key.Name = event.SeriesGenerated, own.GenerateName[:len(own.GenerateName)-1]
	}
	if name := cmp.Or(own.Annotations["jobherald/series"], annotations["jobherald/series"]); name != "" {
		key.Kind, key.Name = event.SeriesNamed, name
	}
	if own.Annotations["jobherald/ignore"]+annotations["jobherald/ignore"] != "" || w.selector != "" && own.Labels["tier"] != "prod" {
		return event.SeriesKey{}
	}
	return key
}

func (w *world) keyOfRun(r *worldRun) event.SeriesKey { return w.keyOf(&r.ObjectMeta, r.cron) }

func (w *world) keyOfCron(c *worldCronJob) event.SeriesKey { return w.keyOf(&c.ObjectMeta, c) }

func (w *world) noteKeys() {
	for _, r := range w.runs {
		r.keys = slices.Compact(append(r.keys, w.keyOfRun(r)))
	}
	for _, c := range w.crons {
		c.keys = slices.Compact(append(c.keys, w.keyOfCron(c)))
	}
}

func (w *world) noteDaysPassed() {
	for _, c := range w.liveCrons() {
		if c.Spec.Schedule == daily {
			c.missedAt = time.Now()
		}
	}
}

func (r *worldRun) hasLimit() bool { return r.Annotations["jobherald/expected-duration"] != "" }

func (c *worldCronJob) hasPromise() bool { return c.Annotations["jobherald/success-within"] != "" }

// lastSuccess is that of the runs for which counts is true, or zero.
func (w *world) lastSuccess(counts func(*worldRun) bool) (at time.Time) {
	for _, r := range w.runs {
		if r.outcome == event.OutcomeSucceeded && r.endedAt.After(at) && counts(r) {
			at = r.endedAt
		}
	}
	return at
}

func (r *worldRun) isOfName(c *worldCronJob) bool {
	return r.cron != nil && c != nil && r.Namespace == c.Namespace && r.cron.Name == c.Name
}

// needed returns, with their reasons, the series that must have an alert.
func (w *world) needed() map[event.SeriesKey]string {
	needed := map[event.SeriesKey]string{}
	need := func(key event.SeriesKey, since time.Time, what metav1.Object, trouble string) {
		if key != (event.SeriesKey{}) && w.resolvedAt[key].Before(since) {
			needed[key] = describe(what) + " " + trouble
		}
	}
	for _, r := range w.runs {
		switch key := w.keyOfRun(r); {
		case r.outcome == "" && !r.stuckAt.IsZero():
			need(key, r.CreationTimestamp.Time, r, "is stuck")
		case r.outcome == "" && r.pod != nil && r.hasLimit():
			need(key, r.CreationTimestamp.Time, r, "is overdue")
		case w.isLastFailure(r) && w.stillCounts(r):
			need(key, r.endedAt, r, "has failed")
		}
	}
	for _, c := range w.crons {
		switch since := w.lastSuccess(func(r *worldRun) bool { return r.isOfName(c) }); {
		case w.hasBrokenPromise(c, since):
			need(w.keyOfCron(c), since.Add(time.Second), c, "has broken its promise")
		case c.goneAt.IsZero() && c.missedAt.After(since):
			need(w.keyOfCron(c), c.CreationTimestamp.Time, c, "has missed a run")
		}
	}
	return needed
}

// isLastFailure leaves out one that another has followed: a series keeps only the latest, so all goes if that is ignored or leaves.
func (w *world) isLastFailure(r *worldRun) bool {
	return r.outcome == event.OutcomeFailed && len(r.keys) == 1 && !slices.ContainsFunc(w.runs, func(other *worldRun) bool {
		isOfSeries := slices.Contains(other.keys, r.keys[0])
		return other.endedAt.After(r.endedAt) && (other.outcome == event.OutcomeFailed && isOfSeries ||
			other.outcome == event.OutcomeSucceeded && (isOfSeries || other.isOfName(r.cron)))
	})
}

// stillCounts is about a failure. Of those from before the first start, only a CronJob's count, and only if their Jobs are there.
func (w *world) stillCounts(r *worldRun) bool {
	if r.cron == nil {
		return !r.isHistory && !r.wentWithNamespace && time.Since(r.endedAt) < day
	}
	return r.cron.goneAt.IsZero() && w.keyOfRun(r) == w.keyOfCron(r.cron) && (!r.isHistory || !r.isGone)
}

func (w *world) hasBrokenPromise(c *worldCronJob, succeededAt time.Time) bool {
	isLate := min(time.Since(succeededAt), time.Since(c.CreationTimestamp.Time)) > promise+time.Minute
	// A leader that was away has not seen the last annotations of one that is deleted.
	isAwaited := c.wasSeen && len(c.keys) == 1 && !c.wentWithNamespace && c == w.latestCronJob(c.Namespace, c.Name) && c.goneAt.After(w.settled.first) && time.Since(c.goneAt) < day
	return c.hasPromise() && isLate && (c.goneAt.IsZero() || isAwaited)
}

// mayHave reports whether anything has happened that can still be the alert's reason.
func (w *world) mayHave(alert *event.AlertDetail) bool {
	key := alert.Key()
	return slices.ContainsFunc(w.runs, func(r *worldRun) bool { return w.mayBlameRun(r, alert) }) || slices.ContainsFunc(w.crons, func(c *worldCronJob) bool {
		succeededAt := w.lastSuccess(func(r *worldRun) bool { return r.isOfName(c) && len(r.keys) == 1 })
		isLatest := c == w.latestCronJob(c.Namespace, c.Name) && !c.wentWithNamespace && (w.keyOfCron(c) == key || !c.goneAt.IsZero() && slices.Contains(c.keys, key))
		isStale := c.hasPromise() && time.Since(succeededAt) > promise && (c.goneAt.IsZero() || time.Since(c.goneAt) < 8*day)
		hasMissed := c.goneAt.IsZero() && !c.missedAt.IsZero()
		// Its failures go by its name, and outlast an annotation that comes and goes.
		hasFailed := c.goneAt.IsZero() && slices.ContainsFunc(w.runs, func(r *worldRun) bool {
			return r.isOfName(c) && r.outcome == event.OutcomeFailed && r.endedAt.After(succeededAt) && !r.wentWithNamespace
		})
		return isLatest && (isStale || hasMissed || hasFailed)
	})
}

func (w *world) mayBlameRun(r *worldRun, alert *event.AlertDetail) bool {
	key := alert.Key()
	if r.outcome == "" {
		return w.keyOfRun(r) == key && (r.mayBeStuck || r.hasLimit())
	}
	isStillOfSeries := w.keyOfRun(r) == key || (r.isGone || r.cron != nil) && slices.Contains(r.keys, key)
	isCured := alert.Flapping == nil && slices.ContainsFunc(w.runs, func(later *worldRun) bool {
		return later.outcome == event.OutcomeSucceeded && later.CreationTimestamp.After(r.endedAt) && slices.Equal(later.keys, []event.SeriesKey{key})
	})
	lasts := 3 * day
	if r.cron != nil && r.Annotations["jobherald/series"] != "" { // the deletion of its CronJob does not reach that series
		lasts = 400 * day
	} else if r.cron != nil || key.Kind == event.SeriesNamed {
		lasts = 40 * day
	}
	hasExpired := time.Since(r.endedAt) > lasts+day
	return r.outcome != event.OutcomeSucceeded && isStillOfSeries && !isCured && !hasExpired && !r.isHistory && !r.wentWithNamespace
}

func (w *world) checkTruth(alerts map[event.SeriesKey]*event.AlertDetail) (faults []string) {
	for key, why := range w.needed() {
		if alerts[key] == nil {
			faults = append(faults, fmt.Sprintf("no alert: %s, though %s", key, why))
		}
	}
	for key, alert := range alerts {
		if !w.mayHave(alert) {
			faults = append(faults, fmt.Sprintf("a false alert: %s is %s: %s", key, alert.State, alert.Summary))
		}
	}
	return faults
}

// checkMarks wants in force all that people have said.
func (w *world) checkMarks(alerts map[event.SeriesKey]*event.AlertDetail) (faults []string) {
	marks := w.marks.Marks()
	for key, alert := range alerts {
		for _, action := range marks.Actions {
			wasSeen := action.Names(key) && alert.Changed <= action.Revision
			if wasSeen && (action.Verb == event.VerbResolve || alert.Acknowledged == nil) {
				faults = append(faults, fmt.Sprintf("the %s of %s has had no effect", action.Verb, key))
			}
		}
		faults = append(faults, w.checkSilences(alert)...)
	}
	return faults
}

func (w *world) checkSilences(alert *event.AlertDetail) (faults []string) {
	key, marks := alert.Key(), w.marks.Marks()
	for _, c := range alert.Conditions {
		own, owners := w.mutesOf(c.Event)
		isSilenced := isSilenced(marks.Silences, key.Namespace)
		mayBeRestated := c.Event.Type == event.JobFailed && c.Event.Data.CronJob != nil && !own.IsZero() // without the run's own annotations
		isOfOwnersSeries := owners.IsZero() || w.keyOfCron(w.latestCronJob(key.Namespace, c.Event.Data.CronJob.Name)) == key
		mustBe := isSilenced || cmp.Or(own, owners).After(time.Now()) && !mayBeRestated && isOfOwnersSeries
		mayBe := isSilenced || own.After(time.Now()) || owners.After(time.Now())
		if c.Silenced == nil && mustBe || c.Silenced != nil && !mayBe {
			faults = append(faults, fmt.Sprintf("a wrong silence: %s of %s has %+v", c.Event.ID, key, c.Silenced))
		}
	}
	return faults
}

func muteOf(meta *metav1.ObjectMeta) time.Time {
	until, _ := time.Parse(time.RFC3339, meta.Annotations["jobherald/mute-until"])
	return until
}

// mutesOf returns the jobherald/mute-until of the event's Job, and that of its CronJob.
func (w *world) mutesOf(e *event.Event) (own, owners time.Time) {
	if i := slices.IndexFunc(w.runs, func(r *worldRun) bool { return e.Data.Job != nil && string(r.UID) == e.Data.Job.UID }); i >= 0 {
		own = muteOf(&w.runs[i].ObjectMeta)
	}
	if e.Data.CronJob != nil {
		owners = muteOf(&w.latestCronJob(e.Data.Namespace(), e.Data.CronJob.Name).ObjectMeta)
	}
	return own, owners
}
