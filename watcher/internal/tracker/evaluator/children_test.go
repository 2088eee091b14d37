package evaluator_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

const (
	jobSetFailed    = `status: {conditions: [{type: Failed, status: "True", reason: FailedJobs, message: a Job has failed, lastTransitionTime: $NOW}]}`
	jobSetCompleted = `status: {conditions: [{type: Completed, status: "True", reason: AllJobsCompleted, lastTransitionTime: $NOW}]}`
)

func (c cluster) startJobSet(name string) sim.Object {
	c.Helper()
	o := c.Create("JobSet", name, "metadata: {annotations: {jobherald/series: nightly}}")
	c.Want("started")
	return o
}

// startChild gives each try of a Job the same name, as the JobSet controller does.
func (c cluster) startChild(owner sim.Object) *batchv1.Job {
	return c.StartJob(sim.ChildOf(owner), func(job *batchv1.Job) { job.Name = "worker" })
}

func (c cluster) failChild(job *batchv1.Job) {
	c.NewPod(job, c.Exits("main", 3))
	c.FailJob(job, sim.OverLimit)
}

func TestAParentSpeaksForItsChildren(t *testing.T) {
	c := watching(t, "jobset")
	first := c.startJobSet("first")
	c.failChild(c.startChild(first))
	if told := c.WantSeverity("failed:3", event.SeverityInfo).Data; !told.Job.Child || told.Series.Name != "nightly" || told.Series.ConsecutiveFailures != 0 {
		t.Errorf("the child's event has %+v and %+v", told.Job, told.Series)
	}
	c.WantOpen()
	c.play(first, jobSetFailed)
	c.WantSeries("failed:3", 1, time.Time{})
	c.WantOpen("Named/nightly:failing")

	second := c.startJobSet("second")
	c.Succeed(c.startChild(second))
	c.Pass(rules.CauseWait)
	c.Want("succeeded")
	c.WantOpen("Named/nightly:failing")
	c.play(second, jobSetCompleted)
	c.Want("succeeded")
	c.WantOpen()
}

func TestAParentsVerdictWaitsForTheChildThatExplainsIt(t *testing.T) {
	c := watching(t, "jobset")
	set := c.startJobSet("train")
	child := c.startChild(set)
	c.Patch(set, jobSetFailed)
	c.failChild(child)
	c.Pass(time.Millisecond)
	c.wantSummary("failed:3 failed:3", "JobSet ns/train")
}

func TestAChildThatWasTriedAgainExplainsNothing(t *testing.T) {
	c := watching(t, "jobset")
	set := c.startJobSet("train")
	c.failChild(c.startChild(set))
	c.Succeed(c.startChild(set))
	c.play(set, jobSetFailed)
	c.wantSummary("failed:3 succeeded failed:FailedJobs", "a Job has failed")
}

func TestAChildThatIsSeenBeforeItsParentOpensNoAlert(t *testing.T) {
	c := watching(t, "jobset")
	var set sim.Object
	c.Unseen(func() { set = c.Create("JobSet", "train", "{}") })
	c.failChild(c.startChild(set))
	c.WantOpen()
	c.Relist("JobSet")
	c.play(set, jobSetFailed)
	c.Want("failed:3 started failed:3")
	c.WantOpen("JobSet/train:failing")
}

func TestAChildSpeaksForItselfIfItsParentCannot(t *testing.T) {
	wantOwnAlarm := func(c cluster) {
		c.Helper()
		c.Pass(time.Minute) // in which its JobSet might restart it
		c.WantSeverity("failed:3", event.SeverityError)
		if len(c.Alerts()) != 1 {
			c.Errorf("the alerts are %+v", c.Alerts())
		}
	}
	t.Run("the kind may not be read", func(t *testing.T) {
		c := watching(t, "jobset")
		child := c.startChild(c.startJobSet("train"))
		c.SetFeed(c.WatchOn("JobSet"), rules.JobFeed, rules.Refused, c.Now)
		c.failChild(child)
		wantOwnAlarm(c)
	})
	t.Run("the kind turns out to be refused after the failure", func(t *testing.T) {
		c := watching(t, "jobset")
		var set sim.Object
		c.Unseen(func() { set = c.Create("JobSet", "train", "{}") })
		c.SetFeed(c.WatchOn("JobSet"), rules.JobFeed, rules.Behind, c.Now)
		c.failChild(c.startChild(set))
		c.SetFeed(c.WatchOn("JobSet"), rules.JobFeed, rules.Refused, c.Now)
		wantOwnAlarm(c)
	})
	t.Run("the selector leaves the parent out", func(t *testing.T) {
		c := watching(t, "jobset")
		c.Settings.Selector = "team=a"
		c.FailOver()
		c.Collect(c.Resume("", c.NextVersion()))
		labelled := func(job *batchv1.Job) { job.Labels = map[string]string{"team": "a"} }
		c.failChild(c.StartJob(sim.ChildOf(c.Create("JobSet", "train", "{}")), labelled))
		wantOwnAlarm(c)
	})
}

func TestAStuckChildMakesItsParentStuck(t *testing.T) {
	c := watching(t, "jobset")
	child := c.startChild(c.startJobSet("train"))
	pod := c.NewPod(child, sim.Waits("ImagePullBackOff"))
	c.Pass(sim.Grace + time.Second)
	c.wantSummary("stuck:ImagePull stuck:ImagePull", "JobSet ns/train is stuck")
	c.WantOpen("Named/nightly:stuck")

	c.SendPod(watch.Modified, pod, sim.Runs("main"))
	c.Pass(time.Hour)
	c.Want("unstuck unstuck")
	c.WantOpen()
}

func TestChildrenThatKeepFailingAreACrashLoop(t *testing.T) {
	for name, test := range map[string]struct {
		tries int
		apart time.Duration
		want  []string
	}{
		"seven in a row":      {7, time.Minute, []string{"Named/nightly:stuck"}},
		"six":                 {6, time.Minute, nil},
		"seven after an hour": {7, time.Hour, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "jobset")
			set := c.startJobSet("train")
			for range test.tries {
				child := c.startChild(set)
				c.Pass(test.apart)
				c.failChild(child)
			}
			c.startChild(set)
			c.Pass(time.Minute)
			c.WantOpen(test.want...)
			c.Pass(time.Hour)
			c.WantOpen()
		})
	}
}
