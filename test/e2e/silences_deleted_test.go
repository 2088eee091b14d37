package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestDeletingTheConfigMapEndsItsSilences(t *testing.T) {
	o := newOnCall(t)
	d := o.Start()
	o.addSilence("*/backup", "--for", "1h")
	o.awaitInForce(d, 1)
	o.CreateForeign("backup", jobs.FailedNow())
	o.CreateForeign("export", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"export": "failed"})

	o.Must(o.Cluster.CoreV1().ConfigMaps(o.Account.Namespace).Delete(t.Context(), "jobherald-silences", metav1.DeleteOptions{}))
	o.wantPaged(d, harness.EventsByJob{"export": "failed", "backup": "failed"})
}
