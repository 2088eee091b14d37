package statusreport

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/daemon"
)

// maxWait is how long an event may be pending in a healthy sink. The alert JobheraldBacklogOld has the same limit.
const maxWait = 15 * time.Minute

// Check returns an error that lists all that is wrong, or nil.
func (r Report) Check() error {
	var lines []string
	if r.Leader == "" {
		lines = append(lines, "no replica leads, so no Job is reported")
	}
	for _, problem := range r.Problems {
		if problem.Kind != daemon.ProblemAbsent {
			lines = append(lines, describe(problem))
		}
	}
	for _, sink := range r.Sinks {
		if problem := problemOf(sink); problem != "" {
			lines = append(lines, fmt.Sprintf("sink %s: %s", sink.Name, problem))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

func describe(problem daemon.Problem) string {
	if problem.Kind == daemon.ProblemExpression {
		return termui.Printable(problem.Message)
	}
	return fmt.Sprintf("%s (since %s)", termui.Printable(problem.Message), ago(problem.Since, "an unknown time"))
}

// AwaitsReturn reports whether the sink has left the config, and its events are kept in case it comes back.
func AwaitsReturn(sink dispatch.Status) bool { return !sink.HeldUntil.IsZero() }

// IsPaused reports whether the sink is waiting out a Retry-After.
func IsPaused(sink dispatch.Status) bool { return time.Now().Before(sink.PausedUntil) }

// problemOf returns the most pressing thing that is wrong with a sink, or "". Dropped is a total since the
// first start, and so says nothing about the present.
func problemOf(sink dispatch.Status) string {
	switch {
	case AwaitsReturn(sink):
		return "removed from the config; its events are held for another " + timeLeft(sink.HeldUntil)
	case sink.Removed:
		return "removed from the config"
	case IsPaused(sink):
		return fmt.Sprintf("paused by Retry-After for another %s: %s", timeLeft(sink.PausedUntil), termui.Printable(sink.LastFailure))
	case sink.LastError != "":
		return termui.Printable(sink.LastError)
	case lastAttemptFailed(sink): // a new leader has no LastError until its own first attempt has failed
		return termui.Printable(sink.LastFailure)
	case len(sink.DeadLetters) > 0 && sink.LastSuccessAt.IsZero():
		return plural.Of(len(sink.DeadLetters), "dead letter") + ", and no delivery on record"
	case len(sink.DeadLetters) > 0:
		return plural.Of(len(sink.DeadLetters), "dead letter")
	case sink.Problem != "":
		return termui.Printable(sink.Problem)
	case sink.Pending > 0 && time.Since(sink.OldestPending) > maxWait:
		return "slow: an event has waited " + termui.Age(sink.OldestPending)
	}
	return ""
}

// lastAttemptFailed is about the events that are pending now, and not about earlier ones.
func lastAttemptFailed(sink dispatch.Status) bool {
	failedWhilePending := sink.Pending > 0 && !sink.LastFailureAt.Before(sink.OldestPending)
	return failedWhilePending && sink.LastFailureAt.After(sink.LastSuccessAt)
}

func timeLeft(until time.Time) string { return max(time.Until(until), 0).Round(time.Second).String() }
