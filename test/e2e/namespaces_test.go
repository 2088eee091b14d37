package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

const missingNamespace = "a namespace to watch does not exist"

func TestAMissingNamespaceIsWarnedOfAndWatchedOnceItExists(t *testing.T) {
	e := harness.New(t)
	later := e.Namespace + "-later"
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, ""))
	e.WatchNamespaces(e.Namespace, later)
	d := e.Start()
	watch := e.Spawn(nil, e.Binary, append(e.AsAdmin("watch"), "-n", later)...)
	e.AwaitOutput(watch, missingNamespace)
	if line := e.AwaitLog(d, missingNamespace); !strings.Contains(line.Err, later) {
		e.Errorf("the warning does not name it: %s", line.Err)
	}

	_, err := e.Cluster.CoreV1().Namespaces().Create(e.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: later}}, metav1.CreateOptions{})
	e.Must(err)
	e.AwaitOutput(watch, "Watching Jobs")
	e.Create(jobs.Foreign(later, "late"), jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"late": "started failed"})
	e.AwaitOutput(watch, "late failed")
	harness.WantEqual(e, "the number of warnings", len(d.Logged(missingNamespace)), 1)
}

func TestRolesThatCannotReadNamespacesRaiseNoAlarm(t *testing.T) {
	e := harness.New(t)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace, "namespaces"))
	d := e.Start()
	e.CreateForeign("a", jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"a": "started failed"})
	if log := d.Stderr.String(); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
		e.Errorf("the log has an alarm:\n%s", log)
	}
}
