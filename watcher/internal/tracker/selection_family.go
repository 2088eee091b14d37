package tracker

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// narrowToFamilies is for runs that may have children or labelled Pods. Those come by other watches, in any order, so it keeps all that may be theirs.
func (s *Selection) narrowToFamilies(all *Env, runs []metav1.Object) {
	isWanted := func(object metav1.Object) bool {
		owner := metav1.GetControllerOfNoCopy(object)
		isKept := s.selects(object) || owner != nil && all.Described(state.WatchOn(state.KindName(owner.APIVersion, owner.Kind), "")) != nil
		if isKept {
			s.noteRun(object)
		}
		return isKept
	}
	s.above, s.unshown = map[string]string{}, map[types.UID]unshownPod{}
	pods := workload.NewPodReader(&all.Config.Watch)
	for _, run := range runs {
		s.noteRun(run)
	}
	s.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		return all.Cluster.Jobs(namespace).Only(func(job *batchv1.Job) bool { return isWanted(job) })
	}
	s.Cluster.Objects = func(t config.ObjectType, namespace string) feed.Source[*unstructured.Unstructured] {
		source := all.Cluster.Objects(t, namespace)
		if isSchedule := all.Config.Watch.FindWorkload(t.GroupKind()) == nil; isSchedule {
			return source
		}
		if len(runs) == 1 && all.DescriptionOf(runs[0]).Type() == t {
			source = source.Where(kube.NameIs(runs[0].GetName()))
		}
		return source.Only(func(object *unstructured.Unstructured) bool { return isWanted(object) })
	}
	s.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return all.Cluster.Pods(namespace).Only(func(pod *corev1.Pod) bool {
			if s.OnPod != nil {
				s.showIfTheirs(pods.Read(pod).JobUID, pod)
			}
			return true
		})
	}
}

// showIfTheirs gives OnPod a Pod of the run with this PodKey, once that is known to be selected or a descendant of one that is.
func (s *Selection) showIfTheirs(podKey string, pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if podKey != "" {
		s.unshown[pod.UID] = unshownPod{podKey, pod, time.Now()}
	}
	s.showPods()
}

// A Pod whose run has not been shown for this long is another's.
const unshownFor = time.Minute

type unshownPod struct {
	key    string
	pod    *corev1.Pod
	seenAt time.Time
}

// noteRun records whose Pods and children are whose.
func (s *Selection) noteRun(run metav1.Object) {
	job := s.Trim(run)
	s.mu.Lock()
	defer s.mu.Unlock()
	if job.PodKey() != job.UID {
		s.above[job.PodKey()] = job.UID
	}
	if job.Owner != nil {
		s.above[job.UID] = job.Owner.UID
	}
	s.showPods()
}

// showPods needs the lock.
func (s *Selection) showPods() {
	for uid, waiting := range s.unshown {
		key := waiting.key
		for steps := 0; key != "" && !s.uids[types.UID(key)] && steps < len(s.above); steps++ {
			key = s.above[key]
		}
		isTheirs := s.uids[types.UID(key)]
		if isTheirs {
			s.OnPod(waiting.pod)
		}
		if isTheirs || time.Since(waiting.seenAt) > unshownFor {
			delete(s.unshown, uid)
		}
	}
}
