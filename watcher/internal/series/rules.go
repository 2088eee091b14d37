package series

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A rule compares what is known of a CronJob's runs with what is seen. It changes nothing that either points to.
type rule func(known state.Runs, seen *observation) (state.Runs, outcome)

var (
	// timedRules run when the CronJob changes, and when a time that they have asked for comes.
	timedRules = []rule{missed, succeededUnseen, stale}
	// runRules run for a run's start and for its verdict.
	runRules = []rule{startedOnTime, succeeded, failed, replaced}
)

// observation is the input of the rules: a CronJob at one moment, and all else that bears on it.
type observation struct {
	// live is nil until this leader has seen the CronJob. It is set if isReported.
	live       *liveCronJob
	generation int64
	kind       state.ScheduleKind
	// isAwaited means that it has been deleted under a promise, and no other has taken its name.
	isSuspended, isGone, isReported, isAwaited bool
	// within is how long it may go without a success, or zero. isAnnotated means that an annotation says so.
	within      time.Duration
	isAnnotated bool
	missedAfter time.Duration
	now         time.Time

	// These are for timedRules.
	Surroundings
	goesWithNamespace bool

	// These are for runRules: the run, and what has been found of it.
	run            *state.Job
	series         event.SeriesKey
	found          *rules.Finding
	learnsDuration bool
}

// finding is one event about a CronJob that a rule has found.
type finding struct {
	state.Condition
	eventType event.Type
	key       string // tells it from the other findings about the same object
	// severity is empty for that of the event's type.
	severity event.Severity
	// remark ends the summary of a recovery, and recoveredAfter is how many failures that ends.
	remark         string
	recoveredAfter int
}

// outcome is a rule's findings, and when it wants to run again even if nothing changes.
type outcome struct {
	findings  []finding
	recheckAt time.Time
}

func report(found finding) outcome { return outcome{findings: []finding{found}} }

func apply(list []rule, known state.Runs, seen *observation) (_ state.Runs, all outcome) {
	for _, rule := range list {
		var one outcome
		known, one = rule(known, seen)
		all.findings, all.recheckAt = append(all.findings, one.findings...), clock.EarlierSet(all.recheckAt, one.recheckAt)
	}
	return known, all
}

// bearsOnCronJob reports whether runRules have any use for a finding about a run.
func bearsOnCronJob(known state.Runs, found *rules.Finding) bool {
	return found.Type.IsVerdict() || found.Type == event.JobStarted && isSkipping(known)
}

func isSkipping(runs state.Runs) bool { return runs.Skipping != state.Skipping{} }

func isStale(runs state.Runs) bool { return runs.Stale != state.Stale{} }
