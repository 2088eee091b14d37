package workloads

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

// The statuses that Argo's controller writes. `argo retry` writes Running again.
const (
	ArgoRunning   = `{phase: Running, startedAt: $NOW, finishedAt: null, message: null}`
	ArgoSucceeded = `{phase: Succeeded, finishedAt: $NOW}`
	ArgoFailed    = `{phase: Failed, finishedAt: $NOW, message: "child 'load' failed"}`
)

// Workflow is the manifest of one, with more lines for its metadata.
func Workflow(name, metadata string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: Workflow, metadata: {name: %s, %s}, spec: {entrypoint: main}}", ArgoVersion, name, metadata)
}

// ArgoLabels are those of a Workflow's Pods.
func ArgoLabels(workflow *Object) map[string]string {
	return map[string]string{"workflows.argoproj.io/workflow": workflow.GetName()}
}

// RunPod creates a Pod of the object, and returns when the stand-in for the kubelet has given it the status that word stands for.
func (o *Object) RunPod(ctx context.Context, c *cluster.Cluster, name string, labels map[string]string, word string) error {
	pods := c.CoreV1().Pods(o.GetNamespace())
	if _, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels, Annotations: map[string]string{cluster.ExitCodes: word}, OwnerReferences: []metav1.OwnerReference{o.AsController()},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "example.com/work:1"}}},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return await.Until(ctx, "Pod "+name, func() error {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		isOnItsWay := len(pod.Status.ContainerStatuses) == 0 || pod.Status.Phase == corev1.PodRunning && word != cluster.Runs
		return await.That(!isOnItsWay, "it is %s", pod.Status.Phase)
	})
}
