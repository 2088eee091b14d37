package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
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

// Failure is the bad end of one attempt.
type Failure struct {
	// Key tells it from the Job's other failures: the Pod's UID, and for a restart in place the container and its count.
	Key   string      `json:"key"`
	At    time.Time   `json:"at"`
	Cause event.Cause `json:"cause"`
	// Restarted means that the container has been started again since.
	Restarted bool `json:"restarted,omitempty"`
	// FromLog means that the cause's message may be log text.
	FromLog bool `json:"fromLog,omitempty"`
	// Doing is set if the Pod was merely deleted, and says what it was doing then.
	Doing string `json:"doing,omitempty"`
}

// HasLog reports whether a container ran that could have printed something.
func (f *Failure) HasLog() bool {
	return f.Cause.Container != "" && f.Cause.Reason != reasonStartError && f.Cause.Reason != reasonCannotRun
}

// Stop describes the deletion of a Pod that was last seen as pod.
func Stop(pod Pod, at time.Time) Failure {
	stop := Failure{Key: pod.UID + "-deleted", At: at, Cause: event.Cause{Reason: reasonDeleted, Pod: pod.Name, Node: pod.Node}}
	busy := containerName(pod.Busy.Container, pod.Busy.Init)
	switch {
	case pod.Trouble != nil && pod.Trouble.Obstacle != Terminating:
		explanation := pod.Trouble.Explain(pod)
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
	if i := slices.IndexFunc(pod.Containers, func(c Container) bool { return !c.EndedAt.IsZero() }); i >= 0 {
		stop.Doing += fmt.Sprintf(", and container %s had exited with code %d", pod.Containers[i].Name, pod.Containers[i].ExitCode)
		stop.Cause.Hint = "If " + pod.Busy.Container + " is a sidecar, make it a native one, which stops when the work ends. If not, allow it more time."
	}
	return stop
}

func failuresOf(in *corev1.Pod, look Look, withLogs bool) []Failure {
	disruption := disruptionOf(in, look)
	var failures []Failure
	var first *Failure
	for c := range containersOf(in) {
		if !c.mayBeBlamed(look) {
			continue
		}
		blame := func(ended *corev1.ContainerStateTerminated, attempt int32) *Failure {
			// A native sidecar's exit counts against the Job whatever its code.
			if ended == nil || ended.ExitCode == 0 && !c.isNativeSidecar() || wasKilled(ended, look) {
				return nil
			}
			return new(c.failure(look, ended, attempt, withLogs))
		}
		latest, earlier := c.State.Terminated, c.LastTerminationState.Terminated
		if c.State.Waiting != nil {
			latest, earlier = earlier, nil
		}
		if restarted := blame(earlier, c.RestartCount-1); c.RestartCount > 0 && restarted != nil {
			restarted.Restarted = true
			failures = append(failures, *restarted)
		} else if c.RestartCount > 0 && earlier == nil {
			failures = append(failures, c.forgottenFailure(look))
		}
		switch failure := blame(latest, c.RestartCount); {
		case failure == nil, disruption != nil, c.isNativeSidecar() && c.State.Waiting == nil: // the last is its shutdown
		case c.restartsOnFailure:
			failures = append(failures, *failure)
		case first == nil || failure.explains(first):
			first = failure
		}
	}
	if whole := cmp.Or(disruption, first); whole != nil {
		whole.Key = look.UID
		failures = append(failures, *whole)
	}
	return failures
}

// mayBeBlamed leaves out a native sidecar, unless its restarts count against the Job's backoffLimit.
func (c container) mayBeBlamed(look Look) bool {
	return !c.isNativeSidecar() || c.restartsOnFailure && !look.Succeeded
}

// wasKilled reports whether the container ended only because its Pod was being deleted.
func wasKilled(ended *corev1.ContainerStateTerminated, look Look) bool {
	if !look.Stopping || ended.Reason == reasonOOMKilled {
		return false
	}
	// The server moves StoppedAt on when the kubelet confirms the deletion, so the time alone will not do.
	return !ended.FinishedAt.Time.Before(look.StoppedAt) || ended.ExitCode == exitKilled || ended.ExitCode == exitTerminated
}

// explains reports whether f, rather than another container's failure in the same Pod, is the cause.
func (f *Failure) explains(other *Failure) bool {
	suspicion := func(f *Failure) int {
		switch {
		case f.Cause.Reason == reasonOOMKilled:
			return 2
		case f.Cause.Signal == "": // one that got a signal may just have been told to stop
			return 1
		}
		return 0
	}
	return cmp.Or(f.At.Compare(other.At), suspicion(other)-suspicion(f)) < 0
}

// forgottenFailure stands for an attempt whose end the status no longer shows: the kubelet drops it when the next one ends.
func (c container) forgottenFailure(look Look) Failure {
	failure := c.failure(look, &corev1.ContainerStateTerminated{Reason: reasonRestarted}, c.RestartCount-1, false)
	failure.Cause.ExitCode, failure.Restarted = nil, true
	return failure
}

// IsVague reports whether no more is known than that the attempt failed.
func (f *Failure) IsVague() bool { return f.Cause.Reason == reasonRestarted }

func (c container) failure(look Look, ended *corev1.ContainerStateTerminated, attempt int32, withLogs bool) Failure {
	failure := Failure{
		Key: fmt.Sprintf("%s-%s-%d", look.UID, c.Name, attempt), At: cmp.Or(TimeOf(&ended.FinishedAt), look.EndedAt, look.CreatedAt),
		Cause: event.Cause{
			Reason: cmp.Or(scrub.Name(ended.Reason), "Error"), Pod: look.Name, Container: c.Name, Init: c.init, Node: look.Node,
			ExitCode: new(ended.ExitCode), Signal: signalOf(ended),
		},
	}
	if limit := c.spec.Resources.Limits.Memory(); ended.Reason == reasonOOMKilled && !limit.IsZero() {
		failure.Cause.MemoryLimit = limit.String()
	}
	// Nothing tells a message that the container wrote from the log text that the kubelet fell back to.
	failure.FromLog = c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError && failure.HasLog()
	if withLogs || !failure.FromLog {
		failure.Cause.Message = scrub.Head(scrub.Output(ended.Message), scrub.MaxMessageBytes)
	}
	return failure
}

var disruptionReasons = map[string]string{
	"PreemptionByScheduler": reasonPreempted, "Preempting": reasonPreempted, "DeletionByPodGC": reasonNodeLost,
	"Terminated": reasonEvicted, "NodeShutdown": reasonEvicted,
}

// disruptionOf returns what ended the Pod from outside. The deaths of its containers then say nothing.
func disruptionOf(in *corev1.Pod, look Look) *Failure {
	failed := in.Status.Phase == corev1.PodFailed
	target := conditionOf(in, corev1.DisruptionTarget)
	cause := event.Cause{Pod: look.Name, Node: look.Node}
	switch {
	case failed && in.Status.Reason != "":
		cause.Reason, cause.Message = cmp.Or(disruptionReasons[in.Status.Reason], scrub.Name(in.Status.Reason)), message(in.Status.Message)
	case target.Status == corev1.ConditionTrue && (failed || look.Stopping):
		cause.Reason, cause.Message = cmp.Or(disruptionReasons[target.Reason], reasonEvicted), message(target.Message)
	default:
		return nil
	}
	return &Failure{At: lastChange(in), Cause: cause}
}

const (
	exitBySignal   = 128
	exitKilled     = exitBySignal + 9
	exitTerminated = exitBySignal + 15
)

// signals are Linux's, whatever this program runs on.
var signals = map[int32]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL",
	10: "SIGUSR1", 11: "SIGSEGV", 12: "SIGUSR2", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM", 24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS",
}

func signalOf(ended *corev1.ContainerStateTerminated) string {
	return signals[cmp.Or(ended.Signal, ended.ExitCode-exitBySignal)]
}
