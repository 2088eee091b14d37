package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestRoutineDeliveriesDoNotHideWhoWasPaged(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	job := storetest.Job{UID: "u"}
	var events []event.Event
	var records []extension.Record
	tell := func(e event.Event, sink string, state extension.RecordState) {
		events, records = append(events, e), append(records, storetest.Record(e, sink, state))
	}
	tell(job.Event(event.JobOverdue), "pager", extension.Delivered)
	for i := range maxDeliveries + 1 {
		progress, state := job.Event(event.JobProgress), extension.Delivered
		progress.ID += fmt.Sprint(i)
		if i == 0 {
			state = extension.Dead
		}
		tell(progress, "bus", state)
	}
	tell(job.Event(event.JobFailed), "slack", extension.Delivered)
	tell(job.Event(event.JobDeleted), "bus", extension.Delivered)
	s.write(events...)
	s.must(s.store.WriteDeliveries(s.Context(), records))
	run := s.get(200, "all", "/runs/u").says("What happened slack job.failed", "bus job.progress Dead letter", "pager job.overdue", "Who was told 5 of 64")
	if count := strings.Count(run.text(), "job.progress"); count != 2 {
		t.Errorf("it lists %d deliveries of progress, want the latest and the dead one", count)
	}
}

func TestADeletedJobHasNoCommandForItsPod(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	job := storetest.Job{UID: "u", Name: "first", Cause: &event.Cause{Reason: "Error", Pod: "first-x", Container: "main", ExitCode: new(int32(1)), Hint: "Read the log of container main."}}
	s.writeAs(job.Event(event.JobFailed), event.StateFailing)
	screens := []string{"/runs/u", "/", "/series/billing/first"}
	for _, target := range screens {
		s.get(200, "all", target).says("logs first-x").lacks("Hint:")
	}
	s.write(job.Event(event.JobDeleted))
	for _, target := range screens {
		s.get(200, "all", target).says("get events", "Hint: Its Pod is gone.").lacks(">logs<", ">describe<")
	}
}

func TestALogIsOfferedOnlyWhileTheWatcherKnowsItsPod(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	failed := func(name string) event.Event {
		cause := &event.Cause{Reason: "Error", Pod: name + "-x", Container: "main", ExitCode: new(int32(1)), Hint: "Read the log of container main."}
		return storetest.Job{UID: name, Name: name, Series: "invoices", Cause: cause}.Event(event.JobFailed)
	}
	latest := failed("latest")
	s.write(failed("earlier"))
	s.writeAs(latest, event.StateFailing)
	s.get(200, "all", "/runs/earlier").says("may be gone by now", "get pod earlier-x").lacks(">logs<")
	s.get(200, "all", "/runs/latest").says("logs latest-x")
	latest.Data.Cause = latest.Data.Cause.WithoutPod()
	storetest.WriteStatuses(t, s.store, storetest.Status(latest, event.StateFailing))
	for _, target := range []string{"/runs/latest", "/"} {
		s.get(200, "all", target).says("Its Pod is gone").lacks(">logs<")
	}
}

func TestTroubleHasNoLinkToARunThatIsPruned(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.writeAs(storetest.Job{UID: "u", CreatedAt: s.now.Add(-day)}.Event(event.JobFailed), event.StateFailing)
	s.get(200, "all", "/").says("See the run")
	_, err := s.store.Prune(s.Context(), "prod", time.Hour, s.now)
	s.must(err)
	for _, target := range []string{"/", "/series/billing/invoices"} {
		s.get(200, "all", target).says("Failing").lacks("/runs/u")
	}
}

func TestLabelsThatRepeatTheNameOrUIDAreLeftOut(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.write(storetest.Job{UID: "u", Name: "first", Labels: map[string]string{
		"batch.kubernetes.io/controller-uid": "u", "controller-uid": "u", "batch.kubernetes.io/job-name": "first", "job-name": "first", "app": "first",
	}}.Event(event.JobStarted))
	s.get(200, "all", "/runs/u").says("Labels app=first").lacks("controller-uid", "job-name")
}

func TestARunWithoutEventsAndOneThatIsNoLongerFollowed(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.write(storetest.Job{UID: "gone", Name: "gone"}.Event(event.JobStuck))
	check, err := s.store.BeginRunCheck(t.Context(), storetest.Leader("prod", storetest.Instance))
	s.must(err)
	_, err = check.Confirm(t.Context(), []event.UnfinishedRun{{Data: storetest.Job{UID: "u", Name: "old"}.Event(event.JobStarted).Data, IsStuck: true}})
	s.must(err)
	s.must(check.CloseRest(t.Context()))
	s.get(200, "all", "/runs/u").says("Stuck: billing/old", "Job billing/old is stuck")
	s.get(200, "all", "/runs/gone").says("Unknown: billing/gone", "is no longer followed").lacks("Lost")
	s.get(200, "all", "/series/billing/gone").says("1 unknown", "No run failed").lacks("Lost")
}

func TestWhatWasToldBeforeASuccessIsNotTakenForThisTrouble(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	told := storetest.Job{UID: "told", CreatedAt: s.now.Add(-3 * time.Hour)}.Event(event.JobFailed)
	again, anew := storetest.Job{UID: "again", CreatedAt: s.now.Add(-2 * time.Hour)}.Event(event.JobFailed), storetest.Job{UID: "anew", CreatedAt: s.now.Add(-time.Hour)}.Event(event.JobFailed)
	again.Data.Series.LastSuccessAt, anew.Data.Series.LastSuccessAt = s.now.Add(-4*time.Hour), s.now.Add(-90*time.Minute)
	s.write(told, again, anew)
	s.must(s.store.WriteDeliveries(t.Context(), []extension.Record{
		storetest.Record(told, "pager", extension.Delivered), storetest.Record(again, "pager", extension.HeldBack), storetest.Record(anew, "pager", extension.HeldBack),
	}))
	s.get(200, "all", "/runs/again").says("Last told").lacks("new trouble")
	s.get(200, "all", "/runs/anew").says("Last told", "this is new trouble")
}

func TestARunbookIsLinkedFromTheAlertAndTheRun(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	e := storetest.Job{UID: "u", CreatedAt: s.now.Add(-time.Hour)}.Event(event.JobFailed)
	e.Data.Runbook = "https://wiki.example.com/invoices"
	s.writeAs(e, event.StateFailing)
	for _, target := range []string{"/", "/series/billing/invoices", "/runs/u"} {
		if got := strings.Count(s.get(200, "all", target).source, `href="https://wiki.example.com/invoices"`); got != 1 {
			t.Errorf("%s links it %d times", target, got)
		}
	}
}
