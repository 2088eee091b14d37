package detect

import (
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// jobMemory is what the rules remember of a Job: the stored record, and what only this leader knows.
type jobMemory struct {
	state.Reported
	waits
}

// waits are the events that wait for their cause or result. They are not stored: a new leader needs the time anew, to catch up with the Pods.
type waits struct {
	verdictDeadline, retryDeadline, resultDeadline time.Time
	// foundEnded means that a list, and not the watch, showed the Job's end.
	foundEnded bool
	// failedSeenAt is when the wait began for a JobSet to restart a Job that has failed.
	failedSeenAt time.Time
}

// observation is the input of the rules: a Job at one moment, and all else that bears on it.
type observation struct {
	// before is the Job as it was last seen, or nil. Neither may be changed.
	job, before *state.Job
	gone        bool
	// listed means that job comes from a list, and fromMemory that it is as last seen: a Pod or the time has moved on.
	listed, fromMemory bool
	// vanished means that the Job went while no one watched, so job is out of date.
	// Then record is what its Events say, if anything.
	vanished bool
	record   *state.Ending
	// noWait means that no event may wait.
	noWait bool
	// successor is the Job whose change has ended the wait of this one's verdict, or nil.
	successor *state.Job
	now       time.Time

	// JobDetector.evaluate fills in the rest.
	ignored bool
	// isAskedAbout means that a command shows this very Job, and someone waits for its verdict.
	isAskedAbout  bool
	mayWantResult bool
	series        seriesID
	usual         durations.Usual
	annotations   annotations.Effective
	history       podHistory
	// namespace is nil if it has not been looked up.
	namespace *namespaceStatus
	// ranBefore and stall are of the rounds before the Job was last suspended.
	ranBefore time.Duration
	stall     state.Stall
	feeds     feeds
	settings  *config.Watch
	warnings  map[string]diagnose.Warning
}

// isOver reports whether the Job has ended, though its verdict may be still to come.
func (s *observation) isOver(known jobMemory) bool { return known.Verdict != nil || endingOf(s) != nil }

// finding is one event that a rule has found.
type finding struct {
	state.Condition
	eventType   event.Type
	key         string // tells it from the Job's other findings, and comes from the cluster's objects alone
	evidence    event.Evidence
	explanation *diagnose.Explanation
	progress    *event.Progress
	result      state.TerminationMessage
	// severity is empty for that of the event's type. remark is a clause for the end of the summary.
	severity event.Severity
	remark   string
	// onlySubmitted is for the success of a Job that has handed its work on, and does not know how that went.
	onlySubmitted bool
	// ranFor and anomaly are for a success, and results are the series's with this finding.
	ranFor  *time.Duration
	anomaly event.Anomaly
	results state.Results
	// recoveredAfter is how many failures a CronJob's recovery ends.
	recoveredAfter int
	// verdict is the Job's as of this finding.
	verdict *state.Ending
}

// isFailure and isSuccess report whether the finding is a verdict on the work itself.
func (f *finding) isFailure() bool {
	return f.eventType == event.JobFailed && f.severity != event.SeverityInfo
}
func (f *finding) isSuccess() bool { return f.eventType == event.JobSucceeded && !f.onlySubmitted }

// outcome is a rule's findings, and when it wants to run again even if nothing changes.
type outcome struct {
	findings  []finding
	recheckAt time.Time
	// awaitsNamespace means that the rule wants to run again once the namespace has been looked up.
	awaitsNamespace bool
}

func report(found finding) outcome { return outcome{findings: []finding{found}} }

// A rule compares what is known of a Job with what is seen. It changes nothing that known points to.
type rule func(known jobMemory, seen *observation) (jobMemory, outcome)

// rules stand in the order in which their events go out.
var rules = []rule{
	suspension, started, unlessNamespaceGoes(notStarted), retrying, unlessNamespaceGoes(stuck), unlessNamespaceGoes(overdue), progress, verdict, deleted,
}

func apply(known jobMemory, seen *observation) (jobMemory, outcome) {
	var all outcome
	for _, rule := range rules {
		var one outcome
		known, one = rule(known, seen)
		for _, found := range one.findings {
			found.verdict = known.Verdict
			all.findings = append(all.findings, found)
		}
		all.recheckAt, all.awaitsNamespace = clock.EarlierSet(all.recheckAt, one.recheckAt), all.awaitsNamespace || one.awaitsNamespace
	}
	known.Gone = seen.gone
	return known, all
}
