package e2e

import (
	"path/filepath"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestWaitGivesNoOlderRunsVerdictWhileTheDaemonIsDown(t *testing.T) {
	e := harness.New(t)
	e.Sinks = append(e.Sinks, historydb.DB{SQLite: filepath.Join(e.TempDir(), "history.db")}.Sink("history"))
	e.ExtraConfig, e.Environment = "api: {"+adminAccess+"}", []string{"JOBHERALD_TOKEN=" + adminToken}
	d := e.Start()
	api := apiOf(e, startCommand(e, "serve", "--config", e.WriteConfig()), adminToken)
	older := e.Create(jobs.Real(e.Namespace, "export", "0", jobs.TTLZero))
	e.AwaitGone(older)
	api.want(verdictRoute(older), `^200 .*"outcome":"succeeded"`)
	e.Must(d.Terminate())
	e.AwaitGone(e.Create(jobs.Real(e.Namespace, "export", "3", jobs.TTLZero)))

	waiting := e.Spawn(e.Environment, e.Binary, e.AsAdmin("wait", "export", "--server", api.server)...)
	e.AwaitOutput(waiting, "the history")
	e.Start()
	e.WantResult(e.AwaitExit(waiting), 1, "the history may lack its latest run", "exited with code 3")
}
