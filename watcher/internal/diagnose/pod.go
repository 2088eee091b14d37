// Package diagnose reads one Pod: what it is doing, what holds it up, and why it failed.
// It also reads warning Events, and has the words for both. It does no I/O and reads no clock.
package diagnose

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// Observation is what one version of a Pod shows. For one that belongs to no Job, only UID and Version are set.
type Observation struct {
	state.Pod
	// JobUID is the PodKey of its run, and Kind the name of that run's kind.
	JobUID, Kind       string
	Namespace, Version string
	CreatedAt          time.Time
	// StoppedAt is when its deletion began, and EndedAt when it reached its last phase.
	StoppedAt, EndedAt time.Time
	// MovedAt is when one of its containers last ended, and zero if none has.
	MovedAt   time.Time
	Succeeded bool
	// Uncounted means that it has ended, and the Job controller has yet to take its finalizer off.
	Uncounted bool
	Failures  []state.Failure
	// Messages and Suspect are set once it has succeeded. Suspect is the end of a container that may have been cut short.
	Messages []state.TerminationMessage
	Suspect  *state.Failure
	// attempt numbers the Pod among those of its index. It is 1 unless the Job has a backoffLimitPerIndex.
	attempt int32
}

// MayBeStuck reports whether the Pod shows anything for which its Job could be stuck.
func (o *Observation) MayBeStuck() bool {
	return o.Waiting != nil || len(o.Containers) > 0 || len(o.Failures) > 0 || o.Busy.Init || o.Uncounted
}

// Read cuts a Job's Pod down. Without withLogs, it keeps no text that may have come from a log.
func Read(in *corev1.Pod, withLogs bool) Observation {
	owner := metav1.GetControllerOfNoCopy(in)
	isOfJob := owner != nil && owner.Kind == "Job" && owner.APIVersion == batchv1.SchemeGroupVersion.String()
	if !isOfJob {
		return Observation{Pod: state.Pod{UID: string(in.UID)}, Version: in.ResourceVersion}
	}
	return ReadFor(string(owner.UID), in, withLogs)
}

// ReadFor is Read for a Pod of the run that has this PodKey.
func ReadFor(podKey string, in *corev1.Pod, withLogs bool) Observation {
	observed := Observation{Pod: state.Pod{UID: string(in.UID), Name: in.Name, Node: in.Spec.NodeName}, JobUID: podKey, Namespace: in.Namespace, Version: in.ResourceVersion}
	observed.Index, observed.CreatedAt = clip.Bytes.Head(in.Annotations[batchv1.JobCompletionIndexAnnotation], scrub.MaxNameBytes), TimeOf(&in.CreationTimestamp)
	observed.DefaultContainer = clip.Bytes.Head(in.Annotations[defaultContainerAnnotation], scrub.MaxNameBytes)
	observed.Succeeded = in.Status.Phase == corev1.PodSucceeded
	observed.Stopping = in.DeletionTimestamp != nil
	if observed.Stopping {
		// A Pod's deletionTimestamp is the end of its grace period.
		grace := time.Duration(*cmp.Or(in.DeletionGracePeriodSeconds, new(int64))) * time.Second
		observed.StoppedAt = TimeOf(&metav1.Time{Time: in.DeletionTimestamp.Add(-grace)})
	}
	observed.attempt = 1 + countOf(in, batchv1.JobIndexFailureCountAnnotation)
	for c := range containersOf(in) {
		observed.addContainer(c)
	}
	if observed.Succeeded || in.Status.Phase == corev1.PodFailed {
		observed.EndedAt, observed.Uncounted = lastChange(in), slices.Contains(in.Finalizers, batchv1.JobTrackingFinalizer)
	} else {
		observed.Waiting, observed.Containers = waitingOf(in, observed.Busy), partlyEnded(in)
	}
	if observed.Succeeded {
		observed.Messages, observed.Suspect = terminationMessagesOf(in, observed), suspectOf(in, observed)
	}
	observed.Failures = failuresOf(in, observed, withLogs)
	return observed
}

func countOf(in *corev1.Pod, annotation string) int32 {
	text := in.Annotations[annotation]
	if text == "" {
		return 0
	}
	count, _ := strconv.ParseUint(text, 10, 30)
	return int32(count)
}

func (o *Observation) addContainer(c container) {
	o.Restarts += c.RestartCount
	o.Failing = o.Failing || c.isDown()
	o.MovedAt = latest(o.MovedAt, c.lastEnd())
	if !c.isBusy() {
		return
	}
	if o.Busy.Container == "" {
		o.Busy = state.Activity{Container: c.Name, Init: c.init, Backoff: c.State.Running == nil}
	}
	if running := c.State.Running; running != nil {
		o.Busy.Since = latest(o.Busy.Since, TimeOf(&running.StartedAt))
	}
}

func partlyEnded(in *corev1.Pod) []state.Container {
	var all []state.Container
	ended := 0
	for c := range containersOf(in) {
		switch {
		case c.init:
		case c.hasEndedForGood():
			ended++
			all = append(all, state.Container{Name: c.Name, EndedAt: cmp.Or(TimeOf(&c.State.Terminated.FinishedAt), lastChange(in)), ExitCode: c.State.Terminated.ExitCode})
		default:
			all = append(all, state.Container{Name: c.Name, Serves: c.serves()})
		}
	}
	if ended == 0 || ended == len(all) {
		return nil
	}
	return all
}

// lastChange is the latest step that the Pod is known to have taken.
func lastChange(in *corev1.Pod) time.Time {
	times := []time.Time{TimeOf(&in.CreationTimestamp), time.Unix(0, 0).UTC()}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.DisruptionTarget} {
		if c := conditionOf(in, kind); c.Status == corev1.ConditionTrue {
			times = append(times, TimeOf(&c.LastTransitionTime))
		}
	}
	for c := range containersOf(in) {
		times = append(times, c.lastEnd())
	}
	return latest(times...)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func conditionOf(in *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range in.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// TimeOf treats a year that JSON cannot hold as absent: one such object would block every commit.
func TimeOf(t *metav1.Time) time.Time {
	if t.IsZero() || t.UTC().Year() < 0 || t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC()
}
