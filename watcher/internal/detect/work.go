package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// maxFailures is enough to find the one that ended the Job, and bounds a Job with thousands.
const maxFailures = 6

// Work is what one Job's Pods have shown. It outlasts them, and may come before the Job is seen.
type Work struct {
	Namespace string `json:"namespace"`
	// Pods holds those that have not ended.
	Pods []diagnose.Pod `json:"pods,omitempty"`
	// Failures holds the latest few, oldest first.
	Failures []Failure `json:"failures,omitempty"`
	// Retries counts the failures after which another attempt has begun.
	Retries  int   `json:"retries,omitempty"`
	Restarts int32 `json:"restarts,omitempty"`
	// CreatedAt is when the newest Pod was created, and EndedAt when the last one ended or went.
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// FinishedAt is when the last one ended that was not being deleted.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Printed is the newest progress line.
	Printed *Printed `json:"printed,omitempty"`

	// madeAt is the count of clones when this copy was made.
	madeAt uint64
}

// Failure is a failed attempt, and what has followed it.
type Failure struct {
	diagnose.Failure
	Index  string    `json:"index,omitempty"`
	SeenAt time.Time `json:"seenAt"`
	// Replaceable means that its Pod is over, and no other has taken its place yet.
	Replaceable bool `json:"replaceable,omitempty"`
	// Retry numbers it among the Job's retries, from 1, once another attempt has begun.
	Retry int `json:"retry,omitempty"`
	// LogTried is set when the fetch of its log has ended, well or not.
	LogTried bool `json:"logTried,omitempty"`
}

func (f *Failure) isStop() bool { return f.Doing != "" }

// workOf is for reading. It gives the zero Work for a Job that has none.
func (k *Known) workOf(jobUID string) Work {
	if work := k.Work[jobUID]; work != nil {
		return *work
	}
	return Work{}
}

// editWork returns a Work that no clone shares. Copying at each change would be too slow for a Job with thousands of Pods.
func (k *Known) editWork(jobUID string) *Work {
	if work := k.Work[jobUID]; work != nil && work.madeAt == k.clones {
		return work
	}
	work := k.workOf(jobUID)
	work.Pods, work.Failures, work.madeAt = slices.Clone(work.Pods), slices.Clone(work.Failures), k.clones
	k.Work[jobUID] = &work
	return &work
}

func (w *Work) podIndex(uid string) int {
	for i := range w.Pods {
		if w.Pods[i].UID == uid {
			return i
		}
	}
	return -1
}

// podChange says how a look at a Pod came about.
type podChange struct {
	added, gone bool
	listed      bool
	// isHistory means that what the Pod has done so far is not news.
	isHistory bool
	now       time.Time
	// failedIndexes are the Job's, as far as they are known.
	failedIndexes string
}

// observe takes one look at a Pod.
func (w *Work) observe(look diagnose.Look, change podChange) {
	at, ended := w.podIndex(look.UID), change.gone || !look.EndedAt.IsZero()
	before := look.Pod
	switch {
	case at >= 0:
		before = w.Pods[at]
		w.Restarts += max(look.Restarts-before.Restarts, 0)
	case !ended || change.added || look.CreatedAt.After(w.CreatedAt):
		w.begin(look, change)
	case !change.listed:
		return // its end has been seen
	}
	w.noteFailures(look, before, at >= 0, change)
	if ended {
		w.end(at, look, change.now)
	} else {
		w.keep(at, look.Pod, change)
	}
}

// noteFailures takes what is new in a look at a Pod. Unless wasKnown, before is the Pod as it is now.
func (w *Work) noteFailures(look diagnose.Look, before diagnose.Pod, wasKnown bool, change podChange) {
	wasStopping := wasKnown && before.Stopping
	for _, failure := range look.Failures {
		isOld := failure.Restarted && wasKnown && look.Restarts <= before.Restarts
		if isKill := wasStopping && failure.Cause.ExitCode != nil; !isOld && !isKill {
			w.note(failure, look, change)
		}
	}
	wasLive := wasKnown || !change.gone && look.EndedAt.IsZero()
	if (look.Stopping || change.gone) && !wasStopping && wasLive && !look.Succeeded {
		w.note(diagnose.Stop(before, cmp.Or(look.StoppedAt, change.now)), look, change)
	}
}

// begin takes a Pod that is seen for the first time, which may stand in for one that failed.
func (w *Work) begin(look diagnose.Look, change podChange) {
	w.CreatedAt, w.Restarts = later(w.CreatedAt, look.CreatedAt), w.Restarts+look.Restarts
	for i, failure := range slices.Backward(w.Failures) {
		// A watch gives the order, and a list only times, which come from different clocks.
		if !failure.Replaceable || failure.Index != look.Index || !change.added && look.CreatedAt.Before(failure.At) {
			continue
		}
		w.retry(&w.Failures[i], change)
		for j := range w.Failures {
			w.Failures[j].Replaceable = w.Failures[j].Replaceable && w.Failures[j].Cause.Pod != failure.Cause.Pod
		}
		return
	}
}

func (w *Work) retry(failure *Failure, change podChange) {
	if failure.Retry == 0 && !change.isHistory {
		w.Retries++
		failure.Retry = w.Retries
	}
}

// note files a failure, or takes a newer look at one.
func (w *Work) note(seen diagnose.Failure, look diagnose.Look, change podChange) {
	isOver := look.Stopping || change.gone || !look.EndedAt.IsZero()
	if i := slices.IndexFunc(w.Failures, func(f Failure) bool { return f.Key == seen.Key }); i >= 0 {
		failure := &w.Failures[i]
		if seen.IsVague() {
			w.retry(failure, change)
			return
		}
		// The first fetch may have come after the restart, and so have read the next attempt's log.
		if seen.Restarted && !failure.Restarted {
			failure.LogTried = false
			w.retry(failure, change)
		}
		if seen.HasLog() {
			seen.Cause.LogTail = failure.Cause.LogTail
		}
		failure.Failure = seen
		failure.Replaceable = failure.Replaceable || isOver && !seen.Restarted && w.podIndex(look.UID) >= 0 && failure.Retry == 0
		return
	}
	w.insert(Failure{Failure: seen, Index: look.Index, SeenAt: change.now, Replaceable: isOver && !seen.Restarted}, change)
}

func (w *Work) insert(failure Failure, change podChange) {
	if failure.isStop() {
		// A deletion is the cause only where nothing else is. When a Job fails, all its Pods get one.
		if slices.ContainsFunc(w.Failures, func(f Failure) bool {
			return f.Cause.Pod == failure.Cause.Pod && f.Cause.ExitCode == nil && !f.Restarted
		}) {
			return
		}
		w.Failures = slices.DeleteFunc(w.Failures, func(f Failure) bool { return f.isStop() })
	}
	at := len(w.Failures)
	for at > 0 && w.Failures[at-1].At.After(failure.At) {
		at--
	}
	if at == 0 && len(w.Failures) == maxFailures {
		return // it may have been here before, and been dropped
	}
	if failure.Restarted {
		w.retry(&failure, change)
	}
	if w.Failures = slices.Insert(w.Failures, at, failure); len(w.Failures) > maxFailures {
		w.dropOldest(change.failedIndexes)
	}
}

// dropOldest spares one failure of an index that has failed for good: that will be the Job's cause.
func (w *Work) dropOldest(failedIndexes string) {
	drop := 0
	if hasIndex(failedIndexes, w.Failures[0].Index) && !hasIndex(failedIndexes, w.Failures[1].Index) {
		drop = 1
	}
	w.Failures = slices.Delete(w.Failures, drop, drop+1)
}

func (w *Work) keep(at int, pod diagnose.Pod, change podChange) {
	if trouble := pod.Trouble; trouble != nil {
		if at >= 0 && w.Pods[at].Trouble != nil && w.Pods[at].Trouble.Obstacle == trouble.Obstacle && w.Pods[at].Trouble.Container == trouble.Container {
			trouble.NoticedAt = w.Pods[at].Trouble.NoticedAt
		} else if !change.listed {
			// A Pod's own times will not do: one that was gated for an hour looks unschedulable for as long.
			trouble.NoticedAt = change.now
		}
	}
	if at >= 0 {
		w.Pods[at] = pod
	} else {
		w.Pods = append(w.Pods, pod)
	}
}

func (w *Work) end(at int, look diagnose.Look, now time.Time) {
	if at >= 0 {
		w.Pods = slices.Delete(w.Pods, at, at+1)
	}
	if look.Stopping || look.EndedAt.IsZero() {
		if at >= 0 {
			w.EndedAt = later(w.EndedAt, cmp.Or(look.StoppedAt, now))
		}
		return
	}
	w.EndedAt, w.FinishedAt = later(w.EndedAt, look.EndedAt), later(w.FinishedAt, look.EndedAt)
}

// isSettled reports whether every Pod that is known has ended, or is being deleted.
func (w *Work) isSettled() bool {
	return !slices.ContainsFunc(w.Pods, func(pod diagnose.Pod) bool { return !pod.Stopping })
}
