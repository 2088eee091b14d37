package detect

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Lookup is something that the rules want read from the API server, because no watch shows it. It must be answered, even if the read fails.
type Lookup struct {
	Namespace string
	// Failure is set if the Events of its Pod are wanted, for ObserveProbe. Otherwise the namespace itself is, for ObserveNamespace.
	Failure *state.Failure

	jobUID string
}

// lookups is what has been asked of the caller, who does the reading.
type lookups struct {
	untaken []Lookup
	// probing holds the UIDs of the Jobs that have a lookup of Events under way. One at a time bounds the requests for each.
	probing    map[string]bool
	namespaces map[string]*namespaceStatus
}

// LookupDetector says what the rules need looked up, and takes the answers.
type LookupDetector struct {
	*shared
	jobs *JobDetector
}

// Take returns the lookups that have been asked for since the last call.
func (d *LookupDetector) Take() (taken []Lookup) {
	taken, d.lookups.untaken = d.lookups.untaken, nil
	return taken
}

// request asks for what a Job's verdict will need, as soon as that is known.
func (l *lookups) request(seen *observation) {
	job := seen.job
	if failure := cmp.Or(seen.history.latest(seen.awaitsProbe), seen.unclearedSuspect()); failure != nil && !l.probing[job.UID] {
		l.probing[job.UID] = true
		l.untaken = append(l.untaken, Lookup{Namespace: job.Namespace, Failure: new(failure.Failure), jobUID: job.UID})
	}
	if seen.awaitsNamespace() {
		l.askAbout(job.Namespace, job.UID)
	}
}

// awaitsProbe reports whether only the Pod's Events can tell whether a probe was behind the failure.
// The kubelet's Event about the kill is no warning, and a second watch on Events would cost every cluster that has no such Job.
func (s *observation) awaitsProbe(failure *state.FailedAttempt) bool {
	return failure.MayBeProbe && !failure.ProbeTried && s.feeds.states[WarningFeed] != Refused
}

// ObserveProbe takes the probe that had the container killed, which is empty if none did or the Events cannot be read.
func (d *LookupDetector) ObserveProbe(lookup Lookup, probe string, now time.Time) []event.Notice {
	delete(d.lookups.probing, lookup.jobUID)
	if d.State.Pods[lookup.jobUID] == nil {
		return nil
	}
	history, key := d.jobs.pods.edit(lookup.jobUID), lookup.Failure.Key
	if failure := history.latest(func(f *state.FailedAttempt) bool { return f.Key == key }); failure != nil {
		failure.ProbeTried, failure.Probe = true, probe
	} else if suspect := history.Suspect; suspect != nil && suspect.Key == key {
		history.Suspect = &state.FailedAttempt{Failure: suspect.Failure, SeenAt: suspect.SeenAt, ProbeTried: true, Probe: probe}
	}
	return d.jobs.reevaluate(lookup.jobUID, now)
}
