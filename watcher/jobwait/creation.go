package jobwait

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// expect returns a selection that grows by each missing name's first Job, or by each Job that gets the selector's labels before the wait is over.
func (v *verdictWait) expect(env *tracker.Env, namespaces []string, jobs []*batchv1.Job) *tracker.Selection {
	names := v.task.Names
	v.missing = missingNames(names, jobs)
	selector, _ := labels.Parse(env.Config.Watch.Selector) // NewEnv has checked it
	admit := func(job *batchv1.Job) (isAdmitted bool) {
		v.tracker.Locked(func() {
			isAdmitted = !v.isOver && (slices.Contains(v.missing, job.Name) || len(names) == 0 && selector.Matches(labels.Set(job.Labels)))
			if isAdmitted {
				v.missing = slices.DeleteFunc(v.missing, func(name string) bool { return name == job.Name })
				v.register(job, true)
			}
		})
		return isAdmitted
	}
	mayAdmit := func(name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	return tracker.NewOpenSelection(env, namespaces, jobs, admit, mayAdmit)
}

func missingNames(names []string, jobs []*batchv1.Job) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(jobs, func(job *batchv1.Job) bool { return job.Name == name })
	})
}
