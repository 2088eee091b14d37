package jobwait

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// expect returns a selection that grows by each missing name's first Job, or by each Job that gets the selector's labels before the wait is over.
func (v *verdictWait) expect(env *tracker.Env, namespaces []string, all []found) *tracker.Selection {
	v.missing = missingOf(all)
	bySelector := len(all[0].Names) == 0
	selector, _ := labels.Parse(env.Config.Watch.Selector) // NewEnv has checked it
	admit := func(run metav1.Object) (isAdmitted bool) {
		own := name{env.DescriptionOf(run).Type(), run.GetName()}
		isSelected := bySelector && own.Type == all[0].Type && selector.Matches(labels.Set(run.GetLabels()))
		v.tracker.Locked(func() {
			isAdmitted = !v.isOver && (isSelected || slices.Contains(v.missing, own))
			if isAdmitted {
				v.missing = slices.DeleteFunc(v.missing, func(other name) bool { return other == own })
				v.register(run, true)
			}
		})
		return isAdmitted
	}
	mayAdmit := func(jobName string) bool { return bySelector || slices.Contains(all[0].Names, jobName) }
	return tracker.NewOpenSelection(env, namespaces, runsOf(all), admit, mayAdmit)
}
