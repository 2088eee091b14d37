package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
)

// fault answers a feed's requests in place of the model's cluster. A nil function leaves those requests alone.
type fault struct {
	list  func(context.Context) error
	watch func(context.Context) (k8swatch.Interface, error)
}

func failWith(err error) fault {
	return fault{func(context.Context) error { return err }, func(context.Context) (k8swatch.Interface, error) { return nil, err }}
}

func watchThatSends(changes ...k8swatch.Event) func(context.Context) (k8swatch.Interface, error) {
	return func(context.Context) (k8swatch.Interface, error) {
		out := make(chan k8swatch.Event, len(changes))
		for _, change := range changes {
			out <- change
		}
		return k8swatch.NewProxyWatcher(out), nil
	}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

var (
	errInternal  = apierrors.NewInternalError(errors.New("injected"))
	errExpired   = apierrors.NewResourceExpired("injected")
	errForbidden = apierrors.NewForbidden(corev1.Resource("this"), "", errors.New("injected"))

	faults = map[string]fault{
		"403":                  failWith(errForbidden),
		"403 for each watch":   {watch: failWith(errForbidden).watch},
		"500":                  failWith(errInternal),
		"410 for everything":   failWith(errExpired),
		"410 in each watch":    {watch: watchThatSends(k8swatch.Event{Type: k8swatch.Error, Object: &errExpired.ErrStatus})},
		"500 in each watch":    {watch: watchThatSends(k8swatch.Event{Type: k8swatch.Error, Object: &errInternal.ErrStatus})},
		"no answer":            {hang, func(ctx context.Context) (k8swatch.Interface, error) { return nil, hang(ctx) }},
		"a watch that is mute": {watch: watchThatSends()},
	}
)

func breakSource[O object](of *func(string) feed.Source[O], f fault, isBroken *atomic.Bool) {
	sound := *of
	*of = func(namespace string) feed.Source[O] {
		source := sound(namespace)
		broken := source
		broken.List = func(ctx context.Context, opts metav1.ListOptions) (feed.Page[O], error) {
			if f.list != nil && isBroken.Load() {
				return feed.Page[O]{}, f.list(ctx)
			}
			return source.List(ctx, opts)
		}
		broken.Watch = func(ctx context.Context, opts metav1.ListOptions) (k8swatch.Interface, error) {
			if isBroken.Load() {
				return f.watch(ctx)
			}
			return source.Watch(ctx, opts)
		}
		return broken
	}
}

// breakable has the next leaders meet the fault on those resources while the result is true.
func (m *model) breakable(f fault, resources ...string) *atomic.Bool {
	isBroken := new(atomic.Bool)
	m.adapt = func(c *kube.Cluster) {
		c.Events = func(namespace string) feed.Source[*corev1.Event] {
			return sourceOf(m.changeLog, "events", namespace, &corev1.Event{})
		}
		for _, resource := range resources {
			switch resource {
			case "jobs":
				breakSource(&c.Jobs, f, isBroken)
			case "pods":
				breakSource(&c.Pods, f, isBroken)
			case "cronjobs":
				breakSource(&c.CronJobs, f, isBroken)
			case "events":
				breakSource(&c.Events, f, isBroken)
			}
		}
	}
	return isBroken
}

// wantFailing checks each second for a minute, so that a report that comes and goes fails.
func (m *model) wantFailing(want string) {
	m.Helper()
	for range 60 {
		failing := map[string]bool{}
		for _, problem := range m.replica.problems() {
			failing[problem.Resource] = true
		}
		if got := strings.Join(slices.Sorted(maps.Keys(failing)), " "); got != want {
			m.Fatalf("the failing watches are %q, want %q", got, want)
		}
		time.Sleep(time.Second)
	}
}

func (m *model) startJobWith(annotation, value string) *modelJob {
	job := m.newJob()
	job.Annotations, job.Status.StartTime = map[string]string{annotation: value}, new(metav1.Now())
	m.changeLog.write(k8swatch.Modified, job.Job)
	return job
}

func TestAFeedThatFailsAloneIsReportedAndHoldsNoOtherTimer(t *testing.T) {
	for name, f := range faults {
		for _, resource := range []string{"pods", "cronjobs", "events"} {
			for _, fromTheStart := range []bool{true, false} {
				t.Run(fmt.Sprint(resource, ", ", name, ", from the start: ", fromTheStart), func(t *testing.T) {
					scenario(t, func(m *model) {
						isBroken := m.breakable(f, resource)
						isBroken.Store(fromTheStart)
						m.lead(true)
						time.Sleep(time.Second)
						isBroken.Store(true)
						time.Sleep(90 * time.Second)
						m.startJobWith("jobherald/expected-duration", "10s")
						m.wantFailing(resource)
						m.wantEvents("job.started job.overdue")
						isBroken.Store(false)
						time.Sleep(70 * time.Second)
						m.wantFailing("")
					})
				})
			}
		}
	}
}

func TestAFeedThatStumblesIsNotFailing(t *testing.T) {
	scenario(t, func(m *model) {
		isBroken := m.breakable(faults["500"], "pods", "cronjobs", "events")
		isBroken.Store(true)
		m.lead(true)
		time.AfterFunc(3*time.Second, func() { isBroken.Store(false) })
		m.wantFailing("")
	})
}

// sightOutbox notes what the leader last said that it sees.
type sightOutbox struct {
	Outbox
	seesAll atomic.Bool
}

func (o *sightOutbox) Watching(seesAll bool) { o.seesAll.Store(seesAll) }

func TestTheSinksHearAtOnceThatJobsAreNotSeenButNotThatPodsStumble(t *testing.T) {
	for resource, wantsBlind := range map[string]bool{"jobs": true, "pods": false} {
		scenario(t, func(m *model) {
			isBroken := m.breakable(faults["500"], resource)
			m.replica = m.newReplica()
			outbox := &sightOutbox{Outbox: m.replica.outbox}
			m.replica.outbox = outbox
			m.lead(false)
			time.Sleep(time.Second)
			isBroken.Store(true)
			time.Sleep(feed.WatchTime + time.Second) // the open watch ends
			isBlind := !outbox.seesAll.Load()
			isBroken.Store(false)
			time.Sleep(2 * feed.WatchTime)
			if isBlind != wantsBlind || !outbox.seesAll.Load() {
				t.Errorf("without %s it is blind: %t, and afterwards it sees all: %t", resource, isBlind, outbox.seesAll.Load())
			}
		})
	}
}

func TestAnOutageOfEveryFeedIsReportedOnce(t *testing.T) {
	scenario(t, func(m *model) {
		isBroken := m.breakable(faults["500"], "jobs", "pods", "cronjobs", "events")
		m.lead(true)
		time.Sleep(time.Second)
		isBroken.Store(true)
		time.Sleep(21 * time.Second)
		m.wantFailing("jobs")
	})
}

func TestANamespaceThatForbidsEveryFeedIsReportedOnce(t *testing.T) {
	scenario(t, func(m *model) {
		m.breakable(faults["403"], "jobs", "pods", "cronjobs", "events").Store(true)
		m.lead(true)
		time.Sleep(21 * time.Second)
		m.wantFailing("jobs")
	})
}

func TestWhatAFailingFeedShowedLastRaisesNoAlarm(t *testing.T) {
	for name, f := range faults {
		if f.list == nil && name != "a watch that is mute" {
			continue // its lists would show the truth
		}
		for _, movesOn := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", the Pod moves on: ", movesOn), func(t *testing.T) {
				scenario(t, func(m *model) {
					isBroken := m.breakable(f, "pods")
					m.lead(true)
					time.Sleep(time.Second)
					pod := m.unschedulablePod(m.startJobWith("jobherald/stuck-after", "2m"))
					time.Sleep(time.Second)
					isBroken.Store(true)
					time.Sleep(21 * time.Second) // the open watch ends
					if movesOn {
						pod.Spec.NodeName, pod.Status = "node", corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
							{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
						}}
						m.changeLog.write(k8swatch.Modified, pod)
					}
					time.Sleep(5 * time.Minute)
					m.wantEvents("job.started")
					isBroken.Store(false)
					time.Sleep(time.Minute)
					m.wantEvents(map[bool]string{true: "job.started", false: "job.started job.stuck"}[movesOn])
				})
			})
		}
	}
}

func (m *model) unschedulablePod(job *modelJob) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: "pod", UID: "pod", CreationTimestamp: metav1.Now(), OwnerReferences: controlledBy(job.Job, "Job"),
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now()},
		}},
	}
	m.changeLog.write(k8swatch.Added, pod)
	return pod
}

func TestAFailureThatOnlyEventsTellOfDoesNotWaitForPods(t *testing.T) {
	scenario(t, func(m *model) {
		job := m.newJob()
		m.lead(true)
		m.wantEvents("")
		m.resign(true)
		m.changeLog.records = append(m.changeLog.records, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace}, InvolvedObject: corev1.ObjectReference{UID: job.UID},
			Source: corev1.EventSource{Component: "job-controller"}, Reason: batchv1.JobReasonBackoffLimitExceeded,
		})
		m.deleteJob(job)
		m.changeLog.forgotten = m.changeLog.version()
		m.failLists("pods")
		m.lead(true)
		m.wantEvents("job.failed job.deleted")
	})
}
