package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// PodDetector follows Pods and warning Events, and has the rules run again for the Jobs that they bear on.
type PodDetector struct {
	*shared
	jobs *JobDetector
	pods *podStore
}

// Observe takes a change from the watch on namespace's Pods.
func (d *PodDetector) Observe(namespace string, change watch.EventType, observed diagnose.Observation, now time.Time) []event.Notice {
	d.advancePods(namespace, observed.Version)
	if uid := d.pods.podJobs[observed.UID]; uid != "" && uid != observed.JobUID { // its Job has released it
		d.pods.dropPods(uid, func(pod state.Pod) bool { return pod.UID == observed.UID })
		return d.jobs.reevaluate(uid, now)
	}
	_, hasHistory := d.State.Pods[observed.JobUID]
	_, isTracked := d.State.Jobs[observed.JobUID]
	if !d.pods.wants(observed) || !hasHistory && !isTracked && change != watch.Added {
		return nil
	}
	d.pods.observe(observed, podChange{added: change == watch.Added, gone: change == watch.Deleted, now: now})
	return d.jobs.reevaluate(observed.JobUID, now)
}

func (d *PodDetector) advancePods(namespace, version string) {
	cursor := d.State.Cursors[namespace]
	cursor.Pods = version
	d.State.Cursors[namespace] = cursor
}

// PodListing gathers a list of Pods page by page. The state changes only when the list is whole.
type PodListing struct {
	detector  *PodDetector
	namespace string
	observed  []*diagnose.Observation
	// succeededAt holds, by Job, when a Pod last succeeded. That is all that most finished Pods have to tell.
	succeededAt map[string]time.Time
}

// BeginListing starts a list in place of the watch on namespace's Pods.
func (d *PodDetector) BeginListing(namespace string) *PodListing {
	return &PodListing{detector: d, namespace: namespace, succeededAt: map[string]time.Time{}}
}

// Add takes one page, and lets go of the Pods that have nothing to tell.
func (l *PodListing) Add(page []diagnose.Observation) {
	for _, observed := range page {
		if !l.detector.pods.wants(observed) {
			continue
		}
		if observed.Succeeded && !observed.Stopping {
			l.succeededAt[observed.JobUID] = clock.Later(l.succeededAt[observed.JobUID], observed.EndedAt)
		}
		isPlainSuccess := observed.Succeeded && observed.Restarts == 0 && observed.Suspect == nil && !observed.Uncounted
		if !isPlainSuccess || l.detector.pods.podJobs[observed.UID] != "" || l.detector.pods.bearsOnResult(&observed) {
			l.detector.pods.intern(&observed)
			l.observed = append(l.observed, new(observed))
		}
	}
}

// Finish takes each Job's Pods in the order of their creation, moves the cursor to version, and returns what was missed.
func (l *PodListing) Finish(version string, now time.Time) []event.Notice {
	d := l.detector
	changed := l.dropUnlisted()
	change := podChange{listed: true, isHistory: d.State.Cursors[l.namespace].Pods == "", now: now}
	l.sortByJob()
	done := map[string]int32{}
	for i, observed := range l.observed {
		if d.pods.wants(*observed) { // its Job may have ended since
			l.countSuccess(observed.JobUID)
			d.pods.observe(*observed, change)
			changed = append(changed, observed.JobUID)
			if hasDoneItsWork(observed) {
				done[observed.JobUID]++
			}
		}
		l.observed[i] = nil // so that a long list is not held twice
	}
	d.advancePods(l.namespace, version)
	var notices []event.Notice
	slices.Sort(changed)
	for _, uid := range slices.Compact(changed) {
		d.pods.countListedResults(uid, done[uid])
		notices = append(notices, d.jobs.reevaluate(uid, now)...)
	}
	return notices
}

// sortByJob puts the Jobs in the order of the list. Their Pods lie in memory in that order, and so can be freed in whole pages.
func (l *PodListing) sortByJob() {
	jobName := func(o *diagnose.Observation) string {
		if entry := l.detector.State.Jobs[o.JobUID]; entry != nil {
			return entry.Job.Name
		}
		return ""
	}
	slices.SortFunc(l.observed, func(a, b *diagnose.Observation) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(jobName(a), jobName(b)), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
}

// dropUnlisted forgets the Pods that the list lacks, and returns the UIDs of the Jobs that had a history.
func (l *PodListing) dropUnlisted() (jobUIDs []string) {
	d := l.detector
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
	for uid, history := range d.State.Pods {
		if watches(l.namespace, history.Namespace) {
			d.pods.dropPods(uid, func(pod state.Pod) bool { return listedUID(uid, pod.Name) != pod.UID })
			d.pods.markGone(uid, func(name string) bool { return listedUID(uid, name) != "" })
			if history.Uncounted != nil { // the list will show it again if it still is
				d.pods.edit(uid).Uncounted = nil
			}
			l.countSuccess(uid)
			jobUIDs = append(jobUIDs, uid)
		}
	}
	return jobUIDs
}

// countSuccess comes before any other of the Job's Pods, so that the failures before that success are not counted.
func (l *PodListing) countSuccess(jobUID string) {
	at, history := l.succeededAt[jobUID], l.detector.pods.get(jobUID)
	if at.After(history.streak().SucceededAt) {
		l.detector.pods.edit(jobUID).countSuccess(at)
	}
}

// ObserveWarning takes a Kubernetes Event, which is gone if it has expired.
func (d *PodDetector) ObserveWarning(warning diagnose.Warning, gone bool, now time.Time) []event.Notice {
	switch latest := d.warnings[warning.About]; {
	case gone && latest.UID == warning.UID:
		delete(d.warnings, warning.About)
	case gone || warning.Last.Before(latest.Last):
		return nil
	default:
		d.warnings[warning.About] = warning
	}
	return d.jobs.reevaluate(cmp.Or(d.pods.podJobs[warning.About], warning.About), now)
}

// ListedWarnings takes all the Events that the watch on namespace sees.
func (d *PodDetector) ListedWarnings(namespace string, listed []diagnose.Warning, now time.Time) (notices []event.Notice) {
	maps.DeleteFunc(d.warnings, func(_ string, w diagnose.Warning) bool { return watches(namespace, w.Namespace) })
	for _, warning := range listed {
		notices = append(notices, d.ObserveWarning(warning, false, now)...)
	}
	return notices
}
