package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

func TestTheLogOfAPodThatIsGoneIsNotOffered(t *testing.T) {
	ttl := func(seconds int32) change {
		return func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = &seconds }
	}
	for name, c := range map[string]struct {
		job    change
		then   func(*live, *corev1.Pod)
		isGone bool
	}{
		"it stays":            {all(), nil, false},
		"a long TTL":          {ttl(3600), nil, false},
		"a brief TTL":         {ttl(30), nil, true},
		"someone deletes it":  {all(), func(l *live, pod *corev1.Pod) { l.sendPod(watch.Deleted, pod) }, true},
		"a list lacks it":     {all(), func(l *live, _ *corev1.Pod) { l.collect(l.ListPods("").Finish(l.next(), l.now)) }, true},
		"a list still has it": {all(), func(l *live, pod *corev1.Pod) { l.listPods(pod) }, false},
		"it has not ended":    {onFailure, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", c.job)
			pod := l.newPod(job, l.exits("main", 1), func(pod *corev1.Pod) {
				if pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
					pod.Status.Phase = corev1.PodRunning
				}
			})
			if c.then != nil {
				c.then(l, pod)
			}
			l.fail(job, overLimit)
			l.pass(time.Minute)
			if got := l.want("failed:1").Data.Cause; got.PodGone != c.isGone || strings.HasPrefix(got.Hint, "Read the log") == c.isGone {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestADeadlineTellsOfAnEarlierExitOnce(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.sendPod(watch.Deleted, l.newPod(job, runs("mesh"), l.exits("main", 3)))
	l.fail(job, batchv1.JobReasonDeadlineExceeded)
	if got := l.want("failed:DeadlineExceeded").Data.Summary; strings.Count(got, "code 3") != 1 {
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
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", hooked)
			pod, failedAt := l.newPod(job, runs("main")), l.stamp()
			l.pass(time.Second)
			l.sendPod(watch.Modified, pod, l.exitsAfter(c.ranFor, c.code))
			l.fail(job, overLimit)
			l.pass(time.Second) // the watch on Events is behind the others
			if c.container != "" {
				warning, _ := diagnose.ReadWarning(&corev1.Event{
					InvolvedObject: corev1.ObjectReference{Kind: "Pod", UID: pod.UID, FieldPath: "spec.containers{" + c.container + "}"},
					Reason:         "FailedPostStartHook", FirstTimestamp: failedAt,
				})
				l.collect(l.ObserveWarning(warning, false, l.now))
			}
			l.pass(time.Second)
			l.want(c.want)
		})
	}
}

func TestAFatalConditionIsBlamedUnlessItsPodHasAFailureOfItsOwn(t *testing.T) {
	for want, end := range map[string]func(*live, *corev1.Pod){
		"failed:PodFailurePolicy": func(l *live, pod *corev1.Pod) { l.sendPod(watch.Deleted, pod) },
		"failed:7":                func(l *live, pod *corev1.Pod) { l.sendPod(watch.Modified, pod, l.exits("main", 7)) },
	} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a")
		unrelated, pod := l.newPod(job), l.newPod(job)
		end(l, pod)
		l.sendPod(watch.Modified, unrelated, l.exits("main", 1))
		l.sendJob(watch.Modified, job, failedAt(1), func(job *batchv1.Job) {
			job.Status.Conditions[0].Message = "Pod ns/" + pod.Name + " has condition example.com/Broken matching FailJob rule at index 0"
		})
		if got := l.want(want).Data.Cause.Pod; got != pod.Name {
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
	restarting := func(status corev1.ConditionStatus) podChange {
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
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", withContainer(corev1.Container{Name: "peer"}), withContainer(corev1.Container{Name: "bystander"}), func(job *batchv1.Job) {
			restartsAll(&job.Spec.Template.Spec.Containers[0])
			restartsAll(&job.Spec.Template.Spec.Containers[1])
		})
		pod := l.newPod(job, runs("main"), runs("peer"), runs("bystander"))
		if seesExit {
			l.sendPod(watch.Modified, pod, l.exits("peer", 88), restarting(corev1.ConditionTrue))
			l.sendPod(watch.Modified, pod, l.exits("main", 137), l.exits("bystander", 143), restarting(corev1.ConditionTrue))
		}
		l.sendPod(watch.Modified, pod, in("main", waiting), in("peer", waiting), in("bystander", waiting), removed, restarting(corev1.ConditionTrue))
		l.sendPod(watch.Modified, pod, runs("main"), runs("peer"), runs("bystander"), removed, restarting(corev1.ConditionFalse))
		l.pass(time.Hour)
		l.want(want)

		l.sendPod(watch.Modified, pod, l.exits("main", 5), l.exits("peer", 0), l.exits("bystander", 0), removed)
		l.fail(job, overLimit)
		l.want("failed:5")
	}
}
