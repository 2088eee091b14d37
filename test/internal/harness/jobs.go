package harness

import (
	"fmt"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

// CreateForeign creates a Job that no controller runs, and gives it each status in turn.
func (e *Env) CreateForeign(name string, statuses ...jobs.Option) *batchv1.Job {
	e.Helper()
	return e.Create(jobs.Foreign(e.Namespace, name), statuses...)
}

// Create creates the Job, and gives it each status in turn.
func (e *Env) Create(job *batchv1.Job, statuses ...jobs.Option) *batchv1.Job {
	e.Helper()
	job, err := e.tryCreate(job, statuses...)
	e.Must(err)
	return job
}

func (e *Env) tryCreate(job *batchv1.Job, statuses ...jobs.Option) (*batchv1.Job, error) {
	client := e.Cluster.BatchV1().Jobs(job.Namespace)
	job, err := client.Create(e.Context(), job, metav1.CreateOptions{})
	for _, status := range statuses {
		if err == nil {
			status(job)
			job, err = client.UpdateStatus(e.Context(), job, metav1.UpdateOptions{})
		}
	}
	return job, err
}

// CreateMany creates count Jobs side by side.
func (e *Env) CreateMany(prefix string, count int, status jobs.Option) {
	e.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error {
			_, err := e.tryCreate(jobs.Foreign(e.Namespace, fmt.Sprintf("%s-%d", prefix, i)), status)
			return err
		})
	}
	e.Must(group.Wait())
}

// Get returns the Job as it is now.
func (e *Env) Get(job *batchv1.Job) *batchv1.Job {
	e.Helper()
	job, err := e.Cluster.BatchV1().Jobs(job.Namespace).Get(e.Context(), job.Name, metav1.GetOptions{})
	e.Must(err)
	return job
}

// SetStatus changes a foreign Job's status.
func (e *Env) SetStatus(job *batchv1.Job, status jobs.Option) {
	e.Helper()
	job = e.Get(job)
	status(job)
	_, err := e.Cluster.BatchV1().Jobs(job.Namespace).UpdateStatus(e.Context(), job, metav1.UpdateOptions{})
	e.Must(err)
}

// Update changes the Job's metadata or spec.
func (e *Env) Update(job *batchv1.Job, change jobs.Option) {
	e.Helper()
	e.Must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := e.Get(job)
		change(current)
		_, err := e.Cluster.BatchV1().Jobs(job.Namespace).Update(e.Context(), current, metav1.UpdateOptions{})
		return err
	}))
}

// Delete deletes the Job, and its Pods in the background.
func (e *Env) Delete(job *batchv1.Job) {
	e.Helper()
	e.DeleteWith(job, metav1.DeletePropagationBackground)
}

// DeleteWith deletes the Job with that propagation policy.
func (e *Env) DeleteWith(job *batchv1.Job, policy metav1.DeletionPropagation) {
	e.Helper()
	e.Must(e.Cluster.BatchV1().Jobs(job.Namespace).Delete(e.Context(), job.Name, metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// AwaitGone waits until the Job does not exist.
func (e *Env) AwaitGone(job *batchv1.Job) {
	e.Helper()
	e.Until(job.Name+" to go", func() error {
		_, err := e.Cluster.BatchV1().Jobs(job.Namespace).Get(e.Context(), job.Name, metav1.GetOptions{})
		return await.That(apierrors.IsNotFound(err), "it is there")
	})
}

// AwaitJob waits until the Job satisfies holds.
func (e *Env) AwaitJob(job *batchv1.Job, holds func(*batchv1.Job) bool) {
	e.Helper()
	e.Until(job.Name, func() error {
		current := e.Get(job)
		return await.That(holds(current), "its status is %+v", current.Status)
	})
}

// EndPod makes the one Pod of a Job that runs for ever exit.
func (e *Env) EndPod(job *batchv1.Job, exitCode int32) {
	e.Helper()
	e.Must(e.Cluster.EndPod(e.Context(), e.AwaitPod(job, corev1.PodRunning), exitCode))
}

// AwaitPod returns a Pod of the Job, once one is in that phase.
func (e *Env) AwaitPod(job *batchv1.Job, phase corev1.PodPhase) (pod *corev1.Pod) {
	e.Helper()
	e.Until("a Pod of "+job.Name, func() error {
		pods, err := e.Cluster.CoreV1().Pods(job.Namespace).List(e.Context(), metav1.ListOptions{
			LabelSelector: batchv1.ControllerUidLabel + "=" + string(job.UID), FieldSelector: "status.phase=" + string(phase),
		})
		if err != nil || len(pods.Items) == 0 {
			return fmt.Errorf("there is none: %w", err)
		}
		pod = &pods.Items[0]
		return nil
	})
	return pod
}

// NewCronJob creates a CronJob whose Jobs run until the test ends their Pods.
func (e *Env) NewCronJob(namespace, name string, spec batchv1.CronJobSpec) *batchv1.CronJob {
	e.Helper()
	spec.JobTemplate.Spec = jobs.Real("", "", cluster.Runs).Spec
	cronJob, err := e.Cluster.BatchV1().CronJobs(namespace).Create(e.Context(),
		&batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	e.Must(err)
	return cronJob
}
