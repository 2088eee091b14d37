package tracker

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// NewOpenSelection starts with jobs, and adds each other Job that admit holds for when the watch shows it.
// The Job comes in through the same watch as its later changes, so none is missed, even if it is deleted the moment it ends.
//
// The watch on Pods may be ahead, so it also keeps the Pods of any Job whose name mayAdmit holds for.
func NewOpenSelection(all *Env, namespaces []string, jobs []*batchv1.Job, admit func(*batchv1.Job) bool, mayAdmit func(name string) bool) *Selection {
	s := NewSelection(all, namespaces, jobs, nil)
	s.Cluster.CronJobs = all.Cluster.CronJobs
	s.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		return all.Cluster.Jobs(namespace).Only(func(job *batchv1.Job) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !s.uids[job.UID] && admit(job) {
				s.uids[job.UID] = true
			}
			return s.uids[job.UID]
		})
	}
	s.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return all.Cluster.Pods(namespace).Only(func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return s.keepsPod(pod) || owner != nil && mayAdmit(owner.Name)
		})
	}
	return s
}
