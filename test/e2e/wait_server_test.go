package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestWaitAsksTheHistoryForAJobThatIsGone(t *testing.T) {
	e := harness.New(t)
	e.Sinks = append(e.Sinks, historydb.DB{SQLite: filepath.Join(e.TempDir(), "history.db")}.Sink("history"))
	e.ExtraConfig, e.Environment = "api: {"+adminAccess+"}", []string{"JOBHERALD_TOKEN=" + adminToken}
	api := apiOf(e, e.Start(), adminToken)
	wait := func(args ...string) harness.Result {
		return e.Exec(e.AsAdmin(append([]string{"wait", "--server", api.server}, args...)...)...)
	}
	e.AwaitGone(e.Create(jobs.Real(e.Namespace, "export", "3", jobs.TTLZero)))
	e.AwaitGone(e.Create(jobs.Real(e.Namespace, "fine", "0", jobs.TTLZero)))
	e.Create(jobs.Real(e.Namespace, "present", "0"))

	e.WantResult(e.Exec(e.AsAdmin("wait", "export")...), 4, "--server asks the history")
	got := wait("export", "present")
	e.WantResult(got, 1, "export is not in the cluster: the history of cluster test has", "exited with code 3", "present succeeded")
	if strings.Contains(got.Stdout, "kubectl logs") {
		e.Errorf("it offers the log of a Pod that is gone: %s", got.Stdout)
	}
	e.WantResult(wait("fine", "-o", "json"), 0, `"type":"jobherald.job.succeeded"`)
	e.WantResult(wait("never"), 4, "neither in the cluster nor in the history")
	e.WantResult(wait("fine", "--cluster", "another"), 4)
	e.WantResult(wait("-l", "a=b"), 2, "--server needs names")
	e.WantResult(wait("fine", "--wait-for-creation"), 2)

	// A Job that is there now speaks for its name, whatever the history has.
	e.CreateForeign("fine", jobs.FailedNow())
	e.WantResult(wait("fine"), 1)
	e.Environment = nil
	e.WantResult(wait("export"), 6, "JOBHERALD_TOKEN")
}
