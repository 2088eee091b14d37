package evaluator_test

import (
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	now   = epoch.Add(24 * time.Hour)
)

func at(seconds int) *metav1.Time {
	return &metav1.Time{Time: epoch.Add(time.Duration(seconds) * time.Second)}
}

type change func(*batchv1.Job)

func all(changes ...change) change {
	return func(job *batchv1.Job) {
		for _, apply := range changes {
			apply(job)
		}
	}
}

func startedAt(seconds int) change {
	return func(job *batchv1.Job) { job.Status.StartTime = at(seconds) }
}
func createdAt(seconds int) change {
	return func(job *batchv1.Job) { job.CreationTimestamp = *at(seconds) }
}
func deletedAt(seconds int) change {
	return func(job *batchv1.Job) { job.DeletionTimestamp = at(seconds) }
}

func condition(kind batchv1.JobConditionType, status corev1.ConditionStatus, seconds int) change {
	return func(job *batchv1.Job) {
		set := batchv1.JobCondition{Type: kind, Status: status, LastTransitionTime: *at(seconds)}
		for i, old := range job.Status.Conditions {
			if old.Type == kind {
				job.Status.Conditions[i] = set
				return
			}
		}
		job.Status.Conditions = append(job.Status.Conditions, set)
	}
}

func completeAt(seconds int) change {
	return condition(batchv1.JobComplete, corev1.ConditionTrue, seconds)
}
func failedAt(seconds int) change { return condition(batchv1.JobFailed, corev1.ConditionTrue, seconds) }

func suspendedAt(seconds int, status corev1.ConditionStatus) change {
	return all(condition(batchv1.JobSuspended, status, seconds), func(job *batchv1.Job) {
		job.Generation++
		job.Spec.Suspend = new(status == corev1.ConditionTrue)
	})
}

// world is a watcher of all namespaces that has made its first, empty list.
type world struct {
	*evaluator.Evaluator
	version int
}

func newWorld() *world {
	w := &world{}
	scope, _ := state.NewScope(nil, nil, "")
	w.Evaluator = evaluator.New(state.State{}, evaluator.Options{Cluster: "prod", Settings: config.Defaults().Watch, Scope: scope}, now)
	w.SetFeed("", rules.PodFeed, rules.Refused, now)
	w.relist(nil)
	return w
}

func newJob(uid string, changes ...change) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: uid, UID: types.UID(uid), Generation: 1, CreationTimestamp: *at(0)}}
	all(changes...)(job)
	return job
}

func (w *world) trim(job *batchv1.Job) *state.Job {
	w.version++
	job.ResourceVersion = fmt.Sprint(w.version)
	return workload.FromJob(job, []string{"shown", "large"})
}

func (w *world) observe(kind watch.EventType, job *batchv1.Job) []event.Notice {
	trimmed := w.trim(job)
	return w.ObserveJob("", kind, trimmed, now).Events
}

func (w *world) relist(records map[string]*state.Ending, jobs ...*batchv1.Job) []event.Notice {
	listing := w.ListJobs("")
	for _, job := range jobs {
		listing.Add([]*state.Job{w.trim(job)})
	}
	w.version++
	return listing.Finish(fmt.Sprint(w.version), records, now).Events
}

// describe writes events as "uid:type@seconds".
func describe(events []event.Notice) string {
	var words []string
	for _, e := range events {
		when := fmt.Sprint(e.Time.Sub(epoch).Seconds())
		if e.Time.Equal(now) {
			when = "now"
		}
		words = append(words, e.Data.Job.UID+":"+strings.TrimPrefix(e.Type.Short(), "job.")+"@"+when)
	}
	return strings.Join(words, " ")
}
