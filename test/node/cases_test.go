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

func firstContainer(change func(*corev1.Container)) jobs.Option {
	return pod(func(p *corev1.PodSpec) { change(&p.Containers[0]) })
}

func shell(name, script string) corev1.Container {
	return corev1.Container{Name: name, Image: cluster.Busybox, Command: []string{"sh", "-c", script}}
}

func beside(name, script string) jobs.Option {
	return pod(func(p *corev1.PodSpec) { p.Containers = append(p.Containers, shell(name, script)) })
}

func initContainer(c corev1.Container) jobs.Option {
	return pod(func(p *corev1.PodSpec) { p.InitContainers = []corev1.Container{c} })
}

func retries(limit int32) jobs.Option {
	return spec(func(s *batchv1.JobSpec) { s.BackoffLimit = &limit })
}

func exit(container string, code int32) *event.Cause {
	return &event.Cause{Reason: "Error", Container: container, ExitCode: &code}
}

func failed(summary string, cause *event.Cause) streams.Want {
	return streams.Want{EventTypes: "started failed", Summary: `failed after \w+: ` + summary, Cause: cause}
}

func stuck(summary string, cause *event.Cause) streams.Want {
	return streams.Want{EventTypes: "started stuck", Summary: "is stuck: " + summary, Cause: cause}
}

// gone marks a cause whose Pod does not outlast the Job's verdict.
func gone(cause *event.Cause) *event.Cause {
	cause.PodGone = true
	return cause
}

func withHint(hint string, want streams.Want) streams.Want {
	want.Hint = hint
	return want
}

func withEvents(eventTypes string, want streams.Want) streams.Want {
	want.EventTypes = eventTypes
	return want
}

var (
	impatient     = jobs.Annotated("jobherald/stuck-after", "3s")
	inPlace       = pod(func(p *corev1.PodSpec) { p.RestartPolicy = corev1.RestartPolicyOnFailure })
	misspelt      = firstContainer(func(c *corev1.Container) { c.Image = absentImage })
	nativeSidecar = pod(func(p *corev1.PodSpec) {
		p.InitContainers = []corev1.Container{shell("proxy", sleeps)}
		p.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	})
	scratch = pod(func(p *corev1.PodSpec) {
		p.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		p.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	})
	succeeded = streams.Want{EventTypes: "started succeeded"}
)

func needsSecret(name string) jobs.Option {
	return firstContainer(func(c *corev1.Container) {
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	})
}

var verdictCases = []jobCase{
	{name: "succeeds", script: "true", want: succeeded},
	{name: "dotted.v1.0", script: "true", want: succeeded},
	{name: "ttl-zero-succeeds", script: "true", options: with(jobs.TTLZero), want: streams.Want{EventTypes: "started succeeded deleted"}},
	{name: "native-sidecar", script: "true", options: with(nativeSidecar, inPlace), want: succeeded},
	{
		name: "leaves-a-result", script: `echo '{"rows": 42}' >/dev/termination-log`,
		options: with(jobs.Annotated("jobherald/result", "termination-message"), jobs.TTLZero, beside("proxy", "echo stopped >/dev/termination-log")),
		want:    streams.Want{EventTypes: "started succeeded deleted", Result: `{"rows": 42}` + "\n"},
	},
	{name: "fails", script: "exit 1", want: failed("container main exited with code 1$", exit("main", 1))},
	{
		name: "leaves-a-message", script: `printf 'PRINTED \033[31mred\033[0m \377 password=hunter2\n'; echo "the ledger is locked" >/dev/termination-log; exit 3`,
		want: failed("container main exited with code 3: the ledger is locked$", exit("main", 3)), logTail: "PRINTED red \ufffd password=[masked]",
	},
	{
		name: "falls-back-to-logs", script: "echo PRINTED as a message; exit 2",
		options: with(firstContainer(func(c *corev1.Container) { c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError })),
		want:    failed("container main exited with code 2$", exit("main", 2)), logTail: "PRINTED as a message",
	},
	{
		// It lingers, because a busy containerd drops what it has not yet copied when the container exits.
		name: "prints-much", script: "for i in $(seq 5000); do echo PRINTED $i; done; sleep 2; exit 1",
		want: failed("container main exited with code 1$", exit("main", 1)), logTail: "PRINTED 4998\nPRINTED 4999\nPRINTED 5000",
	},
	{
		name: "ttl-zero-fails", script: "exit 4", options: with(jobs.TTLZero),
		want: withEvents("started failed deleted", failed("container main exited with code 4$", gone(exit("main", 4)))),
	},
	{
		name: "out-of-memory", script: "sleep 1; text=x; while :; do text=$text$text; done",
		options: with(firstContainer(func(c *corev1.Container) {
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
		name: "no-such-command", options: with(firstContainer(func(c *corev1.Container) { c.Command = []string{"/absent"} })),
		want: failed("container main could not be started: .*/absent", &event.Cause{Reason: "StartError", Container: "main", ExitCode: new(int32(128))}),
	},
	{
		name: "init-fails", script: "true",
		options: with(initContainer(shell("fetch", "echo PRINTED by fetch; exit 6"))),
		want:    failed("init container fetch exited with code 6$", &event.Cause{Reason: "Error", Container: "fetch", Init: true, ExitCode: new(int32(6))}),
		logTail: "PRINTED by fetch",
	},
	{
		name: "hook-fails", script: sleeps,
		options: with(firstContainer(func(c *corev1.Container) {
			c.Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"false"}}}}
		})),
		want: failed("the postStart hook of container main failed$", &event.Cause{Reason: "PostStartHookError", Container: "main"}),
	},
	{name: "fails-beside-native-sidecar", script: "exit 8", options: with(nativeSidecar), want: failed("container main exited with code 8$", exit("main", 8))},
	{name: "second-container-fails", script: "true", options: with(beside("upload", "exit 9")), want: failed("container upload exited with code 9$", exit("upload", 9))},
	{
		name: "restarts-in-place", script: "exit 5", options: with(inPlace, retries(1)),
		want: withEvents("started (retrying )+failed", failed("container main exited with code 5$", gone(exit("main", 5)))),
	},
	{
		name: "second-start-works", script: "[ -e /scratch/tried ] || { touch /scratch/tried; echo PRINTED at first; exit 1; }; echo PRINTED later; sleep 10",
		options: with(inPlace, scratch, retries(6)), logTail: "PRINTED at first",
		want: streams.Want{EventTypes: "started retrying succeeded", Summary: "is retrying: container main exited with code 1$", Cause: exit("main", 1)},
	},
	{
		name: "backs-off", script: "exit 2", options: with(retries(1), impatient),
		want: withEvents("started retrying failed", failed("container main exited with code 2$", exit("main", 2))),
	},
	{
		name: "one-index-fails", script: `[ "$JOB_COMPLETION_INDEX" != 1 ] || exit 7`,
		options: with(spec(func(s *batchv1.JobSpec) {
			s.CompletionMode, s.Completions, s.Parallelism = new(batchv1.IndexedCompletion), new(int32(3)), new(int32(1))
			s.BackoffLimit, s.BackoffLimitPerIndex = nil, new(int32(0))
		})),
		want: withEvents("started (progress )+failed", failed("index 1 failed: container main exited with code 7$",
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
		want: failed("it ran out of time: container main was still running$", gone(&event.Cause{Reason: "DeadlineExceeded", Container: "main"})),
	},
	{
		name: "exits-1-at-deadline", script: "trap 'exit 1' TERM; sleep 3600 & wait", act: func(r *caseRun) { r.awaitPod(isRunning); r.expire() },
		want: failed("it ran out of time: container main was still running$", gone(&event.Cause{Reason: "DeadlineExceeded", Container: "main"})),
	},
	{
		name: "no-image-by-deadline", options: with(misspelt), act: func(r *caseRun) { r.awaitPod(waitsFor("ErrImagePull", "ImagePullBackOff")); r.expire() },
		want: failed("it ran out of time: container main cannot pull image "+absentImage, gone(&event.Cause{Reason: "DeadlineExceeded"})),
	},
	{
		name: "past-pod-deadline", script: sleeps,
		act: func(r *caseRun) {
			r.kubectl("patch", "pod", r.awaitPod(isRunning), "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
		},
		want: failed(`Pod \S+ ran past its own deadline$`, &event.Cause{Reason: "DeadlineExceeded"}),
	},
	{name: "evicted", script: sleeps, act: (*caseRun).evict, want: failed(`Pod \S+ was evicted$`, gone(&event.Cause{Reason: "Evicted"}))},
	{
		name: "preempted", script: sleeps, act: (*caseRun).preempt,
		options: with(firstContainer(func(c *corev1.Container) { c.Resources.Limits = corev1.ResourceList{slot: resource.MustParse("1")} })),
		want:    failed(`Pod \S+ was preempted$`, gone(&event.Cause{Reason: "Preempted"})),
	},
	{
		name: "pod-deleted", script: sleeps, act: func(r *caseRun) { r.kubectl("delete", "pod", r.awaitPod(isRunning)) },
		want: failed(`Pod \S+ was deleted before it finished$`, gone(&event.Cause{Reason: "Deleted", Container: "main"})),
	},
	{
		name: "fatal-condition",
		options: with(misspelt, retries(6), failurePolicy(batchv1.PodFailurePolicyRule{
			Action:          batchv1.PodFailurePolicyActionFailJob,
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: "ConfigIssue", Status: corev1.ConditionTrue}},
		})),
		act: func(r *caseRun) {
			name := r.awaitPod(waitsFor("ErrImagePull", "ImagePullBackOff"))
			r.kubectl("patch", "pod", name, "--subresource", "status", "-p", `{"status": {"conditions": [{"type": "ConfigIssue", "status": "True"}]}}`)
			r.kubectl("delete", "pod", name)
		},
		want: failed(`Pod \S+ has the condition ConfigIssue, on which the podFailurePolicy fails the Job: container main cannot pull image`,
			gone(&event.Cause{Reason: "PodFailurePolicy"})),
	},
	{
		name: "suspended-midway", script: sleeps, options: with(retries(3)), want: streams.Want{EventTypes: "started suspended resumed"},
		act: func(r *caseRun) {
			first := r.awaitPod(isRunning)
			r.patch(`{"spec": {"suspend": true}}`)
			r.kubectl("wait", "--for", "delete", "pod", first, "--timeout", "3m")
			if cluster.RefusesSecondStartTime() {
				r.clearStartTime()
			}
			r.patch(`{"spec": {"suspend": false}}`)
			r.awaitPod(isRunning)
		},
	},
}
