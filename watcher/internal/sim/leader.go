package evaluator_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// live is a leader whose feeds have caught up, with a clock that the test moves.
type live struct {
	*testing.T
	*evaluator.Evaluator
	settings   config.Watch
	reportsAll bool
	now        time.Time
	version    int
	notices    []event.Notice
	// checked is how many of the notices want has seen.
	checked int
	// relisted is what a new leader finds in its lists.
	warnings []diagnose.Warning
	cronJobs []*batchv1.CronJob
	// namespace and events answer the lookups, at once unless isSlow.
	namespace rules.Namespace
	events    []*corev1.Event
	isSlow    bool
	lookups   int
	// asked holds the reads that have not been answered.
	asked evaluator.Output
}

func newLive(t *testing.T, settings config.Watch, start time.Time) *live {
	t.Helper()
	l := &live{T: t, settings: settings, now: start}
	l.begin(state.State{})
	l.ListJobs("").Finish(l.next(), nil, l.now)
	l.ListPods("").Finish(l.next(), l.now)
	l.catchUp()
	return l
}

func (l *live) next() string {
	l.version++
	return fmt.Sprint(l.version)
}

func (l *live) begin(saved state.State) {
	scope, _ := state.NewScope(nil, nil, l.settings.Selector)
	l.Evaluator = evaluator.New(saved, evaluator.Options{Cluster: "test", Settings: withDefaults(l.settings), Scope: scope, ReportsAll: l.reportsAll}, l.now)
	l.asked = evaluator.Output{Follow: map[string]pods.Log{}}
}

// withDefaults fills in what a config file leaves out.
func withDefaults(own config.Watch) config.Watch {
	usual := config.Defaults().Watch
	own.StuckAfter, own.MissedAfter, own.TimeZone = cmp.Or(own.StuckAfter, usual.StuckAfter), cmp.Or(own.MissedAfter, usual.MissedAfter), cmp.Or(own.TimeZone, usual.TimeZone)
	if len(own.Sidecars) == 0 {
		own.Sidecars = usual.Sidecars
	}
	return own
}

func (l *live) catchUp() {
	var listed []workload.CronJob
	for _, cronJob := range l.cronJobs {
		listed = append(listed, workload.FromCronJob(cronJob))
	}
	l.collect(l.ObserveCronJobList("", listed, l.now))
	l.collect(l.ObserveWarningList("", l.warnings, l.now))
	for _, feed := range []rules.Feed{rules.JobFeed, rules.PodFeed, rules.CronJobFeed, rules.WarningFeed} {
		l.SetFeed("", feed, rules.Current, l.now)
	}
}

// restart hands over through the saved form, to a leader that has not caught up yet.
func (l *live) restart(downtime time.Duration) {
	l.Helper()
	saved, err := json.Marshal(l.Snapshot())
	l.now = l.now.Add(downtime)
	var loaded state.State
	if err != nil || json.Unmarshal(saved, &loaded) != nil {
		l.Fatalf("the state does not survive: %v", err)
	}
	l.begin(loaded)
}

// collect takes what follows from a change, and answers its lookups.
func (l *live) collect(out evaluator.Output) {
	l.notices = append(l.notices, out.Events...)
	l.asked.Tails, l.asked.LastPrinted = append(l.asked.Tails, out.Tails...), append(l.asked.LastPrinted, out.LastPrinted...)
	l.asked.Probes, l.asked.Namespaces = append(l.asked.Probes, out.Probes...), append(l.asked.Namespaces, out.Namespaces...)
	maps.Copy(l.asked.Follow, out.Follow)
	if l.isSlow {
		return
	}
	probes, namespaces := l.asked.Probes, l.asked.Namespaces
	l.asked.Probes, l.asked.Namespaces, l.lookups = nil, nil, l.lookups+len(probes)+len(namespaces)
	for _, probe := range probes {
		ofPod := slices.DeleteFunc(slices.Clone(l.events), func(e *corev1.Event) bool { return string(e.InvolvedObject.UID) != probe.Failure.PodUID })
		l.collect(l.ObserveProbe(probe, diagnose.ProbeThatKilled(probe.Failure, ofPod), l.now))
	}
	for _, name := range namespaces {
		l.collect(l.ObserveNamespace(name, l.namespace, l.now))
	}
}

// takeLogs returns the reads of logs that have been asked for since the last call.
func (l *live) takeLogs() evaluator.Output {
	taken := evaluator.Output{Tails: l.asked.Tails, LastPrinted: l.asked.LastPrinted, Follow: l.asked.Follow}
	l.asked.Tails, l.asked.LastPrinted, l.asked.Follow = nil, nil, map[string]pods.Log{}
	return taken
}

// pass fires only the timers that the rules have asked for.
func (l *live) pass(d time.Duration) {
	end := l.now.Add(d)
	for next := l.NextTick(); !next.IsZero() && !next.After(end); next = l.NextTick() {
		if next.After(l.now) {
			l.now = next
		}
		l.collect(l.Tick(l.now))
	}
	l.now = end
}

func (l *live) stamp() metav1.Time { return metav1.Time{Time: l.now.Truncate(time.Second)} }

func (l *live) sendJob(kind watch.EventType, job *batchv1.Job, changes ...change) {
	all(changes...)(job)
	job.ResourceVersion = l.next()
	l.collect(l.ObserveJob("", kind, workload.FromJob(job, nil), l.now))
}

func (l *live) sendPod(kind watch.EventType, pod *corev1.Pod, changes ...podChange) {
	for _, apply := range changes {
		apply(pod)
	}
	pod.ResourceVersion = l.next()
	l.collect(l.ObservePod("", kind, diagnose.Read(pod, l.settings.LogLines > 0), l.now))
}

func (l *live) warn(kind string, about types.UID, reason, message string) {
	warning, _ := diagnose.ReadWarning(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ns", UID: types.UID(l.next())},
		InvolvedObject: corev1.ObjectReference{Kind: kind, UID: about}, Reason: reason, Message: message, FirstTimestamp: l.stamp(), LastTimestamp: l.stamp(),
	})
	l.warnings = append(l.warnings, warning)
	l.collect(l.ObserveWarning(warning, false, l.now))
}

// start creates a Job, and passes over its job.started.
func (l *live) start(name string, changes ...change) *batchv1.Job {
	job := newJob(name, func(job *batchv1.Job) {
		job.CreationTimestamp, job.Status.StartTime = l.stamp(), new(l.stamp())
		job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}}
	})
	l.sendJob(watch.Added, job, changes...)
	l.notices = slices.DeleteFunc(l.notices, func(n event.Notice) bool { return n.ID == name+"_started" })
	return job
}

func (l *live) setCondition(kind batchv1.JobConditionType) change {
	return condition(kind, corev1.ConditionTrue, int(l.now.Sub(epoch)/time.Second))
}

func (l *live) fail(job *batchv1.Job, reason string) {
	l.sendJob(watch.Modified, job, l.setCondition(batchv1.JobFailed), func(job *batchv1.Job) {
		job.Status.Conditions[len(job.Status.Conditions)-1].Reason = reason
		job.Status.Failed++
	})
}

func (l *live) suspend(job *batchv1.Job, status corev1.ConditionStatus) {
	l.sendJob(watch.Modified, job, suspendedAt(int(l.now.Sub(epoch)/time.Second), status), func(job *batchv1.Job) {
		job.Status.StartTime = nil
		if status == corev1.ConditionFalse {
			job.Status.StartTime = new(l.stamp())
		}
	})
}

func annotated(key, value string) change {
	return func(job *batchv1.Job) { metav1.SetMetaDataAnnotation(&job.ObjectMeta, "jobherald/"+key, value) }
}

type podChange func(*corev1.Pod)

func (l *live) newPod(job *batchv1.Job, changes ...podChange) *corev1.Pod {
	name := job.Name + "-" + l.next()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: l.stamp(),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
		},
		Spec: *job.Spec.Template.Spec.DeepCopy(), Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	l.sendPod(watch.Added, pod, changes...)
	return pod
}

// in gives a container a state, and the Pod the phase that follows.
func in(container string, state corev1.ContainerState) podChange {
	return func(pod *corev1.Pod) {
		if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container }) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
		}
		statuses := slices.DeleteFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container })
		statuses = append(statuses, corev1.ContainerStatus{Name: container, State: state})
		pod.Spec.NodeName, pod.Status.ContainerStatuses = "node", statuses
		pod.Status.Phase = corev1.PodSucceeded
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Terminated == nil {
				pod.Status.Phase = corev1.PodRunning
				return
			} else if c.State.Terminated.ExitCode != 0 {
				pod.Status.Phase = corev1.PodFailed
			}
		}
	}
}

func runs(container string) podChange {
	return in(container, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

func waits(reason string) podChange {
	return in("main", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}})
}

func (l *live) exits(container string, code int32) podChange {
	return l.exitsWith(container, code, "")
}

func (l *live) exitsWith(container string, code int32, message string) podChange {
	return in(container, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message, FinishedAt: l.stamp()}})
}

func unschedulable(reason string) podChange {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: pod.CreationTimestamp},
		}
	}
}

// want checks the events since the last call, each as its type and its reason or exit code, and returns the last.
func (l *live) want(want string) event.Event {
	l.Helper()
	var words []string
	var last event.Event
	for _, n := range l.notices[l.checked:] {
		word := n.Type.Short()[strings.Index(n.Type.Short(), ".")+1:]
		switch cause := n.Data.Cause; {
		case n.Type == event.JobStuck, n.Type == event.CronJobMissed, n.Type == event.CronJobStale, n.Type == event.JobAborted && n.Data.Reason != "":
			word += ":" + n.Data.Reason
		case cause != nil && cause.ExitCode != nil:
			word += fmt.Sprint(":", *cause.ExitCode)
		case cause != nil:
			word += ":" + cause.Reason
		case n.Data.Progress != nil:
			word += fmt.Sprint(":", n.Data.Progress.Done)
		}
		words, last = append(words, word), n.Event
	}
	l.checked = len(l.notices)
	if strings.Join(words, " ") != want {
		l.Fatalf("at %s: got %q, want %q", l.now.Format(time.DateTime), words, want)
	}
	return last
}

// wantAfter checks that nothing is said until just before d has passed, and then want.
func (l *live) wantAfter(d time.Duration, want string) event.Event {
	l.Helper()
	l.pass(d - time.Millisecond)
	l.want("")
	l.pass(time.Millisecond)
	return l.want(want)
}
