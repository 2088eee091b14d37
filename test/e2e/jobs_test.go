package e2e

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func running() jobs.Option   { return jobs.Started(time.Now()) }
func succeeded() jobs.Option { return jobs.Succeeded(time.Now()) }
func failed() jobs.Option    { return jobs.Failed(time.Now(), "it failed") }

// foreign creates a Job that no controller runs, and gives it each status in turn.
func (e *env) foreign(name string, statuses ...jobs.Option) *batchv1.Job {
	e.Helper()
	return e.create(jobs.Foreign(e.namespace, name), statuses...)
}

func (e *env) create(job *batchv1.Job, statuses ...jobs.Option) *batchv1.Job {
	e.Helper()
	job, err := e.tryCreate(job, statuses...)
	e.must(err)
	return job
}

func (e *env) tryCreate(job *batchv1.Job, statuses ...jobs.Option) (*batchv1.Job, error) {
	client := e.cluster.BatchV1().Jobs(job.Namespace)
	job, err := client.Create(e.ctx, job, metav1.CreateOptions{})
	for _, status := range statuses {
		if err == nil {
			status(job)
			job, err = client.UpdateStatus(e.ctx, job, metav1.UpdateOptions{})
		}
	}
	return job, err
}

// many creates count Jobs side by side.
func (e *env) many(prefix string, count int, status jobs.Option) {
	e.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error {
			_, err := e.tryCreate(jobs.Foreign(e.namespace, fmt.Sprintf("%s-%d", prefix, i)), status)
			return err
		})
	}
	e.must(group.Wait())
}

func (e *env) get(job *batchv1.Job) *batchv1.Job {
	e.Helper()
	job, err := e.cluster.BatchV1().Jobs(job.Namespace).Get(e.ctx, job.Name, metav1.GetOptions{})
	e.must(err)
	return job
}

func (e *env) setStatus(job *batchv1.Job, status jobs.Option) {
	e.Helper()
	job = e.get(job)
	status(job)
	_, err := e.cluster.BatchV1().Jobs(job.Namespace).UpdateStatus(e.ctx, job, metav1.UpdateOptions{})
	e.must(err)
}

func (e *env) update(job *batchv1.Job, change jobs.Option) {
	e.Helper()
	e.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := e.get(job)
		change(current)
		_, err := e.cluster.BatchV1().Jobs(job.Namespace).Update(e.ctx, current, metav1.UpdateOptions{})
		return err
	}))
}

func (e *env) delete(job *batchv1.Job) {
	e.Helper()
	e.deleteWith(job, metav1.DeletePropagationBackground)
}

func (e *env) deleteWith(job *batchv1.Job, policy metav1.DeletionPropagation) {
	e.Helper()
	e.must(e.cluster.BatchV1().Jobs(job.Namespace).Delete(e.ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: &policy}))
}

func (e *env) awaitGone(job *batchv1.Job) {
	e.Helper()
	e.until(job.Name+" to go", func() error {
		_, err := e.cluster.BatchV1().Jobs(job.Namespace).Get(e.ctx, job.Name, metav1.GetOptions{})
		return await.That(apierrors.IsNotFound(err), "it is there")
	})
}

func (e *env) awaitJob(job *batchv1.Job, holds func(*batchv1.Job) bool) {
	e.Helper()
	e.until(job.Name, func() error {
		current := e.get(job)
		return await.That(holds(current), "its status is %+v", current.Status)
	})
}

// endPod makes the one Pod of a Job that runs for ever exit.
func (e *env) endPod(job *batchv1.Job, exitCode int32) {
	e.Helper()
	e.must(e.cluster.EndPod(e.ctx, e.awaitPod(job, corev1.PodRunning), exitCode))
}

func (e *env) awaitPod(job *batchv1.Job, phase corev1.PodPhase) (pod *corev1.Pod) {
	e.Helper()
	e.until("a Pod of "+job.Name, func() error {
		pods, err := e.cluster.CoreV1().Pods(job.Namespace).List(e.ctx, metav1.ListOptions{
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
