package state

import (
	"maps"
	"time"
)

// State is all that the watcher remembers. Its size follows the Jobs in flight, not all that have ever run.
type State struct {
	// Scope is nil before the first start.
	Scope *Scope `json:"scope"`
	// Cursors has one entry for each watch on runs, by the name that WatchOn gives it.
	Cursors map[string]Cursor `json:"cursors"`
	// Jobs holds, by UID, the Jobs with more to come: unfinished ones, aborted ones that are still there,
	// and those whose verdict waits for its cause.
	// It includes Jobs that are not reported, because a label or the config can change that at any time.
	Jobs map[string]*TrackedJob `json:"roster,omitempty"`
	// Pods holds, by the Job's PodKey, what the Pods have shown of tracked Jobs, and of new ones that are yet to be seen.
	Pods map[string]*PodSummary `json:"work,omitempty"`
	// Finished holds, by UID, the finished Jobs that are so new that a list could not tell by their age that they have been reported,
	// and the objects of other kinds whose Round is lasting.
	Finished map[string]Finished `json:"finished,omitempty"`
	CronJobs map[string]CronJob  `json:"cronJobs,omitempty"`
	// Series holds, by namespace/kind/name, a limited number of the series that are not a CronJob's own.
	Series map[string]Series `json:"series,omitempty"`
	// Alerts holds them by the key of their series. Revision is the last that an alert or a status was given.
	Alerts   map[string]*Alert `json:"alerts,omitempty"`
	Revision int64             `json:"revision,omitempty"`
	// HasCaughtUp means that a leader has found all that was wrong, so that Alerts can be trusted.
	HasCaughtUp bool `json:"caughtUp,omitempty"`
	// SuccessWithin is the leader's watch.successWithin, without which a command could not tell which deleted CronJobs are under a promise.
	SuccessWithin time.Duration `json:"successWithin,omitempty"`
}

// Cursor is how far one watch has come. Its versions and times are the server's: the leader's clock plays no part.
type Cursor struct {
	Version string    `json:"version"`
	Newest  time.Time `json:"newest,omitzero"` // the latest creation time seen
	// Pods is the version of the watch on the namespace's Pods.
	Pods string `json:"pods,omitempty"`
	// Digest is that of the description by which the watch's records were made. It is empty for Jobs.
	Digest string `json:"digest,omitempty"`
	// Earlier holds the scopes that were in force for changes that the watch has yet to pass.
	Earlier []EarlierScope `json:"earlier,omitempty"`
	// Reread means that the records of this watch's Jobs are not to be trusted until a list has shown them again. Each load works it out anew.
	Reread bool `json:"-"`
}

// Finished marks a Job whose verdict has been given.
type Finished struct {
	Namespace string    `json:"namespace"`
	CreatedAt time.Time `json:"createdAt"`
	Kind      string    `json:"kind,omitempty"`
	// Name is set only with a Fault.
	Name string `json:"name,omitempty"`
	Round
}

// EarlierScope is a scope that has been replaced. What happened to a Job before it came into scope is not reported.
// A first start is the case in which the earlier scope is nil.
type EarlierScope struct {
	Scope *Scope `json:"scope"`
	// Until is the server's version when the scope changed. It is empty until the server has been asked.
	Until string `json:"until,omitempty"`
}

// Watch is the root of the watcher's stored JSON. The sinks' backlog is stored beside it.
type Watch struct {
	State State `json:"known"`
	// Answers holds, by sink, the last request about dead letters that a leader carried out.
	Answers map[string]Answer `json:"answers,omitempty"`
}

// Answer says that a request was carried out, and on how many dead letters.
type Answer struct {
	Request string `json:"request"`
	Count   int    `json:"count"`
}

// Clone returns a copy that later changes leave alone, and in which no map is nil. The copy shares the maps' values:
// one that changes must be replaced, so that comparing two clones with == tells what has changed between them.
func (s *State) Clone() State {
	return State{
		Scope: s.Scope, Cursors: clone(s.Cursors), Jobs: clone(s.Jobs), Pods: clone(s.Pods), Finished: clone(s.Finished),
		CronJobs: clone(s.CronJobs), Series: clone(s.Series), Alerts: clone(s.Alerts),
		Revision: s.Revision, HasCaughtUp: s.HasCaughtUp, SuccessWithin: s.SuccessWithin,
	}
}

func clone[V Cursor | *TrackedJob | *PodSummary | Finished | CronJob | Series | *Alert](from map[string]V) map[string]V {
	if from == nil {
		return map[string]V{}
	}
	return maps.Clone(from)
}
