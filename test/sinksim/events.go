package sinksim

import (
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

// About returns an event of the Job "namespace/name", whose summary ends in the type's last word.
func About(subject string, eventType event.Type) event.Event {
	namespace, name, _ := strings.Cut(subject, "/")
	_, verb, _ := strings.Cut(eventType.Short(), ".")
	outcome := event.OutcomeUnfinished
	for ended := range (event.RunCounts{}).All {
		if ended.Verdict() == eventType {
			outcome = ended
		}
	}
	return event.New(name+"_"+verb, eventType, time.Now(), event.Data{
		Cluster: "prod", Summary: subject + " " + verb, Job: &event.Job{Namespace: namespace, Name: name, UID: "uid-" + name, Outcome: outcome},
		Series: &event.Series{Kind: event.SeriesJob, Name: name},
	})
}

// FailsWith returns a failure with a cause.
func FailsWith(subject, reason string, exitCode int) event.Event {
	e := About(subject, event.JobFailed)
	e.Data.Cause = &event.Cause{Reason: reason, ExitCode: new(int32(exitCode)), Hint: "Look into " + reason + "."}
	return e
}

// StormJob has a name of the greatest length, in a namespace of the same.
func StormJob(i int) string {
	return fmt.Sprintf("%s/%s-%03d", strings.Repeat("n", 63), strings.Repeat("j", 59), i)
}

// CronJob gives the events that the watcher would.
type CronJob struct {
	Subject string
	Hints   event.Hints
	// Failures is how many runs in a row have failed.
	Failures int

	world  *World
	runs   int
	missed bool
}

// CronJob makes one, from its "namespace/name".
func (w *World) CronJob(subject string) *CronJob { return &CronJob{world: w, Subject: subject} }

func (c *CronJob) notice(eventType event.Type) event.Notice {
	namespace, name, _ := strings.Cut(c.Subject, "/")
	e := About(fmt.Sprint(c.Subject, "-", c.runs), eventType)
	e.Data.CronJob = &event.CronJob{Namespace: namespace, Name: name, UID: "uid-" + name, ConsecutiveFailures: c.Failures}
	e.Data.Series = &event.Series{Kind: event.SeriesCronJob, Name: name, ConsecutiveFailures: c.Failures}
	if strings.HasPrefix(eventType.Short(), "cronjob.") {
		e.Data.Job = nil
	}
	return event.Notice{Event: event.New(e.ID, e.Type, e.Time, e.Data), Hints: c.Hints}
}

// Run plays one run, and waits a minute.
func (c *CronJob) Run(types ...event.Type) {
	c.RunAtOnce(types...)
	time.Sleep(time.Minute)
}

// RunAtOnce plays one run.
func (c *CronJob) RunAtOnce(types ...event.Type) {
	c.runs++
	for _, eventType := range types {
		recovers := eventType == event.JobSucceeded && (c.Failures > 0 || c.missed)
		switch eventType {
		case event.JobFailed:
			c.Failures++
		case event.CronJobMissed:
			c.missed = true
		case event.JobSucceeded:
			c.Failures, c.missed = 0, false
		}
		notices := []event.Notice{c.notice(eventType)}
		if recovers {
			notices = append(notices, c.notice(event.CronJobRecovered))
		}
		c.world.Watcher.Accept(notices...)
	}
}

// SendTest makes one attempt with a check.test event, as `check --send` does.
func (w *World) SendTest() *sinks.Error {
	w.Helper()
	failures, err := w.Probe(w.Context(), event.New("test", event.CheckTest, time.Now(), event.Data{Cluster: "prod", Summary: "a test"}))
	w.Must(err)
	return failures["it"]
}
