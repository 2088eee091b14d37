package message

import (
	"slices"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

func messageOf(eventType event.Type, outcome event.Outcome, reason string, cause *event.Cause) Message {
	data := event.Data{Job: &event.Job{Namespace: "a", Name: "b", Outcome: outcome}, Reason: reason, Cause: cause}
	return New(event.New("id", eventType, time.Time{}, data), alert.Notification{}, nil)
}

func TestOnlyWhatHasGoneWrongIsACause(t *testing.T) {
	killed := &event.Cause{Reason: "OOMKilled", ExitCode: new(int32(0))}
	for _, c := range []struct {
		m    Message
		want string
	}{
		{messageOf(event.JobSucceeded, event.OutcomeSucceeded, "CompletionsReached", nil), ""},
		{messageOf(event.JobResumed, event.OutcomeUnfinished, "JobResumed", nil), ""},
		{messageOf(event.JobSucceeded, event.OutcomeSucceeded, "CompletionsReached", killed), "OOMKilled, exit code 0"},
		{messageOf(event.JobFailed, event.OutcomeFailed, "DeadlineExceeded", nil), "DeadlineExceeded"},
		{messageOf(event.JobStuck, event.OutcomeUnfinished, "NotStarted", nil), "NotStarted"},
	} {
		if c.m.Cause != c.want || slices.Contains(c.m.Facts, Fact{"Cause", c.want}) == (c.want == "") {
			t.Errorf("%s has the cause %q and the facts %v, want %q", c.m.Heading, c.m.Cause, c.m.Facts, c.want)
		}
	}
}

func TestAHintThatOnlyRepeatsTheCommandIsLeftOut(t *testing.T) {
	for hint, isKept := range map[string]bool{
		"Read the log of container main.": false, "Read the log of init container main.": false,
		"Read the log of container main, and check what its startupProbe asks for.": true, "Raise the memory limit of container main.": true,
	} {
		m := messageOf(event.JobFailed, event.OutcomeFailed, "", &event.Cause{Reason: "Error", Pod: "b-x", Container: "main", ExitCode: new(int32(1)), Hint: hint})
		if (m.Hint == hint) != isKept {
			t.Errorf("%q becomes %q beside %s", hint, m.Hint, m.Command)
		}
	}
}

func TestAnAbortedRunHasNoActiveAttempt(t *testing.T) {
	for outcome, want := range map[event.Outcome]string{event.OutcomeAborted: "1 failed", event.OutcomeUnfinished: "1 failed, 1 active"} {
		if got := attempts(&event.Job{Outcome: outcome, Failed: 1, Active: 1}); got != want {
			t.Errorf("a run that is %s has the attempts %q, want %q", outcome, got, want)
		}
	}
}
