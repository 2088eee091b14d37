package evaluator_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestARunIsReportedStuckOnceItsCronJobIsNoLongerIgnored(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@yearly", func(c *batchv1.CronJob) { c.Annotations = map[string]string{"jobherald/ignore": "true"} })
	l.NewPod(l.StartRun(cronJob), sim.Waits("ErrImagePull"))
	l.WantAfter(time.Hour, "")
	l.Edit(cronJob, func(c *batchv1.CronJob) { c.Annotations = nil })
	l.Pass(0)
	l.Want("stuck:ImagePull")
}

func TestNoTimerFiresBeforeANewLeaderHasCaughtUp(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{ExpectedDuration: time.Minute}, sim.Epoch)
	job := l.Start("a")
	pod := l.NewPod(job, sim.Waits("ErrImagePull"))
	l.Restart(time.Hour)
	l.SetFeed("", rules.PodFeed, rules.Current, l.Now)
	l.SendPod(watch.Modified, pod, sim.Waits("ImagePullBackOff"))
	l.Pass(time.Minute)
	l.SendJob(watch.Modified, job, sim.CompleteAt(30))
	l.CatchUp()
	l.Pass(time.Hour)
	l.Want("succeeded")
}

func TestAJobThatComesIntoScopeIsReportedStuck(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{Selector: "team=a"}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.Waits("ErrImagePull"))
	l.WantAfter(time.Hour, "")
	l.SendJob(watch.Modified, job, func(job *batchv1.Job) { job.Labels = map[string]string{"team": "a"} })
	l.Want("stuck:ImagePull")
}
