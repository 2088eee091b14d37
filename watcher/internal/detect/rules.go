// Package detect turns what is seen of Jobs, their Pods and CronJobs into events. It does no I/O and reads no clock.
//
// Its structs with JSON tags are part of the saved state's format.
package detect

import (
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// Entry is a Job as it was last seen, and what has been said of it.
type Entry struct {
	Job *Job `json:"job"`
	said
}

// said is what the rules remember of a Job.
type said struct {
	Started   bool `json:"started,omitempty"`
	Suspended bool `json:"suspended,omitempty"`
	// FlippedAt is the Job's generation at its last suspension or resumption.
	FlippedAt int64 `json:"flippedAt,omitempty"`
	// RanFor is its running time up to the last suspension.
	RanFor   time.Duration `json:"ranFor,omitempty"`
	Overdue  bool          `json:"overdue,omitempty"`
	Retrying *Retrying     `json:"retrying,omitempty"`
	Progress *Progressed   `json:"progress,omitempty"`
	Stuck    *Stuck        `json:"stuck,omitempty"`
	Verdict  *Ending       `json:"verdict,omitempty"`
	// Gone means that the object is gone, while its verdict waits for the cause.
	Gone bool `json:"gone,omitempty"`

	// heldUntil is not saved: a new leader needs the time anew, to catch up with the Pods.
	heldUntil time.Time
	// foundEnded means that a list, and not the watch, showed its end.
	foundEnded bool
}

// sighting is one look at a Job.
type sighting struct {
	// before is the Job as it was last seen, or nil. Neither may be changed.
	job, before *Job
	gone        bool
	// listed means that job comes from a list, and recalled that it is as last seen: a Pod or the time has moved on.
	listed, recalled bool
	// unwitnessed means that the Job went while no one watched, so job is out of date.
	// Then record is what its Events say, if anything.
	unwitnessed bool
	record      *Ending
	// hurried means that no event may wait.
	hurried bool
	now     time.Time

	// Known.see fills in the rest.
	muted    bool
	wishes   Wishes
	work     Work
	feeds    feeds
	settings *config.Watch
	warnings map[string]diagnose.Warning
}

// isOver reports whether the Job has ended, though its verdict may be still to come.
func (s *sighting) isOver(known said) bool { return known.Verdict != nil || judge(s) != nil }

// finding is what a rule has to say.
type finding struct {
	Condition
	eventType   event.Type
	key         string // tells it from the Job's other findings, and comes from the cluster's objects alone
	evidence    event.Evidence
	explanation *diagnose.Explanation
	progress    *event.Progress
	// verdict is the Job's as of this finding.
	verdict *Ending
}

// outcome is a rule's findings, and when it wants to look again even if nothing changes.
type outcome struct {
	findings []finding
	again    time.Time
}

func tell(found finding) outcome { return outcome{findings: []finding{found}} }

// A rule compares what is known of a Job with what is seen. It changes nothing that known points to.
type rule func(known said, seen *sighting) (said, outcome)

// rules stand in the order in which their events go out.
var rules = []rule{suspension, started, retrying, stuck, overdue, progress, verdict, deleted}

func apply(known said, seen *sighting) (said, outcome) {
	var all outcome
	for _, rule := range rules {
		var one outcome
		known, one = rule(known, seen)
		for _, found := range one.findings {
			found.verdict = known.Verdict
			all.findings = append(all.findings, found)
		}
		all.again = sooner(all.again, one.again)
	}
	known.Gone = seen.gone
	return known, all
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
