package evaluator_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAWorkloadsCauseIsItsLastFailedStep(t *testing.T) {
	for name, test := range map[string]struct {
		steps       func(cluster, sim.Object)
		want, words string
	}{
		"no Pod": {func(cluster, sim.Object) {}, "failed:Failed", "child 'load' failed"},
		"a step's last try": {func(c cluster, o sim.Object) {
			c.newStep(o, "load-1", c.Exits("main", 3))
			c.Pass(time.Minute)
			c.newStep(o, "load-2", c.Exits("main", 4))
		}, "failed:4", "container main"},
		"not a step that its retry has made good": {func(c cluster, o sim.Object) {
			c.newStep(o, "fetch-1", c.Exits("main", 3))
			c.Pass(time.Minute)
			c.newStep(o, "fetch-2", c.Exits("main", 0))
		}, "failed:Failed", "child 'load' failed"},
		"a step, though the exit handler has run since": {func(c cluster, o sim.Object) {
			c.newStep(o, "load-1", c.Exits("main", 3))
			c.Pass(time.Minute)
			c.newStep(o, "notify-1", c.Exits("main", 0))
		}, "failed:3", "container main"},
		"not a step of the run before": {func(c cluster, o sim.Object) {
			c.newStep(o, "load-1", c.Exits("main", 3))
			c.play(o, argoFailed, argoRunning)
			c.Want("failed:3 started")
		}, "failed:Failed", "child 'load' failed"},
		"nor such a step that is seen only now": {func(c cluster, o sim.Object) {
			exited := c.Exits("main", 3)
			c.play(o, argoFailed, argoRunning)
			c.newStep(o, "load-1", exited)
			c.Want("failed:Failed started")
		}, "failed:Failed", "child 'load' failed"},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo")
			workflow := c.startWorkflow("etl")
			test.steps(c, workflow)
			c.FailOver()
			c.play(workflow, argoFailed)
			c.wantSummary(test.want, "Workflow ns/etl failed", test.words)
		})
	}
}

func TestAVerdictWaitsForAPodThatIsSeenLater(t *testing.T) {
	c := watching(t, "argo")
	workflow := c.startWorkflow("etl")
	pod := c.newStep(workflow, "load-1", sim.Runs("main"))
	c.Patch(workflow, argoFailed)
	c.SendPod(watch.Modified, pod, c.Exits("main", 3))
	c.Want("failed:3")
}

func TestAStepThatIsRetriedIsNoAlarm(t *testing.T) {
	c := watching(t, "argo")
	workflow := c.startWorkflow("etl")
	for try := range 10 {
		c.newStep(workflow, fmt.Sprint("load-", try), c.Exits("main", 1))
		c.Pass(time.Minute)
	}
	c.Pass(time.Hour)
	c.newStep(workflow, "load-10", c.Exits("main", 0))
	c.play(workflow, argoSucceeded)
	c.WantSeverity("succeeded", event.SeverityInfo)
}

func TestAWorkloadWhosePodCannotStartIsStuckUntilItDoes(t *testing.T) {
	c := watching(t, "argo")
	workflow := c.startWorkflow("etl")
	pod := c.newStep(workflow, "load-1", sim.Waits("ImagePullBackOff"))
	c.WantAfter(sim.Grace, "stuck:ImagePull")
	c.WantOpen("Workflow/etl:stuck")

	c.SendPod(watch.Modified, pod, sim.Runs("main"))
	c.Pass(time.Hour)
	c.Want("unstuck")
	c.WantOpen()
}

func TestWorkThatOnlyLooksStuckIsNot(t *testing.T) {
	for name, arrange := range map[string]func(cluster){
		"a suspended Workflow": func(c cluster) {
			c.newStep(c.Create("Workflow", "etl", "spec: {suspend: true}", argoRunning), "load-1", sim.Waits("ImagePullBackOff"))
		},
		"another Workflow's Pod": func(c cluster) {
			c.startWorkflow("etl")
			c.NewLabelledPod("other-1", map[string]string{"workflows.argoproj.io/workflow": "other"}, sim.Waits("ImagePullBackOff"))
		},
		"Spark's executors": func(c cluster) {
			c.Create("SparkApplication", "etl", "{}", "status: {applicationState: {state: RUNNING}, lastSubmissionAttemptTime: $NOW}")
			as := func(role string) map[string]string {
				return map[string]string{"sparkoperator.k8s.io/app-name": "etl", "spark-role": role}
			}
			c.NewLabelledPod("etl-driver", as("driver"), sim.Runs("main"))
			c.NewLabelledPod("etl-exec-1", as("executor"), c.Exits("main", 137))
			c.NewLabelledPod("etl-exec-2", as("executor"), sim.Waits("ImagePullBackOff"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo", "spark")
			arrange(c)
			c.Pass(time.Second)
			c.Checked = len(c.Notices)
			c.Pass(time.Hour)
			c.Want("")
			c.WantOpen()
		})
	}
}

func TestAPodWithAKindsLabelAndNoRunIsForgotten(t *testing.T) {
	c := watching(t, "ray")
	c.NewLabelledPod("serve-head", map[string]string{"ray.io/cluster": "serve"}, sim.Runs("main"))
	c.NewLabelledPod("train-head", map[string]string{"ray.io/cluster": "train"}, sim.Waits("ImagePullBackOff"))
	c.Pass(time.Second)
	c.Create("RayJob", "train", "spec: {entrypoint: train}", "status: {jobDeploymentStatus: Initializing, rayClusterName: train, startTime: $NOW}")
	c.Pass(time.Hour)
	c.Want("started stuck:ImagePull")
	if kept := c.Snapshot().Pods; len(kept) != 1 {
		t.Errorf("the Pods of %d runs are kept, and there is one", len(kept))
	}
}

func TestPodsFromWhileAKindWasRefusedCountOnceItIsWatched(t *testing.T) {
	c := watching(t, "argo")
	c.SetFeed(c.WatchOn("Workflow"), rules.JobFeed, rules.Refused, c.Now)
	c.Unseen(func() {
		c.newStep(c.Create("Workflow", "waits", argoRunning), "load-1", sim.Waits("ImagePullBackOff"))
		failed, gone := c.Create("Workflow", "failed", argoRunning), c.Create("Workflow", "gone", argoRunning)
		c.newStep(failed, "load-1", c.Exits("main", 3))
		c.Patch(failed, argoFailed)
		c.SendPod(watch.Deleted, c.newStep(gone, "load-1", c.Exits("main", 3)))
		c.Delete(gone)
	})
	c.Pass(time.Hour)
	if kept := c.Snapshot().Pods; len(kept) != 2 {
		t.Errorf("the Pods of %d runs are kept, and two have any", len(kept))
	}
	c.Relist("Workflow")
	c.FailOver()
	c.Want("started failed:3 started stuck:ImagePull")
}
