package sim

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// JobWatcher sees only Jobs, in all namespaces, and has no clock. It has made its first, empty list.
type JobWatcher struct {
	*evaluator.Evaluator
	version int
}

// NewJobWatcher returns one that has seen no Job.
func NewJobWatcher() *JobWatcher {
	w := &JobWatcher{}
	scope, _ := state.NewScope(nil, nil, "")
	w.Evaluator = evaluator.New(state.State{}, evaluator.Options{Cluster: "prod", Settings: config.Defaults().Watch, Scope: scope}, Now)
	w.SetFeed("", rules.PodFeed, rules.Refused, Now)
	w.Relist(nil)
	return w
}

func (w *JobWatcher) trim(job *batchv1.Job) *state.Job {
	w.version++
	job.ResourceVersion = fmt.Sprint(w.version)
	return workload.FromJob(job, []string{"shown", "large"})
}

// Observe shows a change to a Job, and returns its events.
func (w *JobWatcher) Observe(kind watch.EventType, job *batchv1.Job) []event.Notice {
	trimmed := w.trim(job)
	return w.ObserveJob("", kind, trimmed, Now).Events
}

// Relist shows a list in place of the watch, and returns what was missed.
func (w *JobWatcher) Relist(records map[string]*state.Ending, jobs ...*batchv1.Job) []event.Notice {
	listing := w.ListJobs("")
	for _, job := range jobs {
		listing.Add([]*state.Job{w.trim(job)})
	}
	w.version++
	return listing.Finish(fmt.Sprint(w.version), records, Now).Events
}

// Describe writes events as "uid:type@seconds".
func Describe(events []event.Notice) string {
	var words []string
	for _, e := range events {
		when := fmt.Sprint(e.Time.Sub(Epoch).Seconds())
		if e.Time.Equal(Now) {
			when = "now"
		}
		words = append(words, e.Data.Job.UID+":"+strings.TrimPrefix(e.Type.Short(), "job.")+"@"+when)
	}
	return strings.Join(words, " ")
}
