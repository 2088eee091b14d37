package tracker

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// NewOpenSelection starts with runs, and adds each other run that admit holds for when the watch shows it.
// The run comes in through the same watch as its later changes, so none is missed, even if it is deleted the moment it ends.
//
// The watch on Pods may be ahead, so it also keeps the Pods of any Job whose name mayAdmit holds for.
func NewOpenSelection(all *Env, namespaces []string, runs []metav1.Object, admit func(metav1.Object) bool, mayAdmit func(name string) bool) *Selection {
	s := NewSelection(all, namespaces, nil, nil)
	for _, run := range runs {
		s.uids[run.GetUID()] = true
	}
	s.admit, s.Cluster.CronJobs = admit, all.Cluster.CronJobs
	if len(all.Config.Watch.Workloads) > 0 {
		return s
	}
	s.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		return all.Cluster.Jobs(namespace).Only(func(job *batchv1.Job) bool { return s.selects(job) })
	}
	s.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return all.Cluster.Pods(namespace).Only(func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return s.keepsPod(pod) || owner != nil && mayAdmit(owner.Name)
		})
	}
	return s
}

// selects reports whether the run is among the selected ones, or has just been admitted.
func (s *Selection) selects(run metav1.Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.uids[run.GetUID()] && s.admit != nil && s.admit(run) {
		s.uids[run.GetUID()] = true
	}
	return s.uids[run.GetUID()]
}
