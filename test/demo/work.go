package main

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/workloads"
)

func runJobs(ctx context.Context, c *cluster.Cluster) error {
	progress("Running five Jobs: a success, a failure, one that is deleted the moment it fails, one out of memory, and a hung sidecar")
	for _, job := range []*batchv1.Job{
		jobs.Real(namespace, "report", "0"), jobs.Real(namespace, "migrate", "3"), jobs.Real(namespace, "cleanup", "1", jobs.TTLZero),
		jobs.Real(namespace, "export", "out-of-memory", jobs.MemoryLimit("512Mi"), jobs.Annotated("jobherald/series", "export")),
		jobs.Real(namespace, "backup", "hung-sidecar", jobs.Beside("istio-proxy")),
	} {
		if _, err := c.BatchV1().Jobs(namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func runWorkflow(ctx context.Context, c *cluster.Cluster) error {
	progress("Running an Argo Workflow whose step fails. Argo's controller does not run, so the demo writes what it would")
	workflow, err := workloads.Create(ctx, c, namespace, workloads.Workflow("etl", ""))
	if err != nil {
		return err
	}
	return errors.Join(
		workflow.SetStatus(ctx, workloads.ArgoRunning),
		workflow.RunPod(ctx, c, "etl-load-1", workloads.ArgoLabels(workflow), "2"),
		workflow.SetStatus(ctx, workloads.ArgoFailed),
	)
}
