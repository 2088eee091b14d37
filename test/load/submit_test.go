package load

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestFiftyReplacementsMeetNoConflict(t *testing.T) {
	e := harness.New(t)
	e.Binary = harness.BinaryWithoutRace(e.T)
	ends, runs := e.WriteManifest(jobs.Real(e.Namespace, "again", "0")), jobs.Real(e.Namespace, "again", cluster.Runs)
	for round := range 50 {
		switch round % 5 {
		case 1: // someone else's deletion is under way
			e.DeleteWith(runs, "Foreground")
		case 3: // the old Job still runs
			e.DeleteWith(runs, "Foreground")
			e.WantResult(e.Exec(e.AsAdmin("wait", "job/again", "--for", "deleted")...), 0)
			e.AwaitPod(e.Create(runs), corev1.PodRunning)
		}
		e.WantResult(e.Exec(e.AsAdmin("submit", "--replace", "-f", ends)...), 0, "succeeded")
		if e.Failed() {
			t.Fatalf("in round %d", round)
		}
	}
}
