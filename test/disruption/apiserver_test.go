package disruption

import (
	"syscall"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestTheDaemonRidesOutAnAPIServerRestart(t *testing.T) {
	for name, outlastsLease := range map[string]bool{"short": false, "past the Lease": true} {
		t.Run(name, func(t *testing.T) {
			e := newExclusiveEnv(t)
			if outlastsLease {
				e.LeaderElection = harness.QuickLease
			}
			d := e.Start()
			across := e.CreateForeign("across", jobs.StartedNow())
			e.CreateForeign("before", jobs.FailedNow())
			e.AwaitEvents(e.Hook, harness.EventsByJob{"across": "started", "before": "started failed"})
			e.AwaitMetric(d, "jobherald_queue_depth", 0)

			e.NewNamespace("unrelated") // a cursor at the very last write would need no history
			e.Cluster.StopAPIServer()
			e.AwaitLog(d, "cannot watch Jobs")
			if outlastsLease {
				e.AwaitLog(d, "lost the Lease")
			}
			e.Must(e.Cluster.StartAPIServer(e.Context()))
			e.SetStatus(across, jobs.SucceededNow())
			e.CreateForeign("after", jobs.FailedNow())
			e.Expect(d, harness.EventsByJob{"across": "started succeeded", "before": "started failed", "after": "started failed"})
			harness.WantEqual(e, "the number of relists", e.Metric(d, "jobherald_relists_total"), 1)
		})
	}
}

func TestWaitingOutlastsARestartOfTheAPIServer(t *testing.T) {
	e := newExclusiveEnv(t)
	fails, goes := e.CreateForeign("fails", jobs.StartedNow()), e.CreateForeign("goes", jobs.SucceededNow())
	forVerdict, forDeletion := e.LaunchUntil("started", "wait", "job/fails"), e.LaunchUntil("no one has deleted it", "wait", "job/goes", "--for", "deleted")
	submitted := jobs.Foreign(e.Namespace, "submitted")
	forSubmitted := e.LaunchUntil("created", "submit", "-f", e.WriteManifest(submitted))

	// Frozen, they come back to a server that no longer has the history of what they wait for.
	all := []*child.Process{forVerdict, forDeletion, forSubmitted}
	for _, process := range all {
		process.Signal(syscall.SIGSTOP)
	}
	restartAPIServer(e)
	e.SetStatus(fails, jobs.FailedNow())
	e.SetStatus(submitted, jobs.SucceededNow())
	e.Delete(goes)
	restartAPIServer(e)
	for _, process := range all {
		process.Signal(syscall.SIGCONT)
	}
	e.WantResult(e.AwaitExit(forVerdict), 1, "fails failed")
	e.WantResult(e.AwaitExit(forDeletion), 0, "goes was deleted")
	e.WantResult(e.AwaitExit(forSubmitted), 0, "submitted succeeded")
}
