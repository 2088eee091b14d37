package message

import (
	"fmt"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

var night = time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC)

func about(eventType event.Type, name string, cause *event.Cause) event.Event {
	return event.New(name, eventType, night, event.Data{
		Cluster: "prod", Summary: "Job ops/" + name + " did something", Cause: cause,
		Job: &event.Job{Namespace: "ops", Name: name}, CronJob: &event.CronJob{Namespace: "ops", Name: "backup"},
		Series: &event.Series{Kind: event.SeriesCronJob, Name: "backup"},
	})
}

func TestTitleAndStatusFollowTheAlert(t *testing.T) {
	failed, succeeded := about(event.JobFailed, "backup-1", nil), about(event.JobSucceeded, "backup-2", nil)
	fast := succeeded
	fast.Data.Anomaly = event.AnomalyFast
	outOfMemory, submitter := succeeded, about(event.JobSucceeded, "train", nil)
	outOfMemory.Data.Anomaly, submitter.Data.Job.Owner = event.AnomalyOOM, &event.Owner{APIVersion: "ray.io/v1", Kind: "RayJob"}
	aborted := about(event.JobAborted, "backup-3", nil)
	abortedAgain := aborted
	abortedAgain.Data.Severity = event.SeverityError
	flapping := &event.Flapping{Failures: 3, Runs: 6}
	for _, c := range []struct {
		event         event.Event
		alert         alert.Notification
		title, status string
	}{
		{failed, alert.Notification{Action: alert.Open}, "❌ Job failed: ops/backup-1", ""},
		{failed, alert.Notification{Action: alert.Open, WasSilenced: true}, "❌ Job failed: ops/backup-1", "A silence has held this back, and it is not over."},
		{failed, alert.Notification{Action: alert.Open, Found: true}, "❌ Job failed: ops/backup-1", "This began earlier, and is not over."},
		{aborted, alert.Notification{}, "🛑 Job aborted: ops/backup-3", ""},
		{abortedAgain, alert.Notification{Action: alert.Open}, "🛑 Job aborted again and again: ops/backup-3", ""},
		{failed, alert.Notification{Action: alert.Remind}, "❌ Job failed: ops/backup-1", "Still open after 2h0m0s."},
		{failed, alert.Notification{Action: alert.Update, Flapping: flapping}, "🔀 CronJob flapping: ops/backup", "3 of 6 runs failed in 2h0m0s."},
		{succeeded, alert.Notification{Action: alert.Resolve, Flapping: flapping}, "✅ CronJob steady again: ops/backup", "3 of 6 runs failed in 2h0m0s."},
		{succeeded, alert.Notification{Action: alert.Resolve, Was: "it failed"}, "✅ Job succeeded: ops/backup-2", "Was: it failed"},
		{fast, alert.Notification{Action: alert.Open}, "⚠️ Job succeeded too quickly: ops/backup-2", ""},
		{outOfMemory, alert.Notification{Action: alert.Open}, "⚠️ Job succeeded, but ran out of memory: ops/backup-2", ""},
		{submitter, alert.Notification{}, "⏹️ Job ended: ops/train", ""},
	} {
		c.alert.Since, c.alert.At = night, night.Add(2*time.Hour)
		if m := New(c.event, c.alert, nil); m.Title() != c.title || m.Status != c.status {
			t.Errorf("got %q and %q, want %q and %q", m.Title(), m.Status, c.title, c.status)
		}
	}
}

func TestNoCommandNamesAPodThatIsGone(t *testing.T) {
	for _, c := range []struct {
		eventType event.Type
		isGone    bool
		want      string
	}{
		{event.JobFailed, false, "kubectl -n ops logs backup-1-x -c main"},
		{event.JobFailed, true, "kubectl -n ops get events --field-selector involvedObject.name=backup-1"},
		{event.JobRetrying, true, "kubectl -n ops describe job/backup-1"},
	} {
		e := about(c.eventType, "backup-1", &event.Cause{Pod: "backup-1-x", Container: "main", ExitCode: new(int32(1)), PodGone: c.isGone})
		if got := New(e, alert.Notification{}, nil).Command; got != c.want {
			t.Errorf("%s with PodGone %v: got %q, want %q", c.eventType, c.isGone, got, c.want)
		}
	}
}

func TestNoCommandNamesACronJobThatIsGone(t *testing.T) {
	for isDeleted, want := range map[bool]string{false: "kubectl -n ops describe cronjob/backup", true: ""} {
		e := about(event.CronJobStale, "", nil)
		e.Data.Job, e.Data.CronJob.Deleted = nil, isDeleted
		if got := New(e, alert.Notification{}, nil).Command; got != want {
			t.Errorf("with Deleted %v: got %q, want %q", isDeleted, got, want)
		}
	}
}

func TestALogIsOfferedOnlyIfItTellsWhy(t *testing.T) {
	for _, c := range []struct {
		eventType           event.Type
		reason, cause, want string
	}{
		{event.JobFailed, "BackoffLimitExceeded", "StartError", "describe job/backup-1"},
		{event.JobStuck, "CrashLoop", "Error", "logs backup-1-x -c main"},
		{event.JobStuck, "SidecarRunning", "SidecarRunning", "describe pod/backup-1-x"},
	} {
		e := about(c.eventType, "backup-1", &event.Cause{Reason: c.cause, Pod: "backup-1-x", Container: "main", ExitCode: new(int32(1))})
		e.Data.Reason = c.reason
		if got := New(e, alert.Notification{}, nil).Command; got != "kubectl -n ops "+c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAConditionsMessageIsLeftOutIfTheCauseSaysTheSame(t *testing.T) {
	for _, c := range []struct{ reason, cause, want string }{
		{"DeadlineExceeded", "DeadlineExceeded", ""}, {"FailedIndexes", "Error", ""}, {"BackoffLimitExceeded", "Error", "in Kubernetes's words"},
	} {
		e := about(event.JobFailed, "backup-1", &event.Cause{Reason: c.cause})
		e.Data.Reason, e.Data.Message = c.reason, "in Kubernetes's words"
		if got := New(e, alert.Notification{}, nil).Detail; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestDetailIsLeftOutIfTheSummaryHasIt(t *testing.T) {
	for said, want := range map[string]string{"did\nsomething\n": "", "disk full": "disk full"} {
		e := about(event.JobFailed, "backup-1", &event.Cause{Message: said})
		if got := New(e, alert.Notification{}, nil).Detail; got != want {
			t.Errorf("%q gives the detail %q, want %q", said, got, want)
		}
	}
}

func TestADigestHasTheLargestGroupFirst(t *testing.T) {
	var messages []Message
	for i, reason := range []string{"Evicted", "OOMKilled", "OOMKilled", "Evicted", "OOMKilled"} {
		cause := &event.Cause{Reason: reason, Hint: "Mend " + reason}
		messages = append(messages, New(about(event.JobFailed, fmt.Sprint("job-", i), cause), alert.Notification{}, nil))
	}
	got := NewDigest(messages)
	want := Digest{Title: "❌ 5 Jobs failed in cluster prod", Groups: []Group{
		{"❌ Job failed: OOMKilled (3)", "Mend OOMKilled", []Entry{{Name: "ops/job-1"}, {Name: "ops/job-2"}, {Name: "ops/job-4"}}},
		{"❌ Job failed: Evicted (2)", "Mend Evicted", []Entry{{Name: "ops/job-0"}, {Name: "ops/job-3"}}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestATemplateEscapesAllThatItPrints(t *testing.T) {
	parsed, err := ParseTemplate(`<{{.Name}}>{{with .Cause}} {{.Reason}}{{end}} {{raw}}`, strings.ToUpper,
		template.FuncMap{"raw": func() Escaped { return "raw" }})
	if err != nil {
		t.Fatal(err)
	}
	got, err := parsed.Execute(New(about(event.JobFailed, "backup-1", &event.Cause{Reason: "Evicted"}), alert.Notification{}, nil))
	if want := "<BACKUP-1> EVICTED raw"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if _, err := ParseTemplate("\n{{.Nome}}", strings.ToUpper, nil); err == nil || !strings.HasPrefix(err.Error(), "line 2") {
		t.Errorf("a wrong field gives %v, want its line", err)
	}
}

func TestInertTextPingsNobodyAndMakesNoMarkup(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel> <users/all>":     "‹!channel› ‹users/all›",
		"@here, (@ops) a@everyone":   "＠here, (＠ops) a＠everyone",
		"@@ops":                      "＠＠ops",
		"[docs](https://a.test) `x`": "[docs] (https://a.test) ˋxˋ",
		"busybox@sha256:1f a@b.test": "busybox@sha256:1f a@b.test",
	} {
		if got := Inert(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
