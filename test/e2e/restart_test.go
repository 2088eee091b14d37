package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestVerdictsFromWhileTheDaemonWasDownArriveOnceWithTheirTrueTime(t *testing.T) {
	for _, stop := range []string{"SIGTERM", "SIGKILL"} {
		t.Run(stop, func(t *testing.T) {
			e := harness.New(t)
			d := e.Start()
			began := time.Now().Add(-time.Hour).Truncate(time.Second)
			ended := began.Add(time.Minute)
			across := e.CreateForeign("across", jobs.Started(began))
			e.CreateForeign("waiting") // once this is saved, so is the start before it
			e.AwaitSaved(func(r harness.Status) bool { return r.UnfinishedJobs == 2 && r.Sink("hook").Pending == 0 })
			if stop == "SIGTERM" {
				e.Must(d.Terminate())
			} else {
				e.Crash(d)
			}

			e.SetStatus(across, jobs.Succeeded(ended))
			inside := e.CreateForeign("inside", jobs.Started(began), jobs.Failed(ended, "no"))
			ttl := e.Create(jobs.Foreign(e.Namespace, "ttl", jobs.TTLZero), jobs.Started(began), jobs.Failed(ended, "no"))
			e.AwaitGone(ttl)
			e.AwaitGone(e.Create(jobs.Real(e.Namespace, "real-ttl", "0", jobs.TTLZero)))

			e.Expect(e.Start(), harness.EventsByJob{
				"across": "started succeeded", "inside": "started failed", "ttl": "started failed deleted", "real-ttl": "started succeeded deleted",
			})
			for _, job := range []*batchv1.Job{across, inside, ttl} {
				verdict := e.VerdictOf(job)
				harness.WantEqual(e, "the time of "+job.Name, verdict.Time.Unix(), ended.Unix())
				harness.WantEqual(e, "the duration of "+job.Name, *verdict.Data.Job.DurationSeconds, 60)
			}
		})
	}
}

func TestACleanRestartOrHandoverRepeatsNothing(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	e.CreateMany("old", 500, jobs.SucceededNow())
	e.AwaitDelivered(d, e.Namespace)
	want := harness.GroupByJob(e.Hook.Events())
	harness.WantEqual(e, "the number of Jobs reported", len(want), 500)

	e.Must(d.Terminate())
	e.Update(jobs.Foreign(e.Namespace, "old-7"), jobs.Labelled("changed", "in-the-gap"))
	d = e.Start()
	e.Expect(d, want)

	follower := e.Start()
	harness.WantEqual(e, "the follower's leader metric", e.Metric(follower, "jobherald_leader"), 0)
	e.Must(d.Terminate())
	e.Update(jobs.Foreign(e.Namespace, "old-8"), jobs.Labelled("changed", "in-the-handover"))
	e.Expect(follower, want)
}

func TestSIGTERMDrainsAndThenReleasesTheLease(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	holder := func() string {
		lease, err := e.Cluster.CoordinationV1().Leases(e.Account.Namespace).Get(e.Context(), "jobherald", metav1.GetOptions{})
		e.Must(err)
		return *lease.Spec.HolderIdentity
	}
	proceed := make(chan struct{})
	e.Hook.Answer(func(event.Event) int {
		select {
		case <-proceed:
		case <-e.Context().Done():
		}
		return http.StatusOK
	})
	e.CreateForeign("last", jobs.FailedNow())
	e.AwaitMetric(d, "jobherald_queue_depth", 2)

	d.Signal(syscall.SIGTERM)
	e.AwaitLog(d, "draining")
	harness.WantEqual(e, "the holder during the drain", holder(), e.AwaitLog(d, "became the leader").Identity)
	close(proceed)
	harness.WantEqual(e, "the exit code", d.Wait(), 0)
	e.WantEvents(e.Hook.Events(), harness.EventsByJob{"last": "started failed"})
	harness.WantEqual(e, "the holder after the exit", holder(), "")
	harness.WantEqual(e, "the saved backlog", e.Status().Sink("hook").Pending, 0)
}

func TestAFrozenLeaderCommitsNothingAndStopsSending(t *testing.T) {
	e := harness.New(t)
	e.LeaderElection = harness.QuickLease
	// Each replica has its own receiver and way to the cluster, to tell who did what.
	frozenHook, direct := e.NewReceiver(), e.Kubeconfig
	proxy := e.ThroughProxy(nil)
	e.Sinks = []string{frozenHook.Sink("hook")}
	frozen := e.Start()
	e.Kubeconfig, e.Sinks = direct, []string{e.Hook.Sink("hook")}
	successor := e.Start()

	frozen.Signal(syscall.SIGSTOP)
	e.AwaitLog(successor, "watching Jobs")
	writes := len(proxy.Matching(harness.IsStateWrite))
	e.CreateMany("during", 20, jobs.FailedNow()) // these wait in the frozen leader's watch
	e.AwaitDelivered(successor, e.Namespace)
	frozen.Signal(syscall.SIGCONT)
	e.AwaitLog(frozen, "lost the Lease")

	harness.WantEqual(e, "the number of events from the frozen leader", len(frozenHook.Events()), 0)
	harness.WantEqual(e, "the number of its writes", len(proxy.Matching(harness.IsStateWrite)), writes)
	e.Must(frozen.AwaitReady(e.Context()))

	// It has gone on campaigning, and takes over from where its successor stops.
	e.Must(successor.Terminate())
	e.CreateForeign("after", jobs.FailedNow())
	e.AwaitEvents(frozenHook, harness.EventsByJob{"after": "started failed"})
	e.WantEvents(frozenHook.Events(), harness.EventsByJob{"after": "started failed"})
}
