package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// ObservePod takes a change from the watch on namespace's Pods.
func (k *Known) ObservePod(namespace string, change watch.EventType, look diagnose.Look, now time.Time) []Notice {
	k.advancePods(namespace, look.Version)
	if uid := k.podJobs[look.UID]; uid != "" && uid != look.JobUID { // its Job has released it
		k.dropPods(uid, func(pod diagnose.Pod) bool { return pod.UID == look.UID })
		return k.recall(uid, now)
	}
	_, isTracked := k.Work[look.JobUID]
	_, rostered := k.Roster[look.JobUID]
	if !k.wantsPod(look) || !isTracked && !rostered && change != watch.Added {
		return nil
	}
	k.takePod(look, podChange{added: change == watch.Added, gone: change == watch.Deleted, now: now})
	return k.recall(look.JobUID, now)
}

func (k *Known) advancePods(namespace, version string) {
	cursor := k.Cursors[namespace]
	cursor.Pods = version
	k.Cursors[namespace] = cursor
}

// wantsPod reports whether the Pod's Job has no verdict yet, or is so new that it may be still to come.
func (k *Known) wantsPod(look diagnose.Look) bool {
	if entry, rostered := k.Roster[look.JobUID]; rostered || look.JobUID == "" {
		return rostered && entry.Verdict == nil && entry.Job.Namespace == look.Namespace
	}
	_, finished := k.Finished[look.JobUID]
	namespace := k.watchOf(look.Namespace)
	return !finished && k.Cursors[namespace].isRecent(look.CreatedAt) && k.feeds[namespace].states[Jobs] != Refused
}

func (k *Known) takePod(look diagnose.Look, change podChange) {
	if entry := k.Roster[look.JobUID]; entry != nil {
		look.JobUID, look.Namespace, change.failedIndexes = entry.Job.UID, entry.Job.Namespace, entry.Job.FailedIndexes // which shares the strings
	}
	work := k.editWork(look.JobUID)
	work.Namespace = look.Namespace
	work.observe(look, change)
	if change.gone || !look.EndedAt.IsZero() {
		delete(k.podJobs, look.UID)
	} else {
		k.podJobs[look.UID] = look.JobUID
	}
}

func (k *Known) dropPods(jobUID string, isGone func(diagnose.Pod) bool) {
	if !slices.ContainsFunc(k.Work[jobUID].Pods, isGone) {
		return
	}
	work := k.editWork(jobUID)
	work.Pods = slices.DeleteFunc(work.Pods, func(pod diagnose.Pod) bool {
		if !isGone(pod) {
			return false
		}
		delete(k.podJobs, pod.UID)
		return true
	})
}

func (k *Known) dropWork(jobUID string) {
	for _, pod := range k.workOf(jobUID).Pods {
		delete(k.podJobs, pod.UID)
	}
	delete(k.Work, jobUID)
}

// PodListing gathers a list of Pods page by page. What is known changes only when the list is whole.
type PodListing struct {
	known     *Known
	namespace string
	looks     []*diagnose.Look
}

// BeginPodListing starts a list in place of the watch on namespace's Pods.
func (k *Known) BeginPodListing(namespace string) *PodListing {
	return &PodListing{known: k, namespace: namespace}
}

// Add takes one page, and lets go of the Pods that have nothing to tell.
func (l *PodListing) Add(page []diagnose.Look) {
	for _, look := range page {
		if l.known.wantsPod(look) && (!look.Succeeded || look.Restarts > 0 || l.known.podJobs[look.UID] != "") {
			l.looks = append(l.looks, new(look))
		}
	}
}

// Finish takes the Pods in the order of their creation, moves the cursor to version, and returns what was missed.
func (l *PodListing) Finish(version string, now time.Time) []Notice {
	k := l.known
	listed, changed := map[string]bool{}, map[string]bool{}
	for _, look := range l.looks {
		listed[look.UID] = true
	}
	for uid, work := range k.Work {
		if watches(l.namespace, work.Namespace) {
			k.dropPods(uid, func(pod diagnose.Pod) bool { return !listed[pod.UID] })
			changed[uid] = true
		}
	}
	change := podChange{listed: true, isHistory: k.Cursors[l.namespace].Pods == "", now: now}
	slices.SortFunc(l.looks, func(a, b *diagnose.Look) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
	for i, look := range l.looks {
		if k.wantsPod(*look) { // its Job may have ended since
			k.takePod(*look, change)
			changed[look.JobUID] = true
		}
		l.looks[i] = nil // so that a long list is not held twice
	}
	k.advancePods(l.namespace, version)
	var notices []Notice
	for _, uid := range slices.Sorted(maps.Keys(changed)) {
		notices = append(notices, k.recall(uid, now)...)
	}
	return notices
}

// ObserveWarning takes a Kubernetes Event, which is gone if it has expired.
func (k *Known) ObserveWarning(warning diagnose.Warning, gone bool, now time.Time) []Notice {
	switch latest := k.warnings[warning.About]; {
	case gone && latest.UID == warning.UID:
		delete(k.warnings, warning.About)
	case gone || warning.Last.Before(latest.Last):
		return nil
	default:
		k.warnings[warning.About] = warning
	}
	return k.recall(cmp.Or(k.podJobs[warning.About], warning.About), now)
}

// ListedWarnings takes all the Events that the watch on namespace sees.
func (k *Known) ListedWarnings(namespace string, listed []diagnose.Warning, now time.Time) (notices []Notice) {
	maps.DeleteFunc(k.warnings, func(_ string, w diagnose.Warning) bool { return watches(namespace, w.Namespace) })
	for _, warning := range listed {
		notices = append(notices, k.ObserveWarning(warning, false, now)...)
	}
	return notices
}
