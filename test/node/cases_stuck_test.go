//go:build node

package node

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/streams"
	"github.com/jobherald/jobherald/watcher/event"
)

func hungBy(code int32, sidecars ...string) *event.Cause {
	return &event.Cause{Reason: "SidecarRunning", Container: "main", ExitCode: &code, Sidecars: sidecars}
}

// expiredOnADeadNode depends on the Job controller, which waits for deleted Pods to stop only from 1.31.
func expiredOnADeadNode() streams.Want {
	if binaries.KubernetesBefore("1.31") {
		return failed(`it ran out of time: Pod \S+ does not start$`, gone(&event.Cause{Reason: "DeadlineExceeded"}))
	}
	return stuck(`Pod \S+ was deleted, but does not stop$`, &event.Cause{Reason: "Terminating"})
}

var stuckCases = []jobCase{
	{
		name: "hung-sidecar", script: "true", options: with(impatient, beside("istio-proxy", sleeps)),
		want: stuck("container main exited with code 0, but sidecar istio-proxy keeps the Pod alive$", hungBy(0, "istio-proxy")),
	},
	{
		name: "hung-after-failure", script: "echo PRINTED by main; exit 3", logTail: "PRINTED by main",
		options: with(impatient, beside("reporter", sleeps), beside("shipper", sleeps), jobs.Annotated("jobherald/main-container", "main")),
		want:    stuck("container main exited with code 3, but sidecars reporter, shipper keep the Pod alive$", hungBy(3, "reporter", "shipper")),
	},
	{
		name: "hung-by-default-container", script: "true",
		options: with(impatient, beside("helper", sleeps), spec(func(s *batchv1.JobSpec) {
			s.Template.Annotations = map[string]string{"kubectl.kubernetes.io/default-container": "main"}
		})),
		want: stuck("container main exited with code 0, but sidecar helper keeps", hungBy(0, "helper")),
	},
	{
		name: "helper-hides-failure", script: "exit 1", options: with(impatient, beside("browser", sleeps)),
		want: stuck("container main exited with code 1, so the Pod can only fail, but container browser keeps it alive$", hungBy(1, "browser")),
	},
	{
		name: "helper-hides-success", script: "true",
		options: with(impatient, beside("engine", sleeps), pod(func(p *corev1.PodSpec) { p.Containers[1].Ports = []corev1.ContainerPort{{ContainerPort: 2375}} })),
		want:    stuck("container main exited with code 0, but sidecar engine keeps the Pod alive$", hungBy(0, "engine")),
	},
	{
		name: "misspelt-image", options: with(impatient, misspelt),
		want: stuck("container main cannot pull image "+absentImage+": ", &event.Cause{Reason: "ImagePull", Container: "main"}),
	},
	{
		name: "secret-comes-late", script: "true", options: with(impatient, needsSecret("late")),
		act: func(r *caseRun) { r.awaitEvent(event.JobStuck); r.kubectl("create", "secret", "generic", "late") },
		want: withEvents("started stuck unstuck succeeded",
			stuck(`container main cannot be created: secret "late" not found$`, &event.Cause{Reason: "CreateContainerConfigError", Container: "main"})),
	},
	{
		name: "too-big", options: with(impatient, firstContainer(func(c *corev1.Container) {
			c.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("500")}
		})),
		want: stuck(`Pod \S+ cannot be scheduled: .*Insufficient cpu`, &event.Cause{Reason: "Unschedulable"}),
	},
	{
		name: "no-account", options: with(impatient, pod(func(p *corev1.PodSpec) { p.ServiceAccountName = "absent" })),
		want: stuck(`its Pods cannot be created: .*serviceaccount "absent" not found$`, &event.Cause{Reason: "FailedCreate"}),
	},
	{
		name: "over-quota", options: with(impatient, firstContainer(func(c *corev1.Container) { c.Resources.Limits = corev1.ResourceList{slot: resource.MustParse("5")} })),
		want: stuck("its Pods cannot be created: .*exceeded quota: slots", &event.Cause{Reason: "FailedCreate"}),
	},
	{
		name: "no-volume", options: with(impatient, scratch, pod(func(p *corev1.PodSpec) {
			p.Volumes[0].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}
		})),
		want: stuck(`Pod \S+ does not start: MountVolume.SetUp failed .*secret "absent" not found$`, &event.Cause{Reason: "FailedMount", Container: "main"}),
	},
	{
		name: "on-a-dead-node", options: with(impatient, pod(func(p *corev1.PodSpec) { p.NodeName = deadNode })),
		act:  func(r *caseRun) { r.awaitPod(func(*corev1.Pod) bool { return true }); r.expire() },
		want: expiredOnADeadNode(),
	},
	{name: "overdue", script: sleeps, options: with(jobs.Annotated("jobherald/expected-duration", "3s")), want: streams.Want{EventTypes: "started overdue"}},
}

var silentCases = []jobCase{
	{name: "queued", options: with(impatient, spec(func(s *batchv1.JobSpec) { s.Suspend = new(true) })), want: streams.Want{EventTypes: "suspended"}},
	{
		name: "gated", want: streams.Want{EventTypes: "started"},
		options: with(impatient, pod(func(p *corev1.PodSpec) { p.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/turn"}} })),
	},
	{
		name: "two-workers", script: "true", options: with(impatient, beside("second", sleeps)), want: streams.Want{EventTypes: "started"},
		act: func(r *caseRun) {
			r.awaitPod(func(p *corev1.Pod) bool { return isRunning(p) && p.Status.ContainerStatuses[0].State.Terminated != nil })
		},
	},
	{
		name: "secret-comes-in-time", script: "true", options: with(needsSecret("timely")), want: succeeded,
		act: func(r *caseRun) {
			r.awaitPod(waitsFor("CreateContainerConfigError"))
			r.kubectl("create", "secret", "generic", "timely")
		},
	},
}
