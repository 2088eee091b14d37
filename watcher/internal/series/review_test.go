package series_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestACronJobThatGoesWithItsNamespaceIsNoAlarm(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("nightly", "0 2 * * *", promised)
	l.DeleteNamespace()
	l.Pass(3 * sim.Day)
	l.WantSeverity("missed:NamespaceDeleted", event.SeverityInfo)
	l.DeleteCronJob(cronJob)
	l.Pass(3 * sim.Day)
	l.Want("deleted")

	l.Namespace = rules.Namespace{} // the promise of one in a new namespace holds
	l.NewCronJob("nightly", "0 2 * * *", promised, withUID("again"))
	l.Pass(promise)
	l.WantSeverity("missed: stale:NotScheduled", event.SeverityError)
}

func TestAPromiseEndsWithItsNamespace(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("nightly", "0 2 * * *", promised)
	l.DeleteNamespace()
	l.DeleteCronJob(cronJob)
	l.Restart(time.Minute)
	l.CatchUp()
	l.Pass(3 * sim.Day)
	if l.Want("deleted"); len(l.Snapshot().CronJobs) > 0 {
		t.Error("the CronJob is still awaited")
	}
}
