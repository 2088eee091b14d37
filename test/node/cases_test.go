//go:build node

package node

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/streams"
	"github.com/jobherald/jobherald/watcher/event"
)

// jobCase is a Job, what is done to it, and what must be said of it.
type jobCase struct {
	name, script string
	options      []jobs.Option
	want         streams.Want
	// logTail is the cause's, for a daemon that has logs on.
	logTail string
	act     func(*caseRun)
}

const (
	// logMark starts all that the cases print.
	logMark = "PRINTED"
	sleeps  = "exec sleep 3600"
	// slot is an extended resource of which the node has one, so that a preemption disturbs no other test.
	slot        = "example.com/slot"
	deadNode    = "dead-node"
	absentImage = "localhost:1/misspelt:v1"
)

func with(options ...jobs.Option) []jobs.Option { return options }

func spec(change func(*batchv1.JobSpec)) jobs.Option {
	return func(job *batchv1.Job) { change(&job.Spec) }
}

func pod(change func(*corev1.PodSpec)) jobs.Option {
	return func(job *batchv1.Job) { change(&job.Spec.Template.Spec) }
}

func main0(change func(*corev1.Container)) jobs.Option {
	return pod(func(p *corev1.PodSpec) { change(&p.Containers[0]) })
}

func shell(name, script string) corev1.Container {
	return corev1.Container{Name: name, Image: cluster.Busybox, Command: []string{"sh", "-c", script}}
}

func beside(name, script string) jobs.Option {
	return pod(func(p *corev1.PodSpec) { p.Containers = append(p.Containers, shell(name, script)) })
}

func retries(limit int32) jobs.Option {
	return spec(func(s *batchv1.JobSpec) { s.BackoffLimit = &limit })
}

func exit(container string, code int32) *event.Cause {
	return &event.Cause{Reason: "Error", Container: container, ExitCode: &code}
}

func failed(summary string, cause *event.Cause) streams.Want {
	return streams.Want{Story: "started failed", Summary: `failed after \w+: ` + summary, Cause: cause}
}

func stuck(summary string, cause *event.Cause) streams.Want {
	return streams.Want{Story: "started stuck", Summary: "is stuck: " + summary, Cause: cause}
}

func told(story string, want streams.Want) streams.Want {
	want.Story = story
	return want
}

var (
	impatient     = jobs.Annotated("jobherald/stuck-after", "3s")
	inPlace       = pod(func(p *corev1.PodSpec) { p.RestartPolicy = corev1.RestartPolicyOnFailure })
	misspelt      = main0(func(c *corev1.Container) { c.Image = absentImage })
	nativeSidecar = pod(func(p *corev1.PodSpec) {
		p.InitContainers = []corev1.Container{shell("proxy", sleeps)}
		p.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	})
	scratch = pod(func(p *corev1.PodSpec) {
		p.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		p.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	})
	succeeded = streams.Want{Story: "started succeeded"}
)

func needsSecret(name string) jobs.Option {
	return main0(func(c *corev1.Container) {
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	})
}

var verdictCases = []jobCase{
	{name: "succeeds", script: "true", want: succeeded},
	{name: "dotted.v1.0", script: "true", want: succeeded},
	{name: "ttl-zero-succeeds", script: "true", options: with(jobs.TTLZero), want: streams.Want{Story: "started succeeded deleted"}},
	{name: "native-sidecar", script: "true", options: with(nativeSidecar, inPlace), want: succeeded},
	{name: "fails", script: "exit 1", want: failed("container main exited with code 1$", exit("main", 1))},
	{
		name: "leaves-a-message", script: `printf 'PRINTED \033[31mred\033[0m \377 password=hunter2\n'; echo "the ledger is locked" >/dev/termination-log; exit 3`,
		want: failed("container main exited with code 3: the ledger is locked$", exit("main", 3)), logTail: "PRINTED red \ufffd password=[masked]",
	},
	{
		name: "falls-back-to-logs", script: "echo PRINTED as a message; exit 2",
		options: with(main0(func(c *corev1.Container) { c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError })),
		want:    failed("container main exited with code 2$", exit("main", 2)), logTail: "PRINTED as a message",
	},
	{
		// It lingers, because a busy containerd drops what it has not yet copied when the container exits.
		name: "prints-much", script: "for i in $(seq 5000); do echo PRINTED $i; done; sleep 2; exit 1",
		want: failed("container main exited with code 1$", exit("main", 1)), logTail: "PRINTED 4998\nPRINTED 4999\nPRINTED 5000",
	},
	{
		name: "ttl-zero-fails", script: "exit 4", options: with(jobs.TTLZero),
		want: told("started failed deleted", failed("container main exited with code 4$", exit("main", 4))),
	},
	{
		name: "out-of-memory", script: "sleep 1; text=x; while :; do text=$text$text; done",
		options: with(main0(func(c *corev1.Container) {
			c.Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
		})),
		want: failed(`container main ran out of memory \(limit 32Mi\)$`,
			&event.Cause{Reason: "OOMKilled", Container: "main", ExitCode: new(int32(137)), Signal: "SIGKILL", MemoryLimit: "32Mi"}),
	},
	{
		name: "segfaults", script: "sh -c 'kill -SEGV $$$$' 2>/dev/null; exit $?", // Kubernetes halves each $$
		want: failed(`container main exited with code 139 \(SIGSEGV\)$`, &event.Cause{Reason: "Error", Container: "main", ExitCode: new(int32(139)), Signal: "SIGSEGV"}),
	},
	{
		name: "no-such-command", options: with(main0(func(c *corev1.Container) { c.Command = []string{"/absent"} })),
		want: failed("container main could not be started: .*/absent", &event.Cause{Reason: "StartError", Container: "main", ExitCode: new(int32(128))}),
	},
	{
		name: "init-fails", script: "true",
		options: with(pod(func(p *corev1.PodSpec) {
			p.InitContainers = []corev1.Container{shell("fetch", "echo PRINTED by fetch; exit 6")}
		})),
		want:    failed("init container fetch exited with code 6$", &event.Cause{Reason: "Error", Container: "fetch", Init: true, ExitCode: new(int32(6))}),
		logTail: "PRINTED by fetch",
	},
	{name: "fails-beside-native-sidecar", script: "exit 8", options: with(nativeSidecar), want: failed("container main exited with code 8$", exit("main", 8))},
	{name: "second-container-fails", script: "true", options: with(beside("upload", "exit 9")), want: failed("container upload exited with code 9$", exit("upload", 9))},
	{
		name: "restarts-in-place", script: "exit 5", options: with(inPlace, retries(1)),
		want: told("started (retrying )+failed", failed("container main exited with code 5$", exit("main", 5))),
	},
	{
		name: "second-start-works", script: "[ -e /scratch/tried ] || { touch /scratch/tried; echo PRINTED at first; exit 1; }; echo PRINTED later; sleep 10",
		options: with(inPlace, scratch, retries(6)), logTail: "PRINTED at first",
		want: streams.Want{Story: "started retrying succeeded", Summary: "is retrying: container main exited with code 1$", Cause: exit("main", 1)},
	},
	{
		name: "backs-off", script: "exit 2", options: with(retries(1), impatient),
		want: told("started retrying failed", failed("container main exited with code 2$", exit("main", 2))),
	},
	{
		name: "one-index-fails", script: `[ "$JOB_COMPLETION_INDEX" != 1 ] || exit 7`,
		options: with(spec(func(s *batchv1.JobSpec) {
			s.CompletionMode, s.Completions, s.Parallelism = new(batchv1.IndexedCompletion), new(int32(3)), new(int32(1))
			s.BackoffLimit, s.BackoffLimitPerIndex = nil, new(int32(0))
		})),
		want: told("started (progress )+failed", failed("index 1 failed: container main exited with code 7$",
			&event.Cause{Reason: "Error", Container: "main", ExitCode: new(int32(7)), FailedIndexes: "1"})),
	},
	{
		name: "takes-the-others-down", script: `[ "$JOB_COMPLETION_INDEX" = 0 ] || ` + sleeps + "; exit 11",
		options: with(spec(func(s *batchv1.JobSpec) {
			s.CompletionMode, s.Completions, s.Parallelism = new(batchv1.IndexedCompletion), new(int32(3)), new(int32(3))
		})),
		want: failed("container main exited with code 11$", exit("main", 11)),
	},
	{
		name: "own-selector", script: "exit 12",
		options: with(spec(func(s *batchv1.JobSpec) {
			s.Template.Labels = map[string]string{"case": "own-selector"}
			s.ManualSelector, s.Selector = new(true), &metav1.LabelSelector{MatchLabels: s.Template.Labels}
		})),
		want: failed("container main exited with code 12$", exit("main", 12)),
	},
}

var interruptedCases = []jobCase{
	{
		name: "past-deadline", script: sleeps, act: func(r *caseRun) { r.awaitPod(isRunning); r.expire() },
		want: failed("it ran out of time: container main was still running$", &event.Cause{Reason: "DeadlineExceeded", Container: "main"}),
	},
	{
		name: "exits-1-at-deadline", script: "trap 'exit 1' TERM; sleep 3600 & wait", act: func(r *caseRun) { r.awaitPod(isRunning); r.expire() },
		want: failed("it ran out of time: container main was still running$", &event.Cause{Reason: "DeadlineExceeded", Container: "main"}),
	},
	{
		name: "no-image-by-deadline", options: with(misspelt), act: func(r *caseRun) { r.awaitPod(waitsFor("ErrImagePull", "ImagePullBackOff")); r.expire() },
		want: failed("it ran out of time: container main cannot pull image "+absentImage, &event.Cause{Reason: "DeadlineExceeded"}),
	},
	{
		name: "past-pod-deadline", script: sleeps,
		act: func(r *caseRun) {
			r.kubectl("patch", "pod", r.awaitPod(isRunning), "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
		},
		want: failed(`Pod \S+ ran past its own deadline`, &event.Cause{Reason: "DeadlineExceeded"}),
	},
	{name: "evicted", script: sleeps, act: (*caseRun).evict, want: failed(`Pod \S+ was evicted`, &event.Cause{Reason: "Evicted"})},
	{
		name: "preempted", script: sleeps, act: (*caseRun).preempt,
		options: with(main0(func(c *corev1.Container) { c.Resources.Limits = corev1.ResourceList{slot: resource.MustParse("1")} })),
		want:    failed(`Pod \S+ was preempted`, &event.Cause{Reason: "Preempted"}),
	},
	{
		name: "pod-deleted", script: sleeps, act: func(r *caseRun) { r.kubectl("delete", "pod", r.awaitPod(isRunning)) },
		want: failed(`Pod \S+ was deleted before it finished$`, &event.Cause{Reason: "Deleted", Container: "main"}),
	},
	{
		name: "suspended-midway", script: sleeps, options: with(retries(3)), want: streams.Want{Story: "started suspended resumed"},
		act: func(r *caseRun) {
			first := r.awaitPod(isRunning)
			r.patch(`{"spec": {"suspend": true}}`)
			r.kubectl("wait", "--for", "delete", "pod", first, "--timeout", "3m")
			r.patch(`{"spec": {"suspend": false}}`)
			r.awaitPod(isRunning)
		},
	},
}

func hungBy(code int32, sidecars ...string) *event.Cause {
	return &event.Cause{Reason: "SidecarRunning", Container: "main", ExitCode: &code, Sidecars: sidecars}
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
		name: "misspelt-image", options: with(impatient, misspelt),
		want: stuck("container main cannot pull image "+absentImage+": ", &event.Cause{Reason: "ImagePull", Container: "main"}),
	},
	{
		name: "secret-comes-late", script: "true", options: with(impatient, needsSecret("late")),
		act: func(r *caseRun) { r.awaitEvent(event.JobStuck); r.kubectl("create", "secret", "generic", "late") },
		want: told("started stuck unstuck succeeded",
			stuck(`container main cannot be created: secret "late" not found$`, &event.Cause{Reason: "CreateContainerConfigError", Container: "main"})),
	},
	{
		name: "too-big", options: with(impatient, main0(func(c *corev1.Container) {
			c.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("500")}
		})),
		want: stuck(`Pod \S+ cannot be scheduled: .*Insufficient cpu`, &event.Cause{Reason: "Unschedulable"}),
	},
	{
		name: "no-account", options: with(impatient, pod(func(p *corev1.PodSpec) { p.ServiceAccountName = "absent" })),
		want: stuck(`its Pods cannot be created: .*serviceaccount "absent" not found$`, &event.Cause{Reason: "FailedCreate"}),
	},
	{
		name: "over-quota", options: with(impatient, main0(func(c *corev1.Container) { c.Resources.Limits = corev1.ResourceList{slot: resource.MustParse("5")} })),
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
		want: stuck(`Pod \S+ was deleted, but does not stop$`, &event.Cause{Reason: "Terminating"}),
	},
	{name: "overdue", script: sleeps, options: with(jobs.Annotated("jobherald/expected-duration", "3s")), want: streams.Want{Story: "started overdue"}},
}

var silentCases = []jobCase{
	{name: "queued", options: with(impatient, spec(func(s *batchv1.JobSpec) { s.Suspend = new(true) })), want: streams.Want{Story: "suspended"}},
	{
		name: "gated", want: streams.Want{Story: "started"},
		options: with(impatient, pod(func(p *corev1.PodSpec) { p.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/turn"}} })),
	},
	{
		name: "two-workers", script: "true", options: with(impatient, beside("second", sleeps)), want: streams.Want{Story: "started"},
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
