package dispatch_test

import (
	"testing"
	"testing/synctest"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnExprChoosesEventsAndOneThatFailsMakesADeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, `name: a, match: {expr: "600 / data.job.failed > 100"}`).run()
		for name, failed := range map[string]int32{"holds": 1, "false": 6, "fails": 0} {
			e := sample(name, event.JobFailed)
			e.Data.Job.Failed = failed
			h.Accept(event.Notice{Event: e})
		}
		h.wantTaken(0, "holds-failed")
		if dead := h.firstStatus().DeadLetters; len(dead) != 1 || dead[0].Reason != "match.expr failed: division by zero" {
			t.Errorf("the dead letters are %v", dead)
		}
	})
}
