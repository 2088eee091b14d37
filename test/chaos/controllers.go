package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/watcher/event"
)

const kindJob, kindWorkflow = "Job", "Workflow"

// controller writes one run as the controller of its kind would.
type controller interface {
	create(context.Context, plannedRun) (uid string, err error)
	start(context.Context) error
	// end returns the time that the status has.
	end(context.Context, plannedRun) (time.Time, error)
	delete(context.Context) error
}

func controllerOf(c *cluster.Cluster, kind string) controller {
	if kind == kindWorkflow {
		return &workflowController{cluster: c}
	}
	return &jobController{cluster: c}
}

// jobController leaves a TTL to the real TTL controller.
type jobController struct {
	cluster *cluster.Cluster
	job     *batchv1.Job
}

func (c *jobController) create(ctx context.Context, planned plannedRun) (_ string, err error) {
	job := jobs.Foreign(namespace, planned.name, jobs.Labelled(pagedLabel, strconv.FormatBool(planned.isPaged)))
	job.Annotations = planned.annotations()
	if planned.ttlZero {
		jobs.TTLZero(job)
	}
	c.job, err = c.cluster.BatchV1().Jobs(namespace).Create(ctx, job, metav1.CreateOptions{})
	return string(c.job.UID), err
}

func (c *jobController) setStatus(ctx context.Context, change jobs.Option) (err error) {
	change(c.job)
	c.job, err = c.cluster.BatchV1().Jobs(namespace).UpdateStatus(ctx, c.job, metav1.UpdateOptions{})
	return err
}

func (c *jobController) start(ctx context.Context) error { return c.setStatus(ctx, jobs.StartedNow()) }

func (c *jobController) end(ctx context.Context, planned plannedRun) (time.Time, error) {
	at := time.Now().Truncate(time.Second)
	if planned.verdict == event.JobSucceeded {
		return at, c.setStatus(ctx, jobs.Succeeded(at))
	}
	return at, c.setStatus(ctx, jobs.Failed(at, "as planned"))
}

func (c *jobController) delete(ctx context.Context) error {
	return c.cluster.BatchV1().Jobs(namespace).Delete(ctx, c.job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// workflowController is Argo's, which also carries out a TTL.
type workflowController struct {
	cluster  *cluster.Cluster
	workflow *workloads.Object
}

func (c *workflowController) create(ctx context.Context, planned plannedRun) (_ string, err error) {
	annotations, _ := json.Marshal(planned.annotations()) // strings always encode
	manifest := workloads.Workflow(planned.name, fmt.Sprintf(`labels: {%s: "%t"}, annotations: %s`, pagedLabel, planned.isPaged, annotations))
	c.workflow, err = workloads.Create(ctx, c.cluster, namespace, manifest)
	if err != nil {
		return "", err
	}
	return string(c.workflow.GetUID()), nil
}

func (c *workflowController) start(ctx context.Context) error {
	return c.workflow.SetStatus(ctx, workloads.ArgoRunning)
}

func (c *workflowController) end(ctx context.Context, planned plannedRun) (time.Time, error) {
	status, exitCode := workloads.ArgoSucceeded, "0"
	if planned.verdict == event.JobFailed {
		status, exitCode = workloads.ArgoFailed, "1"
	}
	err := errors.Join(
		c.workflow.RunPod(ctx, c.cluster, planned.name+"-load", workloads.ArgoLabels(c.workflow), exitCode), c.workflow.SetStatus(ctx, status))
	if err == nil && planned.ttlZero {
		err = c.delete(ctx)
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, c.workflow.Text("status", "finishedAt"))
}

func (c *workflowController) delete(ctx context.Context) error { return c.workflow.Delete(ctx) }
