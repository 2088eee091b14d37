package e2e

import (
	"errors"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestAQuietNamespacesCursorKeepsUpWithTheCluster(t *testing.T) {
	e := harness.New(t)
	e.Start()
	elsewhere := e.Create(jobs.Foreign(e.NewNamespace("busy"), "unwatched"))
	e.Until("the saved cursor", func() error {
		saved := regexp.MustCompile(`"cursors":\{"[^"]+":\{"version":"(\d+)"`).FindStringSubmatch(e.SavedText())[1]
		order, err := resourceversion.CompareResourceVersion(saved, elsewhere.ResourceVersion)
		return errors.Join(err, await.That(order >= 0, "it stands at %s", saved))
	})
}

func TestEventsFlowWhileTheStateCannotBeWritten(t *testing.T) {
	e := harness.New(t)
	refuse := func() {
		e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace, "create", "update", "delete"))
	}
	allow := func(d *daemon.Daemon) {
		e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace))
		e.AwaitMetric(d, "jobherald_ledger_failing", 0)
	}
	d := e.Start()
	refuse()
	e.CreateForeign("first", jobs.FailedNow())
	want := harness.EventsByJob{"first": "started failed"}
	e.Expect(d, want)
	e.AwaitMetricThat(d, `jobherald_ledger_commits_total{result="failed"}`, func(failures float64) bool { return failures >= 3 })
	harness.WantEqual(e, "the metric", e.Metric(d, "jobherald_ledger_failing"), 1)
	harness.WantEqual(e, "the number of log lines", len(d.Logged("cannot save the state")), 1)
	allow(d)
	e.Crash(d)

	// The state had caught up, so nothing is repeated. This leader cannot even claim it at first.
	refuse()
	d = e.Start()
	e.CreateForeign("second", jobs.FailedNow())
	want["second"] = "started failed"
	e.Expect(d, want)
	allow(d)
	e.Must(d.Terminate())
	e.Expect(e.Start(), want)
}
