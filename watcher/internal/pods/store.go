// Package pods keeps what the Pods of each Job have shown: those that have not ended, the latest failures, and what was read from their logs.
// That is kept apart from the Job, under its PodKey, because either watch may be ahead of the other. It does no I/O and reads no clock.
package pods

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Jobs is what a Store asks about the Jobs that Pods belong to.
type Jobs interface {
	// Get returns nil for a Job that is not tracked.
	Get(uid string) *state.Job
	// WantsPod reports whether the Pod's Job has no verdict yet, or is so new that it may be still to come.
	WantsPod(pod *diagnose.Observation) bool
	// MayWantResult reports whether the Job may ask for what its Pods leave in their termination logs.
	MayWantResult(job *state.Job) bool
}

// Store holds a Summary for each Job. It calls the Job's PodKey its UID, which that is for all but the workloads of other kinds.
type Store struct {
	summaries map[string]*state.PodSummary
	// jobUIDs holds the Job's UID, by that of each unfinished Pod.
	jobUIDs map[string]string
	// unshared holds the UIDs of the Jobs whose summary has been copied since the last snapshot, and so may be changed in place.
	unshared                 map[string]bool
	readsProgress, readsLogs bool
}

// NewStore takes over the map saved, but changes none of its values.
func NewStore(saved map[string]*state.PodSummary, settings *config.Watch) *Store {
	s := &Store{summaries: saved, jobUIDs: map[string]string{}, unshared: map[string]bool{}, readsProgress: settings.ProgressFromLogs, readsLogs: settings.LogLines > 0}
	for uid, summary := range saved {
		for _, pod := range summary.Unfinished {
			s.jobUIDs[pod.UID] = uid
		}
		if settings.LogLines == 0 && (len(summary.Failures) > 0 || summary.Child != nil) {
			s.edit(uid).dropLogText()
		}
	}
	return s
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (s *Store) Snapshot() map[string]*state.PodSummary {
	s.unshared = map[string]bool{} // clear would keep the room that a long list took
	return maps.Clone(s.summaries)
}

// Get returns the zero Summary for a Job that has none. The result is good until the next change to the Job's Pods.
func (s *Store) Get(jobUID string) Summary {
	if summary := s.summaries[jobUID]; summary != nil {
		return Summary(*summary)
	}
	return Summary{}
}

// JobOf returns the UID of an unfinished Pod's Job, or the empty string.
func (s *Store) JobOf(podUID string) string { return s.jobUIDs[podUID] }

// edit returns a summary that no snapshot shares. Copying at each change would be too slow for a Job with thousands of Pods.
func (s *Store) edit(jobUID string) *Summary {
	if !s.unshared[jobUID] {
		summary := state.PodSummary(s.Get(jobUID))
		summary.Unfinished, summary.Failures = slices.Clone(summary.Unfinished), slices.Clone(summary.Failures)
		s.summaries[jobUID], s.unshared[jobUID] = &summary, true
	}
	return (*Summary)(s.summaries[jobUID])
}

// Observe takes a change from a watch on Pods. It returns the UID of the Job that this bears on, or the empty string.
func (s *Store) Observe(jobs Jobs, kind watch.EventType, observed diagnose.Observation, now time.Time) (jobUID string) {
	if uid := s.jobUIDs[observed.UID]; uid != "" && uid != observed.JobUID { // its Job has released it
		s.dropPods(uid, func(pod state.Pod) bool { return pod.UID == observed.UID })
		return uid
	}
	isJobKnown := s.summaries[observed.JobUID] != nil || jobs.Get(observed.JobUID) != nil
	isOfOldJob := !isJobKnown && kind != watch.Added // only a new Pod can be ahead of its Job
	if isOfOldJob || !jobs.WantsPod(&observed) {
		return ""
	}
	s.observe(jobs, observed, change{added: kind == watch.Added, gone: kind == watch.Deleted, now: now})
	return observed.JobUID
}

func (s *Store) observe(jobs Jobs, observed diagnose.Observation, how change) {
	job := jobs.Get(observed.JobUID)
	if job != nil {
		observed.JobUID, observed.Namespace = job.PodKey(), job.Namespace // so that the text is in memory once
		how.failedIndexes = job.FailedIndexes
		if job.RunsAllIndexes && job.Succeeded == 0 {
			how.runTogether = *job.Completions
		}
	}
	how.readsProgress = s.readsProgress
	how.keepsResult = observed.Succeeded && (job == nil || jobs.MayWantResult(job))
	summary := s.edit(observed.JobUID)
	summary.Namespace, summary.Kind = observed.Namespace, observed.Kind
	summary.observe(observed, how)
	if how.gone || !observed.EndedAt.IsZero() {
		delete(s.jobUIDs, observed.UID)
	} else {
		s.jobUIDs[observed.UID] = observed.JobUID
	}
}

func (s *Store) dropPods(jobUID string, isGone func(state.Pod) bool) {
	if !slices.ContainsFunc(s.summaries[jobUID].Unfinished, isGone) {
		return
	}
	summary := s.edit(jobUID)
	summary.Unfinished = slices.DeleteFunc(summary.Unfinished, func(pod state.Pod) bool {
		if !isGone(pod) {
			return false
		}
		delete(s.jobUIDs, pod.UID)
		return true
	})
}

// Forget drops a Job's summary.
func (s *Store) Forget(jobUID string) {
	for _, pod := range s.Get(jobUID).Unfinished {
		delete(s.jobUIDs, pod.UID)
	}
	delete(s.summaries, jobUID)
	delete(s.unshared, jobUID)
}

// ForgetFunc drops the summaries for which isObsolete holds.
func (s *Store) ForgetFunc(isObsolete func(jobUID string, summary *state.PodSummary) bool) {
	for uid, summary := range s.summaries {
		if isObsolete(uid, summary) {
			s.Forget(uid)
		}
	}
}

// ForgetResult drops what was kept before the Job was known not to want it.
func (s *Store) ForgetResult(jobUID string) {
	if s.Get(jobUID).Result != nil {
		s.edit(jobUID).Result = nil
	}
}
