package roster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// unseenJob is a Job that was created and deleted while no one watched, as far as Kubernetes Events tell of it.
type unseenJob struct {
	job *state.Job
	// ending is nil until an Event says how it ended.
	ending *state.Ending
}

// FollowsGap reports whether Jobs may have come and gone between the watch and this list. At a first start they are no news.
func (l *Listing) FollowsGap() bool { return l.roster.cursors[l.watch].Version != "" && l.IsRecovery() }

// AddEvent takes an Event about a Job, once the list is whole. The list has the given version.
//
// An Event names the version that its Job had. Up to the cursor, the watch has shown that Job, and after the list's version it
// will. So no clock is needed to keep a Job from getting a second verdict.
func (l *Listing) AddEvent(e *corev1.Event, version string) {
	about := e.InvolvedObject
	uid := string(about.UID)
	isInGap := isAfter(about.ResourceVersion, l.roster.cursors[l.watch].Version) && !isAfter(about.ResourceVersion, version)
	if uid == "" || !isInGap || l.knows(uid) {
		return
	}
	found := l.unseen[uid]
	if found.job == nil {
		found.job = &state.Job{UID: uid, Namespace: e.Namespace, Name: about.Name}
	}
	found.job.CreatedAt = clock.EarlierSet(found.job.CreatedAt, diagnose.FirstRecorded(e))
	if ending := workload.AttestedEnding(e); ending != nil {
		found.ending, found.job.Version = ending, about.ResourceVersion
	}
	l.unseen[uid] = found
}

// knows reports whether a watch or this list has shown the Job.
func (l *Listing) knows(uid string) bool {
	_, isTracked := l.roster.jobs[uid]
	_, isReported := l.roster.finished[uid]
	_, isListed := l.jobs[uid]
	_, isListedAsOld := l.finished[uid]
	return isTracked || isReported || isListed || isListedAsOld
}
