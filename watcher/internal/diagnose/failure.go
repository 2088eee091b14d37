package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// The reasons of a cause that this package tells apart. Others pass through as Kubernetes spells them.
const (
	reasonOOMKilled  = "OOMKilled"
	reasonStartError = "StartError"
	reasonCannotRun  = "ContainerCannotRun"
	reasonEvicted    = "Evicted"
	reasonPreempted  = "Preempted"
	reasonNodeLost   = "NodeLost"
	reasonDeleted    = "Deleted"
	reasonRestarted  = "Restarted"
	reasonDeadline   = "DeadlineExceeded"
)

// HasLog reports whether a container ran that could have printed something.
func HasLog(f *state.Failure) bool {
	return f.Cause.Container != "" && f.Cause.Reason != reasonStartError && f.Cause.Reason != reasonCannotRun
}

// Deletion describes the deletion of a Pod that was last seen as pod.
func Deletion(pod state.Pod, at time.Time) state.Failure {
	stop := state.Failure{Key: pod.UID + "-deleted", PodUID: pod.UID, At: at, Cause: event.Cause{Reason: reasonDeleted, Pod: pod.Name, Node: pod.Node}}
	busy := containerName(pod.Busy.Container, pod.Busy.Init)
	switch {
	case pod.Waiting != nil && pod.Waiting.Obstacle != state.Terminating:
		explanation := ExplainWaiting(pod.Waiting, pod)
		stop.Doing, stop.Cause.Hint = explanation.Sentence, explanation.Cause.Hint
		return stop
	case pod.Busy.Backoff:
		stop.Doing = busy + " was waiting to be restarted"
		return stop
	case pod.Busy.Container == "":
		stop.Doing = "Pod " + pod.Name + " had not started"
		return stop
	}
	stop.Doing, stop.Cause.Container, stop.Cause.Init = busy+" was still running", pod.Busy.Container, pod.Busy.Init
	if i := slices.IndexFunc(pod.Containers, func(c state.Container) bool { return !c.EndedAt.IsZero() }); i >= 0 {
		stop.Doing += hadExited(pod.Containers[i].Name, pod.Containers[i].ExitCode)
		stop.Cause.Hint = "If " + pod.Busy.Container + " is a sidecar, make it a native one, which stops when the work ends. If not, allow it more time."
	}
	return stop
}

func hadExited(container string, code int32) string {
	return fmt.Sprintf(", and container %s had exited with code %d", container, code)
}

// TellsOf reports whether what a deleted Pod was doing already includes all that is known of the failure.
func TellsOf(deletion, f *state.FailedAttempt) bool {
	isBareExit := f.Cause.ExitCode != nil && f.Cause.Message == "" && f.Cause.Reason != reasonOOMKilled && f.Probe == ""
	return isBareExit && f.Cause.Pod == deletion.Cause.Pod && strings.HasSuffix(deletion.Doing, hadExited(f.Cause.Container, *f.Cause.ExitCode))
}

func failuresOf(in *corev1.Pod, observed Observation, withLogs bool) []state.Failure {
	disruption := disruptionOf(in, observed)
	var failures []state.Failure
	var first *state.Failure
	for c := range containersOf(in) {
		if !c.canCauseFailure(observed) {
			continue
		}
		last, earlier := c.State.Terminated, c.LastTerminationState.Terminated
		if c.State.Waiting != nil {
			last, earlier = earlier, nil
		}
		restarted := c.failureBeforeRestart(observed, earlier, withLogs)
		if restarted != nil && !slices.ContainsFunc(failures, func(f state.Failure) bool { return f.Key == restarted.Key }) {
			failures = append(failures, *restarted)
		}
		if disruption != nil || !c.hasFailed(observed, last) {
			continue
		}
		switch failure := c.failure(observed, last, c.RestartCount, withLogs); {
		case c.isNativeSidecar() && c.State.Waiting == nil && !isRestartingAll(in): // its shutdown
		case c.restartsAfter(c.effectiveCode(last)):
			failures = append(failures, failure)
		case first == nil || isLikelierCause(&failure, first):
			first = &failure
		}
	}
	if whole := cmp.Or(disruption, first); whole != nil {
		whole.Key = observed.UID
		failures = append(failures, *whole)
	}
	return failures
}

// canCauseFailure leaves out a native sidecar, unless its restarts count against the Job's backoffLimit, or restart the work too.
func (c container) canCauseFailure(observed Observation) bool {
	return !c.isNativeSidecar() || (c.pod.Spec.RestartPolicy != corev1.RestartPolicyNever || c.canRestartAll()) && !observed.Succeeded
}

// hasFailed reports whether ended, which may be nil, is a failure of the container's own.
func (c container) hasFailed(observed Observation, ended *corev1.ContainerStateTerminated) bool {
	if ended == nil || wasKilled(ended, observed) || c.wasStoppedToRestartAll(ended) {
		return false
	}
	if c.isNativeSidecar() {
		// Under OnFailure, its exit counts against the Job whatever the code.
		return c.pod.Spec.RestartPolicy != corev1.RestartPolicyNever || ended.ExitCode != 0 && c.restartsAllAfter(ended.ExitCode)
	}
	return c.effectiveCode(ended) != 0
}

// failureBeforeRestart returns the failure that the container's last restart followed, or nil. The status may no longer show how
// that attempt ended: the kubelet drops the record when the next one ends, and overwrites it when it restarts all containers.
func (c container) failureBeforeRestart(observed Observation, earlier *corev1.ContainerStateTerminated, withLogs bool) *state.Failure {
	last := c.LastTerminationState.Terminated
	withAll := last != nil && last.Reason == reasonRestartingAll
	wasOnlyLost := last != nil && last.Reason == reasonStatusUnknown && !c.restartsAfter(last.ExitCode)
	// A container that handles the signal may exit with 0 when its probe has it killed, and is restarted all the same.
	mayBeProbe := c.mayBeKilledByProbe(earlier) && !c.restartsAfter(0) && !withAll
	mayRestartOnSuccess := c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever && c.restartsAfter(0)
	leftNoRecord := earlier == nil && !withAll
	var failure state.Failure
	switch {
	case c.RestartCount == 0, wasOnlyLost:
		return nil
	case c.hasFailed(observed, earlier), mayBeProbe:
		failure = c.failure(observed, earlier, c.RestartCount-1, withLogs)
	case withAll && c.canRestartAll():
		failure = c.forgottenFailure(observed)
		failure.Key = restartAllKey(observed, c.RestartCount-1)
	case leftNoRecord && !mayRestartOnSuccess:
		failure = c.forgottenFailure(observed)
	default:
		return nil
	}
	failure.Restarted = true
	return &failure
}

// restartAllKey names no container, so that one restart of them all is one failure.
func restartAllKey(observed Observation, restarts int32) string {
	return fmt.Sprintf("%s-%d", observed.UID, restarts)
}

// wasKilled reports whether the container ended only because its Pod was being deleted.
func wasKilled(ended *corev1.ContainerStateTerminated, observed Observation) bool {
	if !observed.Stopping || ended.Reason == reasonOOMKilled {
		return false
	}
	// The server moves StoppedAt on when the kubelet confirms the deletion, so the time alone will not do.
	return !ended.FinishedAt.Time.Before(observed.StoppedAt) || isKill(ended.ExitCode)
}

// isLikelierCause reports whether f, rather than another container's failure in the same Pod, is the cause.
func isLikelierCause(f, other *state.Failure) bool {
	likelihood := func(f *state.Failure) int {
		switch {
		case f.Cause.Reason == reasonOOMKilled:
			return 2
		case f.Cause.Signal == "": // one that got a signal may just have been told to stop
			return 1
		}
		return 0
	}
	return cmp.Or(f.At.Compare(other.At), likelihood(other)-likelihood(f)) < 0
}

// forgottenFailure stands for an attempt of which no more is known than that it was over when the next began.
func (c container) forgottenFailure(observed Observation) state.Failure {
	next := conditionOf(c.pod, corev1.AllContainersRestarting).LastTransitionTime
	if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && ended.Reason != reasonRestartingAll {
		next = ended.StartedAt
	}
	if running := c.State.Running; running != nil {
		next = running.StartedAt
	}
	failure := c.failure(observed, &corev1.ContainerStateTerminated{Reason: reasonRestarted}, c.RestartCount-1, false)
	failure.Key, failure.At, failure.Cause.ExitCode = c.keyOf(observed, c.RestartCount-1), latest(observed.CreatedAt, TimeOf(&next)), nil
	return failure
}

func (c container) keyOf(observed Observation, restarts int32) string {
	return fmt.Sprintf("%s-%s-%d", observed.UID, c.Name, restarts)
}

// IsVague reports whether no more is known than that the attempt failed.
func IsVague(f *state.Failure) bool { return f.Cause.Reason == reasonRestarted }

func (c container) failure(observed Observation, ended *corev1.ContainerStateTerminated, restarts int32, withLogs bool) state.Failure {
	failure := state.Failure{
		Key: c.keyOf(observed, restarts), PodUID: observed.UID, Attempt: observed.attempt + restarts,
		At: cmp.Or(TimeOf(&ended.FinishedAt), observed.EndedAt, observed.CreatedAt),
		Cause: event.Cause{
			Reason: cmp.Or(scrub.Name(ended.Reason), "Error"), Pod: observed.Name, Container: c.Name, Init: c.init, Node: observed.Node,
			ExitCode: new(ended.ExitCode), Signal: signalOf(ended),
		},
	}
	if c.restartsAllAfter(ended.ExitCode) {
		failure.Key = restartAllKey(observed, restarts)
	}
	if startedAt := TimeOf(&ended.StartedAt); startedAt.Unix() > 0 { // the runtime gives 1970 for one that could not start
		failure.RanFor = max(failure.At.Sub(startedAt), 0)
	}
	if ended.Reason == reasonOOMKilled {
		failure.Cause.MemoryLimit, failure.PodMemoryLimit = c.memoryLimit(), memoryLimitOf(c.pod.Spec.Resources)
	} else if hooks := c.spec.Lifecycle; hooks != nil && hooks.PostStart != nil {
		failure.MayBeHook = isKill(ended.ExitCode)
	}
	failure.MayBeProbe = c.mayBeKilledByProbe(ended)
	// Nothing tells a message that the container wrote from the log text that the kubelet fell back to.
	failure.FromLog = c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError && HasLog(&failure)
	if !HasLog(&failure) { // it never ran, so the message is the runtime's
		failure.Cause.Message = message(scrub.Output(ended.Message))
	} else if withLogs || !failure.FromLog {
		failure.Cause.Message = clip.Bytes.Head(scrub.Output(ended.Message), scrub.MaxMessageBytes)
	}
	return failure
}

func memoryLimitOf(resources *corev1.ResourceRequirements) string {
	if resources == nil || resources.Limits.Memory().IsZero() {
		return ""
	}
	return resources.Limits.Memory().String()
}

const (
	exitBySignal   = 128
	exitKilled     = exitBySignal + 9
	exitTerminated = exitBySignal + 15
)

// isKill reports whether the code is that of a container which the kubelet has stopped, unless the container handles the signal.
func isKill(exitCode int32) bool { return exitCode == exitKilled || exitCode == exitTerminated }

// signals are Linux's, whatever this program runs on.
var signals = map[int32]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL",
	10: "SIGUSR1", 11: "SIGSEGV", 12: "SIGUSR2", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM", 24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS",
}

func signalOf(ended *corev1.ContainerStateTerminated) string {
	return signals[cmp.Or(ended.Signal, ended.ExitCode-exitBySignal)]
}
