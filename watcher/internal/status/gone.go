package status

import "github.com/jobherald/jobherald/watcher/event"

// SetGone notes that a Job which a condition may be about has been deleted.
func (b *Board) SetGone(uid string) {
	if key, found := b.ofRun[uid]; found {
		b.step(key).eachAbout(uid, "", loseJob)
	}
}

// PodsNamed returns the Pods that conditions name and that are not known to be gone.
func (b *Board) PodsNamed(inNamespace func(string) bool) map[JobPod]bool {
	pods := map[JobPod]bool{}
	for _, record := range b.records {
		for i := range record.Conditions {
			if e := record.Conditions[i].Event; podOf(e) != "" && inNamespace(record.Namespace) {
				pods[JobPod{e.RunUID(), podOf(e)}] = true
			}
		}
	}
	return pods
}

// JobPod names a Pod of a Job.
type JobPod struct{ JobUID, Name string }

// SetPodGone notes that a Pod has been deleted, so that nobody is sent to read its log. It reports whether a condition may name it.
func (b *Board) SetPodGone(pod JobPod) bool {
	key, found := b.ofRun[pod.JobUID]
	if found {
		b.step(key).eachAbout(pod.JobUID, "", func(c *event.Condition) {
			if podOf(c.Event) == pod.Name {
				losePod(c)
			}
		})
	}
	return found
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
