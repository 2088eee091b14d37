package detect

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// held finds the Jobs whose verdicts wait for their cause, by what they share with a Job that may follow them.
type held map[kinship][]string

// kinship is a namespace with either a Job's name or its owner's UID.
type kinship struct{ namespace, name, owner string }

func kinshipsOf(job *Job) (byName, byOwner kinship) {
	if job.Owner != nil && job.Owner.Kind == cronJobKind {
		byOwner = kinship{namespace: job.Namespace, owner: job.Owner.UID}
	}
	return kinship{namespace: job.Namespace, name: job.Name}, byOwner
}

func (h held) set(job *Job, isHeld bool) {
	if len(h) == 0 && !isHeld {
		return
	}
	byName, byOwner := kinshipsOf(job)
	for _, key := range [...]kinship{byName, byOwner} {
		uids := slices.DeleteFunc(h[key], func(uid string) bool { return uid == job.UID })
		if isHeld && key != (kinship{}) {
			uids = append(uids, job.UID)
		}
		if h[key] = uids; len(uids) == 0 {
			delete(h, key)
		}
	}
}

// hurryPredecessors ends the wait of the verdicts that must come before what is said of job: that of
// a Job whose name it has taken, and those of its CronJob's runs, whose streak its success ends.
func (k *Known) hurryPredecessors(job *Job, now time.Time) (notices []Notice) {
	if len(k.held) == 0 {
		return nil
	}
	byName, byOwner := kinshipsOf(job)
	var uids []string
	if !slices.Contains(k.held[byName], job.UID) {
		uids = slices.Clone(k.held[byName])
	}
	if job.Ending != nil && job.Ending.Outcome == event.OutcomeSucceeded {
		uids = append(uids, k.held[byOwner]...)
	}
	for _, uid := range uids {
		if entry := k.Roster[uid]; entry != nil && uid != job.UID {
			notices = append(notices, k.see(entry, &sighting{job: entry.Job, gone: entry.Gone || entry.Job.Name == job.Name, recalled: true, hurried: true, now: now})...)
		}
	}
	return notices
}
