package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/jobs"
)

const (
	namespace = "bench"
	nodes     = 300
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
	job := jobs.Foreign(namespace, fmt.Sprint("template-", p))
	typical := oneOff("typical").workload(corev1.Container{})
	job.Labels, job.Spec.Template.Labels = typical.podLabels, typical.podLabels
	typical.applyTo(&job.Spec.Template.Spec)
	job, err := jobClient.Create(ctx, job, metav1.CreateOptions{FieldManager: "helm"})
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

func (s *store) workloadOf(w work) workload {
	return w.workload(s.jobs[running].Spec.Template.Spec.Containers[0])
}

func (s *store) job(w work, p phase) *batchv1.Job {
	job, l := s.jobs[p].DeepCopy(), s.workloadOf(w)
	w.stamp(&job.ObjectMeta, w.name)
	maps.Copy(l.podLabels, w.generatedLabels())
	job.GenerateName, job.Labels, job.Annotations = w.generateName, l.labels, l.annotations
	if len(job.Labels) == 0 { // as the API server does
		job.Labels = maps.Clone(l.podLabels)
	}
	if w.cronJob != "" {
		job.Annotations[batchv1.CronJobScheduledTimestampAnnotation] = w.created.UTC().Format(time.RFC3339)
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob", Name: w.cronJob, UID: uidOf(w.cronJob), Controller: new(true)}}
	}
	job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel] = string(job.UID)
	job.Spec.Template.Labels, job.Spec.Template.Annotations = l.podLabels, l.podAnnotations
	l.applyTo(&job.Spec.Template.Spec)
	setJobStatus(job, p, w.created, w.ended())
	return job
}

func (s *store) pod(w work, p phase) *corev1.Pod {
	pod, l := s.pods[p].DeepCopy(), s.workloadOf(w)
	w.stamp(&pod.ObjectMeta, w.podName())
	maps.Copy(l.podLabels, w.generatedLabels())
	pod.Labels, pod.Annotations = l.podLabels, l.podAnnotations
	pod.GenerateName, pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = w.name+"-", w.name, uidOf(w.name)
	pod.Spec.NodeName = fmt.Sprintf("pool-batch-%03d.eu-west-1.compute.internal", diceFor(pod.Name).IntN(nodes))
	l.applyTo(&pod.Spec)
	setPodStatus(pod, p, w.created, w.ended())
	return pod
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
	start, end := metav1.NewTime(started), metav1.NewTime(ended)
	status := corev1.PodStatus{
		Phase:    [phases]corev1.PodPhase{running: corev1.PodRunning, succeeded: corev1.PodSucceeded, failed: corev1.PodFailed}[p],
		QOSClass: corev1.PodQOSGuaranteed, HostIP: "192.0.2.10", PodIP: "198.51.100.7", StartTime: &start,
	}
	for _, c := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(pod, c, succeeded, start, start))
	}
	for i, c := range pod.Spec.Containers {
		reached := p
		if isSidecar := i > 0; isSidecar && p == failed {
			reached = succeeded
		}
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(pod, c, reached, start, end))
	}
	ready := corev1.ConditionFalse
	if p == running {
		ready = corev1.ConditionTrue
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReadyToStartContainers, Status: ready, LastTransitionTime: end},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: start},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: end},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: end},
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: start},
	}
	pod.Status = status
}

func containerStatus(pod *corev1.Pod, c corev1.Container, p phase, start, end metav1.Time) corev1.ContainerStatus {
	d := diceFor(pod.Name + "/" + c.Name)
	status := corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + diceFor(c.Image).hex(64), ContainerID: "containerd://" + d.hex(64),
		Ready: p == running, Started: new(p == running),
	}
	if p == running {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: start}
		return status
	}
	ended := corev1.ContainerStateTerminated{Reason: "Completed"}
	if p == failed {
		ended = d.failure()
	}
	ended.StartedAt, ended.FinishedAt = start, end
	status.State.Terminated = &ended
	return status
}
