package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/jobs"
)

const (
	namespace = "bench"
	image     = "registry.example.com/billing/invoice-export:2.14.3"
)

// phase is how far a Job and its Pod have come.
type phase int

const (
	running phase = iota
	succeeded
	failed
	phases
)

// makeTemplates takes a Job and its Pod through the API server, which adds the defaults and the managed fields.
func (s *store) makeTemplates(ctx context.Context, p phase) error {
	jobClient, podClient := s.BatchV1().Jobs(namespace), s.CoreV1().Pods(namespace)
	job, err := jobClient.Create(ctx, jobs.Foreign(namespace, fmt.Sprint("template-", p), realistic), metav1.CreateOptions{FieldManager: "helm"})
	if err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: *job.Spec.Template.Spec.DeepCopy()}
	pod.GenerateName, pod.Spec.NodeName = job.Name+"-", "node-1"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod, err = podClient.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
	if err != nil {
		return err
	}
	now := time.Now()
	setJobStatus(job, p, now, now)
	s.jobs[p], err = jobClient.UpdateStatus(ctx, job, asController)
	if err != nil {
		return err
	}
	setPodStatus(pod, p, now, now)
	s.pods[p], err = podClient.UpdateStatus(ctx, pod, asKubelet)
	return err
}

var (
	asController = metav1.UpdateOptions{FieldManager: "kube-controller-manager"}
	asKubelet    = metav1.UpdateOptions{FieldManager: "kubelet"}
)

func realistic(job *batchv1.Job) {
	job.Labels = map[string]string{
		"app.kubernetes.io/name": "invoice-export", "app.kubernetes.io/instance": "billing-prod", "app.kubernetes.io/version": "2.14.3",
		"app.kubernetes.io/component": "batch", "app.kubernetes.io/managed-by": "Helm", "team": "billing",
	}
	job.Spec.Template.ObjectMeta = metav1.ObjectMeta{Labels: maps.Clone(job.Labels)}
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("512Mi")}
	container := &job.Spec.Template.Spec.Containers[0]
	container.Image, container.Command = image, []string{"/usr/local/bin/export", "--format=parquet", "--since=24h"}
	container.Resources = corev1.ResourceRequirements{Requests: size, Limits: size}
	for i := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{
			Name: fmt.Sprintf("EXPORT_SETTING_%02d", i), Value: fmt.Sprintf("https://service-%02d.billing.example.com/v1", i),
		})
	}
}

func setJobStatus(job *batchv1.Job, p phase, started, ended time.Time) {
	job.Status = batchv1.JobStatus{StartTime: &metav1.Time{Time: started}, Ready: new(int32(0)), Terminating: new(int32(0))}
	switch p {
	case succeeded:
		jobs.Succeeded(ended)(job)
	case failed:
		jobs.Failed(ended, "Job has reached the specified backoff limit")(job)
	default:
		job.Status.Active, job.Status.Ready = 1, new(int32(1))
	}
}

func setPodStatus(pod *corev1.Pod, p phase, started, ended time.Time) {
	const digest = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	start, end := metav1.NewTime(started), metav1.NewTime(ended)
	container := corev1.ContainerStatus{
		Name: pod.Spec.Containers[0].Name, Image: image, ImageID: image + "@sha256:" + digest, ContainerID: "containerd://" + digest,
		Ready: p == running, Started: new(p == running),
	}
	status := corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed, HostIP: "192.0.2.10", PodIP: "198.51.100.7", StartTime: &start}
	ready := corev1.ConditionFalse
	switch p {
	case succeeded:
		status.Phase = corev1.PodSucceeded
		container.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: end}
	case failed:
		status.Phase = corev1.PodFailed
		container.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: start, FinishedAt: end}
	default:
		status.Phase, ready = corev1.PodRunning, corev1.ConditionTrue
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: start}
	}
	status.ContainerStatuses = []corev1.ContainerStatus{container}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReadyToStartContainers, Status: ready, LastTransitionTime: end},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: start},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: end},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: end},
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: start},
	}
	pod.Status = status
}
