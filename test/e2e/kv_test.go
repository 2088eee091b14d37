package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestTheRecipeCreatesAJobAndAwaitsItsEnd(t *testing.T) {
	e := harness.New(t)
	page, pageErr := os.ReadFile(repo.Path("docs", "tasks", "await-a-job-over-nats.md"))
	source, err := os.ReadFile(repo.Path("sinks", "nats", "example", "main.go"))
	e.Must(cmp.Or(pageErr, err))
	if shown := regexp.MustCompile("(?s)```go\n(.+?)```").FindSubmatch(page); shown == nil || !strings.Contains(string(source), string(shown[1])) {
		e.Fatal("the page shows other code than the program has")
	}
	program, err := daemon.Install(e.Context(), e.TempDir(), "./sinks/nats/example")
	e.Must(err)
	bus := e.NewBroker()
	e.Must(bus.Start())
	e.Sinks = []string{bus.KVSink("bus")}
	e.Start()
	bucket, err := broker.OpenBucket(e.Context(), bus.URL)
	e.Must(err)

	launch := func(job *batchv1.Job) *child.Process {
		return e.Spawn([]string{"KUBECONFIG=" + e.Cluster.AdminKubeconfig()}, program, "-url", bus.URL, "-cluster", "test", e.WriteManifest(job))
	}
	e.WantResult(e.AwaitExit(launch(jobs.Real(e.Namespace, "db.migrate", "0", jobs.TTLZero))), 0, "db.migrate succeeded")
	e.WantResult(e.AwaitExit(launch(jobs.Real(e.Namespace, "export", "3", jobs.TTLZero))), 1, "exited with code 3")

	slow := jobs.Foreign(e.Namespace, "slow")
	waiting := launch(slow)
	e.Until("its watch", func() error {
		if _, err := e.Cluster.BatchV1().Jobs(e.Namespace).Get(e.Context(), "slow", metav1.GetOptions{}); err != nil {
			return err
		}
		return bus.DeleteWatchedBucket(e.Context(), "run.test."+e.Namespace+".*."+string(e.Get(slow).UID))
	})
	e.SetStatus(slow, jobs.SucceededNow())
	e.WantResult(e.AwaitExit(waiting), 0, "slow succeeded")

	late := e.Create(jobs.Foreign(e.Namespace, "late", jobs.TTLZero), jobs.FailedNow())
	e.AwaitGone(late)
	e.Until("the series", func() error {
		var status event.Status
		entry, err := bucket.Get(e.Context(), "series.test."+e.Namespace+".Job.late")
		if err != nil {
			return err
		}
		return cmp.Or(json.Unmarshal(entry.Value(), &status), await.That(status.State == event.StateFailing && status.Alert != nil, "it is %s", status.State))
	})
	watcher, err := bucket.Watch(e.Context(), "run.test."+e.Namespace+".late."+string(late.UID))
	e.Must(err)
	for entry := range watcher.Updates() {
		if entry != nil && strings.Contains(string(entry.Value()), `"type":"jobherald.job.failed"`) {
			return
		}
	}
	e.Error("a caller that came late got no verdict")
}
