package evaluator_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// A receiver drops an event whose ID it has seen, and would be left believing that the CronJob has recovered.
func TestAPromiseThatIsLiftedAndMadeAgainGivesEventsWithNewIDs(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("backup", "@yearly", promised)
	annotate := func(c *batchv1.CronJob, within string) { // which leaves the generation as it is
		withAnnotation("success-within", within)(c)
		l.sendCronJob(workload.FromCronJob(c))
		l.pass(time.Second)
	}
	ids := map[string]bool{l.wantAfter(promise, "stale:NotScheduled").ID: true}
	for range 2 {
		annotate(cronJob, "0s")
		ids[l.want("recovered").ID] = true
		l.failOver()
		annotate(cronJob, "26h")
		ids[l.want("stale:NotScheduled").ID] = true
	}
	if len(ids) != 5 {
		t.Errorf("five events have the IDs %v", ids)
	}
}
