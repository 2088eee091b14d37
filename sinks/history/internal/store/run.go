package store

import (
	"cmp"
	"database/sql"

	"github.com/jobherald/jobherald/watcher/event"
)

// runRow is a row of the table runs.
type runRow struct {
	id  int64
	uid string
	SeriesKey
	jobName                                  string
	outcome                                  event.Outcome
	hasVerdict, isStuck                      bool
	reason                                   string
	createdAt, startedAt, endedAt, updatedAt int64
	eventSeq, causeSeq                       int64
	// usual is in seconds, or noUsual.
	usual int64
	// standIn is JSON that describes it while eventSeq is 0.
	standIn string
}

// reasonUnrecorded is that of a run which the watcher no longer follows, and of whose end no event has come.
const reasonUnrecorded = "Unrecorded"

// reasonUnexplained is that of a failure whose controller gave none.
const reasonUnexplained = "Unexplained"

const (
	runChanges = "outcome, has_verdict, is_stuck, reason, started_at, ended_at, updated_at, event_seq, cause_seq, usual, stand_in"
	runColumns = "id, uid, cluster, namespace, series, kind, name, created_at, " + runChanges
)

func (r *runRow) values() values {
	return values{
		r.id, r.uid, r.Cluster, r.Namespace, r.Name, string(r.Kind), r.jobName, r.createdAt,
		string(r.outcome), r.hasVerdict, r.isStuck, r.reason, r.startedAt, r.endedAt, r.updatedAt, r.eventSeq, r.causeSeq, r.usual, r.standIn,
	}
}

func scanRunRow(rows *sql.Rows) (*runRow, error) {
	r := &runRow{}
	err := rows.Scan(&r.id, &r.uid, &r.Cluster, &r.Namespace, &r.Name, &r.Kind, &r.jobName, &r.createdAt,
		&r.outcome, &r.hasVerdict, &r.isStuck, &r.reason, &r.startedAt, &r.endedAt, &r.updatedAt, &r.eventSeq, &r.causeSeq, &r.usual, &r.standIn)
	return r, err
}

// newRun has no outcome until it is given its first event.
func newRun(e *event.Event, seq int64) *runRow {
	job := e.Data.Job
	return &runRow{
		id: seq, uid: uidOf(e), SeriesKey: seriesOf(e), jobName: storable(job.Name), usual: noUsual,
		createdAt: cmp.Or(seconds(job.CreatedAt), seconds(e.Time)),
	}
}

func (r *runRow) isRunning() bool { return r.outcome == event.OutcomeUnfinished }

func (r *runRow) isUnrecorded() bool {
	return r.outcome == event.OutcomeUnknown && r.reason == reasonUnrecorded
}

// follow describes a run by what the watcher says of it, since its events are missing or say otherwise.
func (r *runRow) follow(standIn *Event, isStuck bool) {
	r.outcome, r.isStuck, r.reason, r.endedAt = event.OutcomeUnfinished, isStuck, "", never
	r.startedAt, r.updatedAt = max(seconds(standIn.Data.Job.StartedAt), r.createdAt), max(r.updatedAt, r.createdAt)
	r.eventSeq, r.causeSeq, r.standIn = 0, 0, string(standIn.Body)
}

// close ends a run that the watcher no longer follows. lastRun, which may be nil, is its series', and can have the outcome.
func (r *runRow) close(lastRun *event.Run) {
	r.outcome, r.isStuck, r.reason, r.endedAt, r.causeSeq = event.OutcomeUnknown, false, reasonUnrecorded, max(r.updatedAt, r.startedAt), 0
	if lastRun != nil && lastRun.UID == r.uid && lastRun.Outcome != event.OutcomeUnfinished {
		r.outcome, r.endedAt = lastRun.Outcome, cmp.Or(seconds(lastRun.FinishedAt), r.endedAt)
	}
}

// apply never takes a verdict back, in whatever order the events come.
func (r *runRow) apply(e *event.Event, seq int64) {
	at, outcome := seconds(e.Time), outcomeOf(e)
	isFirst, isLatest := r.outcome == "", at >= r.updatedAt
	r.updatedAt = max(r.updatedAt, at)
	isFollowedAgain := r.isUnrecorded() && isLatest
	hasEnded := !isFirst && !r.isRunning() && !isFollowedAgain
	switch {
	case r.hasVerdict:
	case e.Type.IsVerdict():
		r.hasVerdict = true
		r.end(e, seq)
	case hasEnded:
	case outcome != event.OutcomeUnfinished: // deleted, and its verdict is late or came before the history began
		r.end(e, seq)
	default:
		r.goOn(e, seq, isLatest)
	}
}

func (r *runRow) end(e *event.Event, seq int64) {
	job := e.Data.Job
	r.outcome, r.isStuck, r.reason = outcomeOf(e), false, reasonOf(e)
	r.startedAt, r.endedAt = cmp.Or(seconds(job.StartedAt), r.createdAt), cmp.Or(seconds(job.FinishedAt), seconds(e.Time))
	r.eventSeq, r.causeSeq, r.standIn = seq, 0, ""
}

func (r *runRow) goOn(e *event.Event, seq int64, isLatest bool) {
	if r.isUnrecorded() {
		r.reason = ""
	}
	r.outcome, r.endedAt = event.OutcomeUnfinished, never
	r.startedAt = max(r.startedAt, seconds(e.Data.Job.StartedAt), r.createdAt)
	if isLatest {
		r.eventSeq, r.standIn = seq, ""
	}
	// These go by the order of arrival: job.stuck is dated to the end of a grace period, which can lie before an earlier event.
	switch e.Type {
	case event.JobStuck:
		r.isStuck = r.isStuck || e.Data.Severity != event.SeverityInfo
	case event.JobUnstuck, event.JobSuspended:
		r.isStuck, r.causeSeq, r.reason = false, 0, ""
	}
	isSetback := e.Type == event.JobStuck || e.Type == event.JobRetrying
	if isSetback && e.Data.Cause != nil {
		r.causeSeq, r.reason = seq, reasonOf(e)
	}
}

func (r *runRow) mark() RunMark {
	return RunMark{
		SeriesKey: r.SeriesKey, UID: r.uid, JobName: r.jobName, Outcome: r.outcome, IsStuck: r.isStuck, IsUnrecorded: r.isUnrecorded(),
		CreatedAt: timeOf(r.createdAt), StartedAt: timeOf(r.startedAt), EndedAt: timeOf(r.endedAt),
	}
}

// isOfRun is false for an event about a CronJob, and for one about a child, whose owner is the run.
func isOfRun(e *event.Event) bool { return e.Data.Job != nil && !e.Data.Job.Child }

// outcomeOf is empty for an event about no run.
func outcomeOf(e *event.Event) event.Outcome {
	if !isOfRun(e) {
		return ""
	}
	switch e.Type {
	case event.JobSucceeded:
		return event.OutcomeSucceeded
	case event.JobFailed:
		return event.OutcomeFailed
	case event.JobAborted:
		return event.OutcomeAborted
	case event.JobLost:
		return event.OutcomeUnknown
	case event.JobDeleted:
		switch outcome := e.Data.Job.Outcome; outcome {
		case event.OutcomeSucceeded, event.OutcomeFailed, event.OutcomeAborted:
			return outcome
		}
		return event.OutcomeUnknown
	}
	// A Job that is first seen at its end has the outcome in job.started too. Whoever waits for it wants the verdict, with its cause.
	return event.OutcomeUnfinished
}

// reasonOf groups runs as a digest does.
func reasonOf(e *event.Event) string {
	switch cause := storable(e.Data.ShortCause()); {
	case outcomeOf(e) == event.OutcomeUnknown:
		return "Lost"
	case outcomeOf(e) == event.OutcomeFailed && cause == "":
		return reasonUnexplained
	default:
		return cause
	}
}

// uidOf is that of the run, or else of the CronJob.
func uidOf(e *event.Event) string {
	if e.Data.Job != nil {
		return storable(e.RunUID())
	}
	return storable(e.Data.CronJob.UID)
}

func seriesOf(e *event.Event) SeriesKey { return keyIn(e.Data.Cluster, e.Data.SeriesKey()) }

func keyIn(cluster string, key event.SeriesKey) SeriesKey {
	return SeriesKey{storable(cluster), storable(key.Namespace), storable(key.Name), event.SeriesKind(storable(string(key.Kind)))}
}
