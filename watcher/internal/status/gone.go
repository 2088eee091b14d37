package status

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/watcher/event"
)

// SetGone notes that a Job which a condition may be about has been deleted.
func (b *Board) SetGone(uid string) {
	if key, found := b.ofRun[uid]; found {
		b.step(key).eachAbout(uid, "", loseJob)
	}
}

// PodsNamed returns the Pods that conditions name and that are not known to be gone.
func (b *Board) PodsNamed(inNamespace func(string) bool) map[types.NamespacedName]bool {
	pods := map[types.NamespacedName]bool{}
	for pod := range b.ofPod {
		if inNamespace(pod.Namespace) {
			pods[pod] = true
		}
	}
	return pods
}

// SetPodGone notes that a Pod has been deleted, so that nobody is sent to read its log. It reports whether a condition names it.
func (b *Board) SetPodGone(pod types.NamespacedName) bool {
	key, found := b.ofPod[pod]
	if !found {
		return false
	}
	s := b.step(key)
	for i := range s.Conditions {
		if c := &s.Conditions[i]; podOf(c.Event) == pod.Name {
			losePod(c)
		}
	}
	return true
}

// podOf is empty if the event names no Pod, or one that is gone.
func podOf(e *event.Event) string {
	if cause := e.Data.Cause; cause != nil && !cause.PodGone {
		return cause.Pod
	}
	return ""
}

func losePod(c *event.Condition) {
	if podOf(c.Event) != "" {
		c.Event = new(*c.Event)
		c.Event.Data.Cause = c.Event.Data.Cause.WithoutPod()
	}
}

func loseJob(c *event.Condition) {
	c.IsGone = true
	losePod(c)
}
