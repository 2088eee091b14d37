package statusreport

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/event"
)

func minutesAgo(minutes time.Duration) time.Time { return time.Now().Add(-minutes * time.Minute) }

func text(t *testing.T, r Report) string {
	t.Helper()
	var out strings.Builder
	if err := r.PrintText(&out); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
}

func TestASinkIsOKOnlyIfNothingIsWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead := []dispatch.DeadLetter{{Type: event.JobFailed}}
		for name, c := range map[string]struct {
			sink dispatch.Status
			want string
		}{
			"nothing sent yet":  {dispatch.Status{}, "ok"},
			"recovered":         {dispatch.Status{LastFailure: "down", LastFailureAt: minutesAgo(2), LastSuccessAt: minutesAgo(1), Dropped: 5}, "ok"},
			"busy":              {dispatch.Status{Pending: 900, OldestPending: minutesAgo(14), LastSuccessAt: minutesAgo(0)}, "ok"},
			"pause is over":     {dispatch.Status{PausedUntil: minutesAgo(1)}, "ok"},
			"an older failure":  {dispatch.Status{Pending: 1, OldestPending: minutesAgo(0), LastFailure: "down", LastFailureAt: minutesAgo(60)}, "ok"},
			"failing":           {dispatch.Status{LastError: "down\x1b"}, "down\uFFFD"},
			"a new leader":      {dispatch.Status{Pending: 1, OldestPending: minutesAgo(2), LastFailure: "down", LastFailureAt: minutesAgo(1)}, "down"},
			"only dead letters": {dispatch.Status{DeadLetters: dead}, "1 dead letter, and no delivery on record"},
			"dead letters too":  {dispatch.Status{DeadLetters: dead, LastSuccessAt: minutesAgo(1)}, "1 dead letter"},
			"slow":              {dispatch.Status{Pending: 1, OldestPending: minutesAgo(16)}, "slow: an event has waited 16m0s"},
			"paused":            {dispatch.Status{PausedUntil: minutesAgo(-5), LastFailure: "HTTP 429"}, "paused by Retry-After for another 5m0s: HTTP 429"},
			"removed":           {dispatch.Status{Removed: true, HeldUntil: minutesAgo(-5)}, "removed from the config; its events are held for another 5m0s"},
		} {
			c.sink.Name = "hook"
			report := Report{Leader: "one", Sinks: []dispatch.Status{c.sink}}
			if got := text(t, report); !strings.Contains(got, " "+c.want+"\n") {
				t.Errorf("%s: want the state %q in:\n%s", name, c.want, got)
			}
			if err := report.Check(); (err == nil) != (c.want == "ok") {
				t.Errorf("%s: the check gave %v", name, err)
			}
		}
	})
}

func TestTheCheckFailsWithoutALeader(t *testing.T) {
	if err := (Report{}).Check(); err == nil || !strings.Contains(err.Error(), "no replica leads") {
		t.Errorf("got %v", err)
	}
}

func TestTheTextGivesTheTimesOfSuccessesErrorsAndDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := text(t, Report{Sinks: []dispatch.Status{{
			Name: "hook", LastSuccessAt: minutesAgo(1), LastFailure: "HTTP 503", LastFailureAt: minutesAgo(2),
			DeadLetters: []dispatch.DeadLetter{{Type: event.JobFailed, Subject: "ns/a", Reason: "rejected", DeadAt: minutesAgo(3)}},
		}}})
		for _, want := range []string{"hook 0 - 1 0 1m0s ago", "hook 2m0s ago HTTP 503", "1999-12-31T23:57:00Z job.failed ns/a rejected"} {
			if !strings.Contains(got, want) {
				t.Errorf("want %q in:\n%s", want, got)
			}
		}
	})
}

// Without the namespace, a pasted command would reach another instance, or none.
func TestACommandInTheAdviceNamesTheInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting := []dispatch.Status{{Name: "old", HeldUntil: minutesAgo(-5)}, {Name: "busy", PausedUntil: minutesAgo(-5)}}
		got := text(t, Report{Namespace: "ops", Instance: "second", Sinks: waiting})
		const command = "jobherald redeliver -n ops --instance second"
		if !strings.Contains(got, command+" --discard --sink old") || !strings.Contains(got, command+" --sink busy") {
			t.Errorf("want %q for both sinks in:\n%s", command, got)
		}
	})
}

func TestAProblemOfTheDaemonIsShownAndFailsTheCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report := Report{Leader: "one", Problems: []daemon.Problem{{Kind: "watch", Since: minutesAgo(2), Message: "cannot watch Pods\x1b"}}}
		const want = "cannot watch Pods\uFFFD (since 2m0s ago)"
		if got, err := text(t, report), report.Check(); !strings.Contains(got, "Problem: "+want) || err == nil || err.Error() != want {
			t.Errorf("the check gave %v, and the text is:\n%s", err, got)
		}
	})
}
