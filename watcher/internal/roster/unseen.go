package detect

import (
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// unseenJob is a Job that was created and deleted while no one watched, as far as Kubernetes Events tell of it.
type unseenJob struct {
	job *state.Job
	// record is nil until an Event says how it ended.
	record *state.Ending
}

// FollowsGap reports whether Jobs may have come and gone between the watch and this list. At a first start they are history.
func (l *Listing) FollowsGap() bool {
	cursor := l.detector.State.Cursors[l.namespace]
	return cursor.Version != "" && HasPast(cursor)
}

// AddEvent takes an Event about a Job, once the list is whole. The list has the given version.
//
// An Event names the version that its Job had. Up to the cursor, the watch has shown that Job, and after the list's version it
// will. So no clock is needed to keep a Job from getting a second verdict.
func (l *Listing) AddEvent(e *corev1.Event, version string) {
	about, saved := e.InvolvedObject, &l.detector.State
	uid := string(about.UID)
	if uid == "" || !isAfter(about.ResourceVersion, saved.Cursors[l.namespace].Version) || isAfter(about.ResourceVersion, version) {
		return
	}
	_, isTracked := saved.Jobs[uid]
	_, isReported := saved.Finished[uid]
	_, isListed := l.jobs[uid]
	_, isListedAsOld := l.finished[uid]
	if isTracked || isReported || isListed || isListedAsOld {
		return
	}
	found := l.unseen[uid]
	if found.job == nil {
		found.job = &state.Job{UID: uid, Namespace: e.Namespace, Name: about.Name, Template: &state.Template{}}
	}
	found.job.CreatedAt = clock.EarlierSet(found.job.CreatedAt, diagnose.FirstRecorded(e))
	if record := ReadRecord(e); record != nil {
		found.record, found.job.Version = record, about.ResourceVersion
	}
	l.unseen[uid] = found
}

// unseenInOrder leaves out the Jobs whose end is not on record: without it, nothing tells a deletion from a throttled Event.
func (l *Listing) unseenInOrder() (order []orderKey) {
	for uid, found := range l.unseen {
		if found.record != nil {
			l.attribute(found.job)
			order = append(order, orderKey{uid: uid, at: found.record.At, gone: true})
		}
	}
	return order
}

// attribute makes the Job a run of the CronJob that it is named after. Those names end in the scheduled time, in minutes.
func (l *Listing) attribute(job *state.Job) {
	const longestDelay = 366 * 24 * time.Hour
	cut := strings.LastIndexByte(job.Name, '-')
	minutes, err := strconv.ParseInt(job.Name[cut+1:], 10, 32)
	name, scheduledAt := job.Name[:max(cut, 0)], time.Unix(60*minutes, 0).UTC()
	uid := l.detector.cronJobUIDs[types.NamespacedName{Namespace: job.Namespace, Name: name}]
	if err != nil || uid == "" || job.CreatedAt.Sub(scheduledAt).Abs() > longestDelay {
		return
	}
	job.Owner = &event.Owner{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: cronJobKind, Name: name, UID: uid}
	job.ScheduledAt = scheduledAt
	if template := l.detector.State.CronJobs[uid].Template; template != nil {
		job.Labels, job.Annotations = template.Labels, template.Annotations
	}
}
