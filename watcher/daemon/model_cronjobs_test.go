package daemon

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
)

// modelSchedule is months from synctest's clock, so that no run is ever missed.
const modelSchedule = "0 0 1 7 *"

func (m *model) createCronJobs() {
	m.cronJobs = map[string]*batchv1.CronJob{}
	for _, namespace := range modelNamespaces {
		m.cronJobs[namespace] = &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nightly", UID: types.UID("cron-" + namespace), CreationTimestamp: m.serverTime()},
			Spec:       batchv1.CronJobSpec{Schedule: modelSchedule},
		}
		m.changeLog.write(k8swatch.Added, m.cronJobs[namespace])
	}
}

// checkRun wants the events of a run, and no others, to describe its CronJob.
func (m *model) checkRun(l *modelJob, events []event.Event) (problem string) {
	isRun := metav1.IsControlledBy(l.Job, m.cronJobs[l.Namespace])
	for _, e := range events {
		if run := e.Data.CronJob; (run != nil) != isRun || isRun && run.Schedule != modelSchedule {
			return fmt.Sprintf("%s has the CronJob %+v", e.ID, run)
		}
	}
	return ""
}

// checkStreak holds each recovery, and the streak that is saved at the end, against the runs' true verdicts.
// A run whose verdict may have been missed, or that may have been gone by the first start, makes the streak a range.
func (m *model) checkStreak(cronJob *batchv1.CronJob, byID map[string]event.Event) {
	runs := slices.DeleteFunc(slices.Clone(m.jobs), func(l *modelJob) bool { return !metav1.IsControlledBy(l.Job, cronJob) })
	slices.SortFunc(runs, func(a, b *modelJob) int { return a.ended - b.ended })
	least, most := 0, 0
	for _, l := range runs {
		recovery, recovered := byID[string(l.UID)+"_recovered"]
		switch {
		case recovered && (l.verdict != event.JobSucceeded || most == 0):
			m.Errorf("%s gave a false recovery", l.UID)
		case recovered && (recovery.Data.CronJob.RecoveredAfter < max(least, 1) || recovery.Data.CronJob.RecoveredAfter > most):
			m.Errorf("%s recovered after %d failures, want %d to %d", l.UID, recovery.Data.CronJob.RecoveredAfter, least, most)
		case !recovered && l.verdict == event.JobSucceeded && l.isCertain() && least > 0:
			m.Errorf("%s gave no recovery after %d failures", l.UID, least)
		}
		least, most = l.nextStreak(least, most)
	}
	if saved := m.saved.CronJobs[string(cronJob.UID)].Failures; saved < least || saved > most {
		m.Errorf("the saved streak of %s is %d, want %d to %d", cronJob.UID, saved, least, most)
	}
}

func (l *modelJob) isCertain() bool { return !l.isHistory && !l.mayBeUnknown && !l.mayBeLost }

// nextStreak returns the range of the streak after this run.
func (l *modelJob) nextStreak(least, most int) (int, int) {
	switch {
	case l.verdict == event.JobFailed && l.isCertain():
		least, most = least+1, most+1
	case l.verdict == event.JobFailed:
		most++
	case l.verdict == event.JobSucceeded && l.isCertain():
		least, most = 0, 0
	case l.verdict == event.JobSucceeded:
		least = 0
	}
	return least, most
}
