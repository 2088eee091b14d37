package pods

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Listing gathers a list of Pods page by page. The Store changes only when the list is whole.
type Listing struct {
	store    *Store
	jobs     Jobs
	watch    string
	observed []*diagnose.Observation
	// succeededAt holds, by Job, when a Pod last succeeded. That is all that most finished Pods have to tell.
	succeededAt map[string]time.Time
}

// BeginListing starts a list in place of a watch on Pods.
func (s *Store) BeginListing(jobs Jobs, watch string) *Listing {
	return &Listing{store: s, jobs: jobs, watch: watch, succeededAt: map[string]time.Time{}}
}

// Add takes one page, and lets go of the Pods that have nothing to tell.
func (l *Listing) Add(page []diagnose.Observation) {
	for i := range page {
		observed := &page[i]
		if !l.jobs.WantsPod(observed) {
			continue
		}
		if observed.Succeeded && !observed.Stopping {
			l.succeededAt[observed.JobUID] = clock.Later(l.succeededAt[observed.JobUID], observed.EndedAt)
		}
		isPlainSuccess := observed.Succeeded && observed.Restarts == 0 && observed.Suspect == nil && !observed.Uncounted && observed.Kind == "" // a step's may follow a failed try
		wasUnfinished := l.store.JobOf(observed.UID) != ""
		if !isPlainSuccess || wasUnfinished || l.bearsOnResult(observed) {
			l.observed = append(l.observed, new(*observed))
		}
	}
}

// bearsOnResult reports whether a Pod that has succeeded is worth keeping until the list is whole.
func (l *Listing) bearsOnResult(observed *diagnose.Observation) bool {
	if job := l.jobs.Get(observed.JobUID); job != nil {
		return l.jobs.MayWantResult(job)
	}
	return len(observed.Messages) > 0
}

// Finish takes each Job's Pods in the order of their creation, and returns the UIDs of the Jobs that they bear on.
// With isBaseline, as at a first start, what the Pods have done so far counts as no retry.
func (l *Listing) Finish(isBaseline bool, now time.Time) (jobUIDs []string) {
	jobUIDs = l.dropUnlisted()
	l.sortByJob()
	done := map[string]int32{}
	for i, observed := range l.observed {
		if l.jobs.WantsPod(observed) { // its Job may have ended since
			l.countSuccess(observed.JobUID)
			l.store.observe(l.jobs, *observed, change{listed: true, isBaseline: isBaseline, now: now})
			jobUIDs = append(jobUIDs, observed.JobUID)
			if hasDoneItsWork(observed) {
				done[observed.JobUID]++
			}
		}
		l.observed[i] = nil // so that a long list is not in memory twice
	}
	for uid, count := range done {
		l.countResults(uid, count)
	}
	slices.Sort(jobUIDs)
	return slices.Compact(jobUIDs)
}

// sortByJob puts the Jobs in the order of the list. Their Pods lie in memory in that order, and so can be freed in whole pages.
func (l *Listing) sortByJob() {
	jobName := func(o *diagnose.Observation) string {
		if job := l.jobs.Get(o.JobUID); job != nil {
			return job.Name
		}
		return ""
	}
	slices.SortFunc(l.observed, func(a, b *diagnose.Observation) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(jobName(a), jobName(b)), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
}

// dropUnlisted forgets the Pods that the list lacks, and returns the UIDs of the Jobs that had a summary.
func (l *Listing) dropUnlisted() (jobUIDs []string) {
	// A search of the sorted list takes no room beside it.
	compare := func(o *diagnose.Observation, key [2]string) int {
		return cmp.Or(cmp.Compare(o.JobUID, key[0]), cmp.Compare(o.Name, key[1]))
	}
	slices.SortFunc(l.observed, func(a, b *diagnose.Observation) int { return compare(a, [2]string{b.JobUID, b.Name}) })
	listedUID := func(jobUID, name string) string {
		if i, found := slices.BinarySearchFunc(l.observed, [2]string{jobUID, name}, compare); found {
			return l.observed[i].UID
		}
		return ""
	}
	for uid, summary := range l.store.summaries {
		if !state.Sees(l.watch, summary.Namespace) {
			continue
		}
		l.store.dropPods(uid, func(pod state.Pod) bool { return listedUID(uid, pod.Name) != pod.UID })
		isGone := func(podName string) bool { return listedUID(uid, podName) == "" }
		if slices.ContainsFunc(summary.Failures, func(f state.FailedAttempt) bool { return !f.Cause.PodGone && isGone(f.Cause.Pod) }) {
			l.store.edit(uid).markGone(isGone)
		}
		if summary.Uncounted != nil { // the list will show it again if it still is
			l.store.edit(uid).Uncounted = nil
		}
		l.countSuccess(uid)
		jobUIDs = append(jobUIDs, uid)
	}
	return jobUIDs
}

// countSuccess comes before any other of the Job's Pods, so that the failures before that success are not counted.
func (l *Listing) countSuccess(jobUID string) {
	at, summary := l.succeededAt[jobUID], l.store.Get(jobUID)
	if at.After(summary.CurrentStreak().SucceededAt) {
		l.store.edit(jobUID).countSuccess(at)
	}
}

// countResults takes how many of the Job's Pods the list has shown to have done their work.
func (l *Listing) countResults(jobUID string, pods int32) {
	if result := l.store.Get(jobUID).Result; result != nil && result.Pods < pods {
		counted := *result
		counted.Pods = pods
		l.store.edit(jobUID).Result = &counted
	}
}
