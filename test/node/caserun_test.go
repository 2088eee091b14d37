//go:build node

package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

// site is a namespace that daemons watch.
type site struct {
	*testing.T
	ctx       context.Context
	namespace string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return siteOf(t)
}

func siteOf(t *testing.T) *site {
	t.Helper()
	s := &site{T: t, ctx: t.Context()}
	var err error
	s.namespace, err = shared.NewNamespace(s.ctx, "cases")
	s.must(err)
	t.Cleanup(func() {
		_ = shared.CoreV1().Namespaces().Delete(context.WithoutCancel(s.ctx), s.namespace, metav1.DeleteOptions{})
	})
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) kubectl(args ...string) {
	s.Helper()
	_, err := shared.Kubectl(s.ctx, "", append([]string{"-n", s.namespace}, args...)...)
	s.must(err)
}

// letEnd makes the file that the Pod's container waits for. The container's end can kill the command
// that made it, so kubectl's result says nothing, and the caller waits for that end.
func (s *site) letEnd(pod, file string) {
	s.Helper()
	if _, err := shared.Kubectl(s.ctx, "", "-n", s.namespace, "exec", pod, "--", "touch", file); err != nil {
		s.Log(err)
	}
}

// runningDaemon is a daemon, and what it has sent.
type runningDaemon struct {
	*receiver.Receiver
	account *cluster.Account
}

// startDaemon grants it the right to read logs in any case, so that only its settings keep it from them.
func (s *site) startDaemon(settings string) runningDaemon {
	s.Helper()
	account, err := shared.NewAccount(s.ctx)
	s.must(err)
	s.must(account.Grant(s.ctx, cluster.StateRole, account.Namespace))
	s.must(account.Grant(s.ctx, cluster.WatchRole, s.namespace))
	s.must(account.Grant(s.ctx, cluster.LogsRole, s.namespace))
	hook, config := receiver.Start(), filepath.Join(s.TempDir(), "config.yaml")
	s.must(os.WriteFile(config, fmt.Appendf(nil, "listen: 127.0.0.1:0\nleaderElection: {leaseDuration: 90s, renewDeadline: 80s}\n"+
		"watch: {namespaces: [%s], %s}\nsinks: [%s]", s.namespace, settings, hook.Sink("hook")), 0o600))
	d, err := daemon.Start(binary, account.Kubeconfig, config)
	s.must(err)
	s.Cleanup(func() {
		d.Kill()
		hook.Close()
		if err := hook.Faults(); err != nil || s.Failed() {
			s.Errorf("%v\n%s", err, d.Stderr.Tail())
		}
	})
	s.must(d.AwaitReady(s.ctx))
	return runningDaemon{hook, account}
}

func (w runningDaemon) about(name string) []event.Event {
	return slices.DeleteFunc(w.Events(), func(e event.Event) bool { return e.Data.Job == nil || e.Data.Job.Name != name })
}

func (w runningDaemon) eventTypes(name string) string {
	var words []string
	for _, e := range w.about(name) {
		words = append(words, strings.TrimPrefix(e.Type.Short(), "job."))
	}
	return strings.Join(words, " ")
}

func (s *site) job(name, script string, options ...jobs.Option) *batchv1.Job {
	job := jobs.Real(s.namespace, name, "", func(job *batchv1.Job) {
		job.Spec.Template.Annotations = nil
		pod := &job.Spec.Template.Spec
		// A token's mount can time out on a busy machine, which would be a true but unplanned reason to be stuck.
		pod.Containers[0], pod.TerminationGracePeriodSeconds, pod.AutomountServiceAccountToken = shell("main", script), new(int64(2)), new(false)
	})
	for _, option := range options {
		option(job)
	}
	return job
}

func (s *site) create(name, script string, options ...jobs.Option) *batchv1.Job {
	s.Helper()
	job, err := shared.BatchV1().Jobs(s.namespace).Create(s.ctx, s.job(name, script, options...), metav1.CreateOptions{})
	s.must(err)
	return job
}

// caseRun is what a case's act works with.
type caseRun struct {
	*site
	job     *batchv1.Job
	daemons []runningDaemon
}

func (r *caseRun) awaitPod(holds func(*corev1.Pod) bool) (name string) {
	r.Helper()
	r.must(await.Until(r.ctx, "a Pod of "+r.job.Name, func() error {
		pods, err := shared.CoreV1().Pods(r.namespace).List(r.ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(r.job.Spec.Selector)})
		for i := range pods.Items {
			if pod := &pods.Items[i]; pod.DeletionTimestamp == nil && holds(pod) {
				name = pod.Name
				return nil
			}
		}
		return fmt.Errorf("there is none yet (%w)", err)
	}))
	return name
}

func isRunning(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func waitsFor(reasons ...string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && slices.Contains(reasons, c.State.Waiting.Reason)
		})
	}
}

func (r *caseRun) awaitEvent(eventType event.Type) {
	r.Helper()
	for _, d := range r.daemons {
		r.must(await.Until(r.ctx, eventType.Short(), func() error {
			return await.That(slices.ContainsFunc(d.about(r.job.Name), func(e event.Event) bool { return e.Type == eventType }), "%s", d.eventTypes(r.job.Name))
		}))
	}
}

func (r *caseRun) patch(patch string) { r.kubectl("patch", "job", r.job.Name, "-p", patch) }

func (r *caseRun) clearStartTime() {
	r.kubectl("patch", "job", r.job.Name, "--subresource", "status", "-p", `{"status": {"startTime": null}}`)
}

// expire gives the Job a deadline that has passed. One set from the start would race with a busy node.
func (r *caseRun) expire() { r.patch(`{"spec": {"activeDeadlineSeconds": 1}}`) }

// requeueUntilStuck plays a queue that evicts the Job, as Kueue does, each time that it has waited for a quarter of its grace period.
func (r *caseRun) requeueUntilStuck() {
	isStuck := func() bool { return strings.HasSuffix(r.daemons[0].eventTypes(r.job.Name), "stuck") }
	for range 6 {
		waiting := r.awaitPod(waitsFor("ErrImagePull", "ImagePullBackOff"))
		round, cancel := context.WithTimeout(r.ctx, 10*time.Second)
		_ = await.Until(round, "job.stuck", func() error { return await.That(isStuck(), "it is not") })
		cancel()
		if isStuck() {
			return
		}
		r.patch(`{"spec": {"suspend": true}}`)
		r.clearStartTime()
		r.kubectl("wait", "job", r.job.Name, "--for", "condition=Suspended", "--timeout", "3m")
		r.kubectl("wait", "--for", "delete", "pod", waiting, "--timeout", "3m")
		r.patch(`{"spec": {"suspend": false}}`)
	}
	r.Fatal("the Job was never stuck")
}

func (r *caseRun) evict() {
	r.must(shared.CoreV1().Pods(r.namespace).EvictV1(r.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: r.awaitPod(isRunning)}}))
}

func (r *caseRun) preempt() {
	r.awaitPod(isRunning)
	r.kubectl("create", "priorityclass", r.namespace, "--value", "1000")
	urgent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Spec: r.job.Spec.Template.Spec}
	urgent.Spec.PriorityClassName = r.namespace
	r.must(await.Until(r.ctx, "the priority class", func() error {
		_, err := shared.CoreV1().Pods(r.namespace).Create(r.ctx, urgent, metav1.CreateOptions{})
		return err
	}))
}
