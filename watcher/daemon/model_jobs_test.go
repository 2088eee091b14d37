package daemon

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
)

// modelJob is one Job of the model, and the truth about it.
type modelJob struct {
	*batchv1.Job
	verdict        event.Type // empty while it has none
	isHistory      bool       // it ended before the first start
	recorded       bool       // its verdict is in the Events
	created, ended int        // versions
	gone           int

	pod               *corev1.Pod // its latest attempt
	attempts          int
	podEnded, podGone int // versions

	// What the documented limits allow, once history is lost that the saved state had not passed.
	mayBeUnknown, mayBeLost, deletionMayBeUnknown, causeMayBeUnknown bool
}

// serverTime moves on with each call, and has nothing to do with the leader's clock.
func (m *model) serverTime() metav1.Time {
	m.clock = m.clock.Add(time.Second + time.Duration(m.random.IntN(15))*time.Second)
	return metav1.Time{Time: m.clock}
}

// changeJob creates one, or takes one a step further.
func (m *model) changeJob() {
	present := slices.DeleteFunc(slices.Clone(m.jobs), func(l *modelJob) bool { return l.gone > 0 })
	if len(present) == 0 || m.random.IntN(6) == 0 {
		m.createJob(present)
		return
	}
	l := present[len(present)-1-m.random.IntN(min(len(present), 8))]
	ended, suspended := l.verdict != "", *l.Spec.Suspend
	switch roll := m.random.IntN(20); {
	case roll == 0 || ended && roll < 12:
		m.deleteJob(l)
	case roll == 1 || ended:
		metav1.SetMetaDataLabel(&l.ObjectMeta, "touched", fmt.Sprint(m.changeLog.version()))
		m.changeLog.write(k8swatch.Modified, l.Job)
	case roll == 2 || suspended:
		m.flip(l)
	case roll == 3: // a deletion that a finalizer holds up
		l.DeletionTimestamp, l.verdict = new(m.serverTime()), event.JobAborted
		l.Generation++
		l.ended = m.changeLog.write(k8swatch.Modified, l.Job)
	case l.Status.StartTime == nil:
		l.Status.StartTime = new(m.serverTime())
		m.changeLog.write(k8swatch.Modified, l.Job)
	case l.attempts == 0, l.attempts == 1 && l.exitCode() != 0 && roll < 10:
		m.runPod(l)
	default:
		m.finish(l)
	}
}

func (m *model) createJob(present []*modelJob) {
	namespace, name := modelNamespaces[m.random.IntN(len(modelNamespaces))], fmt.Sprint("job-", m.random.IntN(15))
	cronJob := m.cronJobs[namespace]
	isRun := cronJob != nil && m.random.IntN(3) > 0
	if isRun {
		name = fmt.Sprint(cronJob.Name, "-", m.clock.Unix()/60-m.random.Int64N(15))
	}
	if slices.ContainsFunc(present, func(l *modelJob) bool { return l.Namespace == namespace && l.Name == name }) {
		return
	}
	// A Job may be stored after one that is stamped later.
	stamp := m.serverTime().Add(-time.Duration(m.random.IntN(50)) * time.Second)
	l := &modelJob{Job: &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint("uid", len(m.jobs))), Generation: 1, CreationTimestamp: metav1.Time{Time: stamp},
		},
		Spec: batchv1.JobSpec{Suspend: new(false)},
	}}
	if isRun {
		l.OwnerReferences = controlledBy(cronJob, "CronJob")
	}
	l.created = m.changeLog.write(k8swatch.Added, l.Job)
	m.jobs = append(m.jobs, l)
}

func (m *model) flip(l *modelJob) {
	now, status := m.serverTime(), corev1.ConditionFalse
	l.Spec.Suspend = new(!*l.Spec.Suspend)
	if *l.Spec.Suspend {
		status = corev1.ConditionTrue
	} else {
		l.Status.StartTime = &now
	}
	l.Generation++
	l.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: status, LastTransitionTime: now}}
	m.changeLog.write(k8swatch.Modified, l.Job)
}

func (m *model) finish(l *modelJob) {
	interim, terminal, reason := batchv1.JobSuccessCriteriaMet, batchv1.JobComplete, "Completed"
	l.verdict = event.JobSucceeded
	if l.exitCode() != 0 {
		l.Status.Failed = 1
		interim, terminal, reason, l.verdict = batchv1.JobFailureTarget, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, event.JobFailed
	}
	for _, kind := range []batchv1.JobConditionType{interim, terminal} {
		l.Status.Conditions = append(l.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: m.serverTime()})
		l.ended = m.changeLog.write(k8swatch.Modified, l.Job)
	}
	l.recorded = m.random.IntN(3) > 0
	if l.recorded {
		m.changeLog.edit(func() {
			m.changeLog.records = append(m.changeLog.records, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: l.Namespace},
				InvolvedObject: corev1.ObjectReference{UID: l.UID, Name: l.Name, ResourceVersion: strconv.Itoa(l.ended)},
				Source:         corev1.EventSource{Component: "job-controller"},
				Reason:         reason, FirstTimestamp: metav1.Time{Time: m.clock},
			})
		})
	}
	if m.random.IntN(2) == 0 { // a TTL of 0
		m.deleteJob(l)
	}
}

func (m *model) deleteJob(l *modelJob) {
	l.gone = m.changeLog.write(k8swatch.Deleted, l.Job)
	m.deletePod(l)
	if l.verdict == "" {
		l.verdict, l.ended = event.JobAborted, l.gone
	}
}
