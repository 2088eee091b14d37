// Package rules decides which events one run has earned. A rule is a pure function in a file rule_NAME.go, listed in rules.go:
// from what is remembered of a Job and what is seen now, it gives what to remember next, its findings, and when it wants to run again.
// A new way for a Job to be stuck goes in blockers.go. The package has no state, does no I/O and reads no clock.
package rules

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A rule compares what is known of a Job with what is seen. It changes nothing that either points to.
type rule func(known Memory, seen *Observation) (Memory, outcome)

// rules stand in the order in which their events go out.
var rules = []rule{
	suspension, started, unlessNamespaceGoes(notStarted), retrying, unlessNamespaceGoes(stuck), unlessNamespaceGoes(overdue), progress, verdict, deleted,
}

// outcome is one rule's findings, and when it wants to run again even if nothing changes.
type outcome struct {
	findings  []Finding
	recheckAt time.Time
	// awaitsNamespace means that the rule wants to run again once the namespace has been looked up.
	awaitsNamespace bool
}

func report(found Finding) outcome { return outcome{findings: []Finding{found}} }

// Result is what all the rules make of one observation.
type Result struct {
	Memory   Memory
	Findings []Finding
	// Ending is set from when the Job is seen to have ended, up to and with the Result that has its verdict.
	Ending *state.Ending
	// RecheckAt is when the rules want to run again even if nothing changes, or zero.
	RecheckAt time.Time
	Needs     Needs
}

// Evaluate runs all the rules.
func Evaluate(known Memory, seen Observation) Result {
	seen.prepare(known)
	var result Result
	if known.Verdict == nil {
		result.Ending = seen.ending()
	}
	awaitsNamespace := false
	for _, rule := range rules {
		var one outcome
		known, one = rule(known, &seen)
		for _, found := range one.findings {
			found.verdict = known.Verdict
			result.Findings = append(result.Findings, found)
		}
		result.RecheckAt, awaitsNamespace = clock.EarlierSet(result.RecheckAt, one.recheckAt), awaitsNamespace || one.awaitsNamespace
	}
	known.Gone = seen.Gone
	result.Memory = known
	if known.Verdict == nil && !seen.Ignored {
		result.Needs = seen.needs()
	}
	result.Needs.Namespace = result.Needs.Namespace || awaitsNamespace
	return result
}

// Memory is what the rules remember of a Job: the stored record, and what only this leader knows.
type Memory struct {
	state.Reported
	Waits
}

// Waits are the deadlines of the events that wait for their cause or result. They are not stored: a new leader needs the time anew, to catch up with the Pods.
type Waits struct {
	verdictDeadline, retryDeadline, resultDeadline time.Time
	// foundEnded means that a list, and not the watch, showed the Job's end.
	foundEnded bool
	// failedSeenAt is when the wait began for a JobSet to restart a Job that has failed.
	failedSeenAt time.Time
}

// DependOn reports whether a change in the state of the feed may end one of the waits.
func (w *Waits) DependOn(feed Feed) bool {
	awaitsPods := (feed == PodFeed || feed == JobFeed) && !w.verdictDeadline.IsZero()
	return awaitsPods || !w.resultDeadline.IsZero()
}

// Finding is one event that a rule has found.
type Finding struct {
	state.Condition
	Type event.Type
	// RanFor is the running time of a success, if all of it is known.
	RanFor *time.Duration

	key         string // tells it from the Job's other findings, and comes from the cluster's objects alone
	evidence    event.Evidence
	explanation *diagnose.Explanation
	progress    *event.Progress
	result      state.TerminationMessage
	anomaly     event.Anomaly
	// severity is empty for that of the event's type. remark is a clause for the end of the summary.
	severity event.Severity
	remark   string
	// onlySubmitted is for the success of a Job that has handed its work on, and does not know how that went.
	onlySubmitted bool
	// verdict is the Job's as of this finding.
	verdict *state.Ending
}

// Verdict is the Job's as of this finding, or nil.
func (f *Finding) Verdict() *state.Ending { return f.verdict }

// IsFailure reports whether the finding says that the work itself has failed.
func (f *Finding) IsFailure() bool {
	return f.Type == event.JobFailed && f.severity != event.SeverityInfo
}

// IsSuccess reports whether the finding says that the work itself has succeeded.
func (f *Finding) IsSuccess() bool { return f.Type == event.JobSucceeded && !f.onlySubmitted }

// Explanation is why the Job has failed, for its parent to say.
func (f *Finding) Explanation() diagnose.Explanation {
	if f.explanation != nil {
		return *f.explanation
	}
	return ownWords(f.Condition)
}
