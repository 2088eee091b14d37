package disruption

import (
	"testing"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestAllNamespacesLessTheExcluded(t *testing.T) {
	e := newExclusiveEnv(t)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, ""))
	ci, other := e.NewNamespace("ci"), e.NewNamespace("other")

	// From a list to all: the listed namespace loses nothing, and the new one brings no history.
	e.Must(e.Start().Terminate())
	e.CreateForeign("in-the-gap", jobs.SucceededNow())
	e.Create(jobs.Foreign(other, "other-history"), jobs.FailedNow())
	e.Watch = `{excludeNamespaces: ["ci-*"]}`
	d := e.Start()
	e.Create(jobs.Foreign(other, "other"), jobs.FailedNow())
	ciUnderWay := e.Create(jobs.Foreign(ci, "ci-under-way"), jobs.StartedNow())
	want := harness.EventsByJob{"in-the-gap": "started succeeded", "other": "started failed"}
	e.Expect(d, want)

	// The exclusion is lifted.
	e.Must(d.Terminate())
	e.Create(jobs.Foreign(ci, "ci-history"), jobs.FailedNow())
	e.Watch = ""
	d = e.Start()
	e.SetStatus(ciUnderWay, jobs.SucceededNow())
	want["ci-under-way"] = "succeeded"
	e.Expect(d, want)
}
