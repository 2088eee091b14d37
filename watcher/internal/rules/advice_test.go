package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestTheLogOfAPodThatIsGoneIsNotOffered(t *testing.T) {
	ttl := func(seconds int32) sim.JobChange {
		return func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = &seconds }
	}
	for name, c := range map[string]struct {
		job    sim.JobChange
		then   func(*sim.Leader, *corev1.Pod)
		isGone bool
	}{
		"it stays":            {sim.All(), nil, false},
		"a long TTL":          {ttl(3600), nil, false},
		"a brief TTL":         {ttl(30), nil, true},
		"someone deletes it":  {sim.All(), func(l *sim.Leader, pod *corev1.Pod) { l.SendPod(watch.Deleted, pod) }, true},
		"a list lacks it":     {sim.All(), func(l *sim.Leader, _ *corev1.Pod) { l.Collect(l.ListPods("").Finish(l.NextVersion(), l.Now)) }, true},
		"a list still has it": {sim.All(), func(l *sim.Leader, pod *corev1.Pod) { listPods(l, pod) }, false},
		"it has not ended":    {onFailure, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", c.job)
			pod := l.NewPod(job, l.Exits("main", 1), func(pod *corev1.Pod) {
				if pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
					pod.Status.Phase = corev1.PodRunning
				}
			})
			if c.then != nil {
				c.then(l, pod)
			}
			l.FailJob(job, sim.OverLimit)
			l.Pass(time.Minute)
			if got := l.Want("failed:1").Data.Cause; got.PodGone != c.isGone || strings.HasPrefix(got.Hint, "Read the log") == c.isGone {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestADeadlineTellsOfAnEarlierExitOnce(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.SendPod(watch.Deleted, l.NewPod(job, sim.Runs("mesh"), l.Exits("main", 3)))
	l.FailJob(job, batchv1.JobReasonDeadlineExceeded)
	if got := l.Want("failed:DeadlineExceeded").Data.Summary; strings.Count(got, "code 3") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestAHookIsBlamedOnlyForTheKillThatFollowsIt(t *testing.T) {
	hooked := func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{}}
	}
	for name, c := range map[string]struct {
		container string
		ranFor    time.Duration
		code      int32
		want      string
	}{
		"killed":                         {"main", time.Second, 137, "failed:PostStartHookError"},
		"no hook has failed":             {"", time.Second, 137, "failed:137"},
		"another container's has":        {"other", time.Second, 137, "failed:137"},
		"the work failed under the hook": {"main", time.Second, 1, "failed:1"},
		"a later run is killed":          {"main", time.Hour, 137, "failed:137"},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", hooked)
			pod, failedAt := l.NewPod(job, sim.Runs("main")), l.Stamp()
			l.Pass(time.Second)
			l.SendPod(watch.Modified, pod, exitsAfter(l, c.ranFor, c.code))
			l.FailJob(job, sim.OverLimit)
			l.Pass(time.Second) // the watch on Events is behind the others
			if c.container != "" {
				warning, _ := diagnose.ReadWarning(&corev1.Event{
					InvolvedObject: corev1.ObjectReference{Kind: "Pod", UID: pod.UID, FieldPath: "spec.containers{" + c.container + "}"},
					Reason:         "FailedPostStartHook", FirstTimestamp: failedAt,
				})
				l.Collect(l.ObserveWarning(warning, false, l.Now))
			}
			l.Pass(time.Second)
			l.Want(c.want)
		})
	}
}

func TestAFatalConditionIsBlamedUnlessItsPodHasAFailureOfItsOwn(t *testing.T) {
	for want, end := range map[string]func(*sim.Leader, *corev1.Pod){
		"failed:PodFailurePolicy": func(l *sim.Leader, pod *corev1.Pod) { l.SendPod(watch.Deleted, pod) },
		"failed:7":                func(l *sim.Leader, pod *corev1.Pod) { l.SendPod(watch.Modified, pod, l.Exits("main", 7)) },
	} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a")
		unrelated, pod := l.NewPod(job), l.NewPod(job)
		end(l, pod)
		l.SendPod(watch.Modified, unrelated, l.Exits("main", 1))
		l.SendJob(watch.Modified, job, sim.FailedAt(1), func(job *batchv1.Job) {
			job.Status.Conditions[0].Message = "Pod ns/" + pod.Name + " has condition example.com/Broken matching FailJob rule at index 0"
		})
		if got := l.Want(want).Data.Cause.Pod; got != pod.Name {
			t.Errorf("%s is blamed", got)
		}
	}
}

// The statuses follow the kubelet's source, since the tests' cluster is older than RestartAllContainers.
func TestARestartOfAllContainersIsOneRetryWithTheExitThatCausedIt(t *testing.T) {
	restartsAll := func(c *corev1.Container) {
		c.RestartPolicy = new(corev1.ContainerRestartPolicyNever)
		c.RestartPolicyRules = []corev1.ContainerRestartRule{{
			Action:    corev1.ContainerRestartRuleActionRestartAllContainers,
			ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpNotIn, Values: []int32{0, 5}},
		}}
	}
	restarting := func(status corev1.ConditionStatus) sim.PodChange {
		return func(pod *corev1.Pod) {
			pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.AllContainersRestarting, Status: status}}
		}
	}
	removed := func(pod *corev1.Pod) {
		for i := range pod.Status.ContainerStatuses {
			status := &pod.Status.ContainerStatuses[i]
			status.RestartCount, status.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{Reason: "RestartingAllContainers", ExitCode: 137}
		}
	}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "RestartingAllContainers"}}
	for want, seesExit := range map[string]bool{"retrying:88": true, "retrying:Restarted": false} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", withContainer(corev1.Container{Name: "peer"}), withContainer(corev1.Container{Name: "bystander"}), func(job *batchv1.Job) {
			restartsAll(&job.Spec.Template.Spec.Containers[0])
			restartsAll(&job.Spec.Template.Spec.Containers[1])
		})
		pod := l.NewPod(job, sim.Runs("main"), sim.Runs("peer"), sim.Runs("bystander"))
		if seesExit {
			l.SendPod(watch.Modified, pod, l.Exits("peer", 88), restarting(corev1.ConditionTrue))
			l.SendPod(watch.Modified, pod, l.Exits("main", 137), l.Exits("bystander", 143), restarting(corev1.ConditionTrue))
		}
		l.SendPod(watch.Modified, pod, sim.In("main", waiting), sim.In("peer", waiting), sim.In("bystander", waiting), removed, restarting(corev1.ConditionTrue))
		l.SendPod(watch.Modified, pod, sim.Runs("main"), sim.Runs("peer"), sim.Runs("bystander"), removed, restarting(corev1.ConditionFalse))
		l.Pass(time.Hour)
		l.Want(want)

		l.SendPod(watch.Modified, pod, l.Exits("main", 5), l.Exits("peer", 0), l.Exits("bystander", 0), removed)
		l.FailJob(job, sim.OverLimit)
		l.Want("failed:5")
	}
}
