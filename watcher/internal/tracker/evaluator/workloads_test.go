package evaluator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// What Argo's controller writes. `argo retry` writes the first again.
const (
	argoRunning   = `status: {phase: Running, startedAt: $NOW, finishedAt: null, message: null}`
	argoSucceeded = `status: {phase: Succeeded, finishedAt: $NOW}`
	argoFailed    = `status: {phase: Failed, finishedAt: $NOW, message: "child 'load' failed"}`
)

// cluster has objects of described kinds.
type cluster struct{ *sim.Leader }

func watching(t *testing.T, presets ...string) cluster {
	c := cluster{sim.NewLeader(t, sim.Watching(presets...), sim.Epoch)}
	c.Pass(time.Second)
	return c
}

// play makes each write a minute after the one before, and lets a verdict's wait for its cause pass.
func (c cluster) play(o sim.Object, patches ...string) {
	c.Helper()
	for _, patch := range patches {
		c.Pass(time.Minute)
		c.Patch(o, patch)
	}
	c.Pass(rules.CauseWait)
}

func (c cluster) startWorkflow(name string) sim.Object {
	c.Helper()
	o := c.Create("Workflow", name, "{}", argoRunning)
	c.Want("started")
	return o
}

func (c cluster) newStep(workflow sim.Object, name string, changes ...sim.PodChange) *corev1.Pod {
	return c.NewLabelledPod(workflow.GetName()+"-"+name, map[string]string{"workflows.argoproj.io/workflow": workflow.GetName()}, changes...)
}

// wantOpen takes words such as "Workflow/etl:failing", and checks that a new leader has the same.
func (c cluster) wantOpen(want ...string) {
	c.Helper()
	for _, leader := range []string{"this leader", "the next leader"} {
		var open []string
		for _, alert := range c.Alerts() {
			open = append(open, fmt.Sprintf("%s/%s:%s", alert.Series.Kind, alert.Series.Name, alert.State))
		}
		if slices.Sort(open); !slices.Equal(open, want) {
			c.Fatalf("%s has the alerts %q, want %q", leader, open, want)
		}
		c.FailOver()
	}
}

func (c cluster) wantDistinctIDs() {
	c.Helper()
	seen := map[string]bool{}
	for _, n := range c.Notices {
		if seen[n.ID] {
			c.Errorf("two events have the ID %s", n.ID)
		}
		seen[n.ID] = true
	}
}

func (c cluster) wantSummary(events string, parts ...string) {
	c.Helper()
	summary := c.Want(events).Data.Summary
	for _, part := range parts {
		if !strings.Contains(summary, part) {
			c.Errorf("%q lacks %q", summary, part)
		}
	}
}

// describeAnew hands over to a leader whose first kind has another expression.
func (c cluster) describeAnew(set func(*config.Workload) error) {
	c.Helper()
	c.Settings.Workloads = slices.Clone(c.Settings.Workloads)
	if err := set(&c.Settings.Workloads[0]); err != nil {
		c.Fatal(err)
	}
	c.FailOver()
	c.Pass(rules.CauseWait)
}

func failedIs(source string) func(*config.Workload) error {
	return func(w *config.Workload) error { return w.Failed.UnmarshalText([]byte(source)) }
}

func TestEachRetryIsARunWithItsOwnVerdictAndIDs(t *testing.T) {
	for name, between := range map[string]func(cluster){
		"watched":    func(cluster) {},
		"a failover": cluster.FailOver,
		"a relist":   func(c cluster) { c.Relist("Workflow") },
		"a newer one, and a relist": func(c cluster) {
			c.Pass(time.Hour)
			c.Delete(c.startWorkflow("newer-" + c.NextVersion()))
			c.Pass(5 * time.Second)
			c.Want("aborted deleted")
			c.Relist("Workflow")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo")
			workflow := c.startWorkflow("etl")
			for failures := 1; failures <= 2; failures++ {
				c.play(workflow, argoFailed)
				failed := c.WantSeries("failed:Failed", failures, time.Time{})
				between(c)
				c.play(workflow, "metadata: {labels: {workflows.argoproj.io/completed: 'true'}}")
				c.Want("")
				c.play(workflow, argoRunning)
				if started := c.Want("started").Data.Job; started.UID != "etl" || started.Run == failed.Data.Job.Run {
					t.Errorf("the run after %q is %+v", failed.Data.Job.Run, started)
				}
				between(c)
			}
			c.wantOpen("Workflow/etl:failing")
			c.play(workflow, argoSucceeded)
			run := c.Want("succeeded").Data.Job.Run
			c.wantOpen()
			between(c)
			c.Delete(workflow)
			if deleted := c.Want("deleted").Data.Job; deleted.Run != run || deleted.Outcome != event.OutcomeSucceeded {
				t.Errorf("the deletion of run %q has %+v", run, deleted)
			}
			c.wantDistinctIDs()
		})
	}
}

func TestAListShowsWhatBecameOfAWorkloadInAGap(t *testing.T) {
	for name, test := range map[string]struct {
		before, inGap []string
		want          string
	}{
		"nothing":                     {nil, nil, ""},
		"it failed":                   {nil, []string{argoFailed}, "failed:Failed"},
		"it failed, and runs again":   {nil, []string{argoFailed, argoRunning}, "lost started"},
		"its retry has ended":         {[]string{argoFailed}, []string{argoRunning, argoSucceeded}, "started succeeded"},
		"its retry has failed too":    {[]string{argoFailed}, []string{argoRunning, argoFailed}, "started failed:Failed"},
		"it was labelled once failed": {[]string{argoFailed}, []string{"metadata: {labels: {a: b}}"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo")
			workflow := c.startWorkflow("etl")
			c.play(workflow, test.before...)
			c.Checked = len(c.Notices)
			c.Unseen(func() { c.play(workflow, test.inGap...) })
			for _, want := range []string{test.want, ""} {
				c.FailOver()
				c.Relist("Workflow")
				c.Pass(rules.CauseWait)
				c.Want(want)
			}
			c.wantDistinctIDs()
		})
	}
}

func TestAWorkloadThatVanishesInAGapIsLostOnlyIfUnfinished(t *testing.T) {
	c := watching(t, "argo")
	finished, unfinished := c.startWorkflow("finished"), c.startWorkflow("unfinished")
	c.play(finished, argoSucceeded)
	c.Want("succeeded")
	c.Unseen(func() {
		c.Delete(finished)
		c.Delete(unfinished)
	})
	c.Relist("Workflow")
	c.wantSummary("lost deleted", "unfinished")
	if saved := c.Snapshot(); len(saved.Jobs)+len(saved.Finished) > 0 {
		t.Errorf("the state still has %v and %v", saved.Jobs, saved.Finished)
	}
}

func TestWithoutARunExpressionTheFirstVerdictStands(t *testing.T) {
	c := watching(t, "velero")
	backup := c.Create("Backup", "nightly", "{}", "status: {phase: InProgress, startTimestamp: $NOW}")
	c.play(backup, "status: {phase: Completed, completionTimestamp: $NOW}", "status: {phase: InProgress}", "status: {phase: Failed}")
	c.Relist("Backup")
	c.Want("started succeeded")
}

func TestOldNewsIsNoNews(t *testing.T) {
	const (
		longAgo = `status: {phase: Failed, startTimestamp: "2020-01-01T01:00:00Z", completionTimestamp: "2020-01-01T01:05:00Z"}`
		justNow = `status: {phase: Failed, startTimestamp: $NOW, completionTimestamp: $NOW}`
	)
	for name, test := range map[string]struct {
		writes []string
		want   string
	}{
		"synced from a bucket":                  {[]string{longAgo}, ""},
		"restored, and then given its status":   {[]string{"{}", longAgo}, ""},
		"failed before it was first seen":       {[]string{justNow}, "started failed:Failed"},
		"failed with no time at all":            {[]string{"status: {phase: FailedValidation}"}, "failed:FailedValidation"},
		"seen to start, by a clock that's late": {[]string{"status: {phase: InProgress, startTimestamp: $NOW}", longAgo}, "started failed:Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "velero")
			c.Create("Backup", "b", test.writes[0], test.writes[1:]...)
			c.Pass(rules.CauseWait)
			c.Want(test.want)
			c.Relist("Backup")
			c.Want("")
			if isOpen := len(c.Alerts()) > 0; isOpen != (test.want != "") {
				t.Errorf("the alerts are %+v", c.Alerts())
			}
		})
	}
	t.Run("synced in a gap", func(t *testing.T) {
		c := watching(t, "velero")
		c.Unseen(func() { c.Create("Backup", "b", longAgo) })
		c.Relist("Backup")
		c.Pass(rules.CauseWait)
		c.Want("")
		c.wantOpen()
	})
}

func TestAMendedDescriptionTellsOnlyOfWhatEndedSinceTheKindWasAdded(t *testing.T) {
	c := watching(t, "argo")
	c.Unseen(func() { c.Create("Workflow", "old", argoRunning, argoFailed) })
	c.Pass(time.Hour)
	if err := failedIs(`self.status.phaze == "Failed"`)(&c.Settings.Workloads[0]); err != nil {
		t.Fatal(err)
	}
	c.Begin(state.State{})
	c.CatchUp()
	c.Pass(time.Second)
	c.play(c.startWorkflow("new"), argoFailed)
	c.Want("")

	c.describeAnew(failedIs(`self.status.phase == "Failed"`))
	c.wantSummary("failed:Failed", "ns/new")
}

func TestAnotherRunExpressionIsNoRerun(t *testing.T) {
	c := watching(t, "argo")
	finished, running := c.startWorkflow("finished"), c.startWorkflow("running")
	c.play(finished, argoFailed)
	c.Want("failed:Failed")
	c.describeAnew(func(w *config.Workload) error { return w.Run.UnmarshalText([]byte(`"at " + self.status.startedAt`)) })
	c.play(finished, "metadata: {labels: {a: b}}")
	c.play(running, argoSucceeded)
	c.Want("succeeded")
}

func TestAnExpressionThatFailsGivesNoVerdict(t *testing.T) {
	c := watching(t, "argo")
	c.describeAnew(failedIs(`self.status.errors > 0`))
	mended, deleted := c.startWorkflow("mended"), c.startWorkflow("deleted")
	for _, o := range []sim.Object{mended, deleted} {
		c.play(o, "status: {phase: Succeeded, errors: many}")
	}
	c.FailOver()
	c.Want("")
	if faults := evaluator.FaultsOf(c.Snapshot()); len(faults) != 1 || faults[0].Count != 2 || !strings.HasPrefix(faults[0].Text, "failed: ") {
		t.Errorf("the faults are %+v", faults)
	}

	c.play(mended, "status: {errors: 0}")
	c.Want("succeeded")
	c.Delete(deleted)
	c.Pass(5 * time.Second)
	c.Want("lost deleted")
	if faults := evaluator.FaultsOf(c.Snapshot()); len(faults) > 0 {
		t.Errorf("the faults are still %+v", faults)
	}
}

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
	c.wantOpen("Workflow/etl:stuck")

	c.SendPod(watch.Modified, pod, sim.Runs("main"))
	c.Pass(time.Hour)
	c.Want("unstuck")
	c.wantOpen()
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
			c.wantOpen()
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

func TestKindsHoldUpNoCatchUpWhereJobsMayNotBeRead(t *testing.T) {
	c := watching(t, "argo")
	c.Restart(0)
	c.SetFeed(c.WatchOn("Workflow"), rules.JobFeed, rules.Current, c.Now)
	if c.Pass(time.Minute); c.HasCaughtUp {
		t.Fatal("it has caught up while the watch on Jobs is behind")
	}
	c.SetFeed("", rules.JobFeed, rules.Refused, c.Now)
	if c.Pass(time.Minute); !c.HasCaughtUp {
		t.Error("it waits for Pods that are not watched")
	}
}

func TestAKindThatIsTakenOffTheListIsForgotten(t *testing.T) {
	c := watching(t, "argo")
	c.play(c.startWorkflow("failed"), argoFailed)
	c.Want("failed:Failed")
	c.newStep(c.startWorkflow("running"), "load-1", sim.Runs("main"))
	c.wantOpen("Workflow/failed:failing")

	c.Settings.Workloads = nil
	c.FailOver()
	c.wantOpen()
	if saved := c.Snapshot(); len(saved.Jobs)+len(saved.Finished)+len(saved.Pods) > 0 || len(saved.Cursors) != 1 {
		t.Errorf("the state still has %+v", saved)
	}
}
