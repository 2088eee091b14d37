package series_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestTwoRunsInARowThatAreReplacedAreStale(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@hourly", withPolicy(batchv1.ReplaceConcurrent))
	run := replaceAfter(l, time.Hour, cronJob, runAfter(l, time.Hour, cronJob))
	l.Succeed(run)
	run = replaceAfter(l, time.Hour, cronJob, runAfter(l, time.Hour, cronJob))
	l.Want("aborted:Replaced deleted succeeded aborted:Replaced deleted")
	l.Restart(0)
	l.CatchUp()
	run = replaceAfter(l, time.Hour, cronJob, run)
	l.Want("aborted:Replaced stale:Replaced deleted")
	run = replaceAfter(l, time.Hour, cronJob, run)
	l.Succeed(run)
	l.Want("aborted:Replaced deleted succeeded recovered")

	l.Edit(cronJob, sim.WithAnnotation("success-within", "0s"))
	replaceAfter(l, time.Hour, cronJob, replaceAfter(l, time.Hour, cronJob, runAfter(l, time.Hour, cronJob)))
	l.Want("aborted:Replaced deleted aborted:Replaced deleted")
}

func TestARunThatSomeoneDeletesWasNotReplaced(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@hourly", withPolicy(batchv1.ReplaceConcurrent))
	run := runAfter(l, time.Hour, cronJob)
	l.Pass(59 * time.Minute)
	l.SendJob(watch.Deleted, run)
	l.Want("aborted deleted")
	l.Edit(cronJob, withPolicy(batchv1.AllowConcurrent))
	replaceAfter(l, time.Hour, cronJob, runAfter(l, time.Minute, cronJob))
	l.Want("aborted deleted")
}
