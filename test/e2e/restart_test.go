package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestVerdictsFromWhileTheDaemonWasDownArriveOnceWithTheirTrueTime(t *testing.T) {
	for _, stop := range []string{"SIGTERM", "SIGKILL"} {
		t.Run(stop, func(t *testing.T) {
			e := newEnv(t)
			d := e.start()
			began := time.Now().Add(-time.Hour).Truncate(time.Second)
			ended := began.Add(time.Minute)
			across := e.foreign("across", jobs.Started(began))
			e.foreign("waiting") // once this is saved, so is the start before it
			e.awaitSaved(func(r statusReport) bool { return r.UnfinishedJobs == 2 && r.sink("hook").Pending == 0 })
			if stop == "SIGTERM" {
				e.must(d.Terminate())
			} else {
				e.crash(d)
			}

			e.setStatus(across, jobs.Succeeded(ended))
			inside := e.foreign("inside", jobs.Started(began), jobs.Failed(ended, "no"))
			ttl := e.create(jobs.Foreign(e.namespace, "ttl", jobs.TTLZero), jobs.Started(began), jobs.Failed(ended, "no"))
			e.awaitGone(ttl)
			e.awaitGone(e.create(jobs.Real(e.namespace, "real-ttl", "0", jobs.TTLZero)))

			e.expect(e.start(), stories{
				"across": "started succeeded", "inside": "started failed", "ttl": "started failed deleted", "real-ttl": "started succeeded deleted",
			})
			for _, job := range []*batchv1.Job{across, inside, ttl} {
				verdict := e.verdictOf(job)
				wantEqual(e, "the time of "+job.Name, verdict.Time.Unix(), ended.Unix())
				wantEqual(e, "the duration of "+job.Name, *verdict.Data.Job.DurationSeconds, 60)
			}
		})
	}
}

func TestAVerdictOutlivesItsJobItsSinkAndTheLeader(t *testing.T) {
	e := newEnv(t)
	down := e.newReceiver()
	down.Down()
	e.sinks, e.election = append(e.sinks, down.Sink("down")), quickLease
	leader, follower := e.start(), e.start()
	e.create(jobs.Foreign(e.namespace, "gone", jobs.TTLZero), failed())
	want := stories{"gone": "started failed deleted"}
	e.awaitSaved(func(r statusReport) bool { return r.sink("down").Pending == 3 && r.sink("hook").Pending == 0 })

	leader.Kill()
	e.awaitMetric(follower, `jobherald_queue_depth{sink="down"}`, 3)
	down.Answer(nil)
	e.awaitStories(down, want)
	e.expect(follower, want)
	e.wantStories(down.Events(), want)
}

func TestACleanRestartOrHandoverRepeatsNothing(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	e.many("old", 500, succeeded())
	e.settle(d, e.namespace)
	want := storiesOf(e.hook.Events())
	wantEqual(e, "the number of Jobs reported", len(want), 500)

	e.must(d.Terminate())
	e.update(jobs.Foreign(e.namespace, "old-7"), jobs.Labelled("changed", "in-the-gap"))
	d = e.start()
	e.expect(d, want)

	follower := e.start()
	wantEqual(e, "the follower's leader metric", e.metric(follower, "jobherald_leader"), 0)
	e.must(d.Terminate())
	e.update(jobs.Foreign(e.namespace, "old-8"), jobs.Labelled("changed", "in-the-handover"))
	e.expect(follower, want)
}

func TestSIGTERMDrainsAndThenReleasesTheLease(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	holder := func() string {
		lease, err := e.cluster.CoordinationV1().Leases(e.account.Namespace).Get(e.ctx, "jobherald", metav1.GetOptions{})
		e.must(err)
		return *lease.Spec.HolderIdentity
	}
	proceed := make(chan struct{})
	e.hook.Answer(func(event.Event) int {
		select {
		case <-proceed:
		case <-e.ctx.Done():
		}
		return http.StatusOK
	})
	e.foreign("last", failed())
	e.awaitMetric(d, "jobherald_queue_depth", 2)

	d.Signal(syscall.SIGTERM)
	e.awaitLog(d, "draining")
	wantEqual(e, "the holder during the drain", holder(), e.awaitLog(d, "became the leader").Identity)
	close(proceed)
	wantEqual(e, "the exit code", d.Wait(), 0)
	e.wantStories(e.hook.Events(), stories{"last": "started failed"})
	wantEqual(e, "the holder after the exit", holder(), "")
	wantEqual(e, "the saved backlog", e.status().sink("hook").Pending, 0)
}

func TestAFrozenLeaderCommitsNothingAndStopsSending(t *testing.T) {
	e := newEnv(t)
	e.election = quickLease
	// Each replica has its own receiver and way to the cluster, to tell who did what.
	frozenHook, direct := e.newReceiver(), e.kubeconfig
	proxy := e.throughProxy(nil)
	e.sinks = []string{frozenHook.Sink("hook")}
	frozen := e.start()
	e.kubeconfig, e.sinks = direct, []string{e.hook.Sink("hook")}
	successor := e.start()

	frozen.Signal(syscall.SIGSTOP)
	e.awaitLog(successor, "watching Jobs")
	writes := len(proxy.matching(isStateWrite))
	e.many("during", 20, failed()) // these wait in the frozen leader's watch
	e.settle(successor, e.namespace)
	frozen.Signal(syscall.SIGCONT)
	e.awaitLog(frozen, "lost the Lease")

	wantEqual(e, "the number of events from the frozen leader", len(frozenHook.Events()), 0)
	wantEqual(e, "the number of its writes", len(proxy.matching(isStateWrite)), writes)
	e.must(frozen.AwaitReady(e.ctx))

	// It has gone on campaigning, and takes over from where its successor stops.
	e.must(successor.Terminate())
	e.foreign("after", failed())
	e.awaitStories(frozenHook, stories{"after": "started failed"})
	e.wantStories(frozenHook.Events(), stories{"after": "started failed"})
}

func TestTheDaemonRidesOutAnAPIServerRestart(t *testing.T) {
	for name, outlastsLease := range map[string]bool{"short": false, "past the Lease": true} {
		t.Run(name, func(t *testing.T) {
			e := newPrivateEnv(t)
			if outlastsLease {
				e.election = quickLease
			}
			d := e.start()
			across := e.foreign("across", running())
			e.foreign("before", failed())
			e.awaitStories(e.hook, stories{"across": "started", "before": "started failed"})
			e.awaitMetric(d, "jobherald_queue_depth", 0)

			e.newNamespace("unrelated") // a cursor at the very last write would need no history
			e.cluster.StopAPIServer()
			e.awaitLog(d, "cannot watch Jobs")
			if outlastsLease {
				e.awaitLog(d, "lost the Lease")
			}
			e.must(e.cluster.StartAPIServer(e.ctx))
			e.setStatus(across, succeeded())
			e.foreign("after", failed())
			e.expect(d, stories{"across": "started succeeded", "before": "started failed", "after": "started failed"})
			wantEqual(e, "the number of relists", e.metric(d, "jobherald_relists_total"), 1)
		})
	}
}
