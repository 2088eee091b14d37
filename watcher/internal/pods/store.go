package detect

import (
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// podStore keeps State.Pods, and finds a Pod's Job in it.
type podStore struct {
	*shared
	podJobs map[string]string // the Job's UID, by that of each Pod in State.Pods
	// unshared holds the UIDs of the Jobs whose history has been copied since the last snapshot, and so may be changed in place.
	unshared map[string]bool
}

func newPodStore(common *shared) *podStore {
	d := &podStore{shared: common, podJobs: map[string]string{}, unshared: map[string]bool{}}
	for uid, history := range d.State.Pods {
		for _, pod := range history.Unfinished {
			d.podJobs[pod.UID] = uid
		}
		if d.settings.LogLines == 0 && len(history.Failures) > 0 {
			d.edit(uid).dropLogText()
		}
	}
	return d
}

// get is for reading. It gives the zero history for a Job that has none.
func (d *podStore) get(jobUID string) podHistory {
	if history := d.State.Pods[jobUID]; history != nil {
		return podHistory(*history)
	}
	return podHistory{}
}

// edit returns a history that no snapshot shares. Copying at each change would be too slow for a Job with thousands of Pods.
func (d *podStore) edit(jobUID string) *podHistory {
	if !d.unshared[jobUID] {
		history := state.PodSummary(d.get(jobUID))
		history.Unfinished, history.Failures = slices.Clone(history.Unfinished), slices.Clone(history.Failures)
		d.State.Pods[jobUID], d.unshared[jobUID] = &history, true
	}
	return (*podHistory)(d.State.Pods[jobUID])
}

// wants reports whether the Pod's Job has no verdict yet, or is so new that it may be still to come.
func (d *podStore) wants(observed diagnose.Observation) bool {
	if entry, isTracked := d.State.Jobs[observed.JobUID]; isTracked || observed.JobUID == "" {
		return isTracked && entry.Verdict == nil && entry.Job.Namespace == observed.Namespace
	}
	_, finished := d.State.Finished[observed.JobUID]
	namespace := d.watchOf(observed.Namespace)
	return !finished && isRecent(d.State.Cursors[namespace], observed.CreatedAt) && d.feeds[namespace].states[JobFeed] != Refused
}

// intern has an observation share its text with the Job's record, and with other Pods.
func (d *podStore) intern(observed *diagnose.Observation) {
	if entry := d.State.Jobs[observed.JobUID]; entry != nil {
		observed.JobUID, observed.Namespace = entry.Job.UID, entry.Job.Namespace
	}
	d.interner.Pod(&observed.Pod)
}

func (d *podStore) observe(observed diagnose.Observation, change podChange) {
	d.intern(&observed)
	if entry := d.State.Jobs[observed.JobUID]; entry != nil {
		change.failedIndexes = entry.Job.FailedIndexes
		if entry.Job.RunsAllIndexes && entry.Job.Succeeded == 0 {
			change.runTogether = *entry.Job.Completions
		}
	}
	change.readsProgress, change.keepsResult = d.settings.ProgressFromLogs, observed.Succeeded && d.keepsResult(observed.JobUID)
	history := d.edit(observed.JobUID)
	history.Namespace = observed.Namespace
	history.observe(observed, change)
	if change.gone || !observed.EndedAt.IsZero() {
		delete(d.podJobs, observed.UID)
	} else {
		d.podJobs[observed.UID] = observed.JobUID
	}
}

func (d *podStore) dropPods(jobUID string, isGone func(state.Pod) bool) {
	if !slices.ContainsFunc(d.State.Pods[jobUID].Unfinished, isGone) {
		return
	}
	history := d.edit(jobUID)
	history.Unfinished = slices.DeleteFunc(history.Unfinished, func(pod state.Pod) bool {
		if !isGone(pod) {
			return false
		}
		delete(d.podJobs, pod.UID)
		return true
	})
}

// markGone notes which of the Job's failures are of Pods that a list lacks.
func (d *podStore) markGone(jobUID string, isListed func(podName string) bool) {
	if slices.ContainsFunc(d.State.Pods[jobUID].Failures, func(f state.FailedAttempt) bool { return !f.Cause.PodGone && !isListed(f.Cause.Pod) }) {
		d.edit(jobUID).markGone(func(name string) bool { return !isListed(name) })
	}
}

func (d *podStore) dropHistory(jobUID string) {
	for _, pod := range d.get(jobUID).Unfinished {
		delete(d.podJobs, pod.UID)
	}
	delete(d.State.Pods, jobUID)
	delete(d.unshared, jobUID)
}
