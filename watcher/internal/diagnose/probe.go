package diagnose

import (
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	reasonProbeFailed = "ProbeFailed"
	// Once a Pod has had many Events, the kubelet records only one in this time.
	throttledInterval = 5 * time.Minute
	// After so many kills in one Pod, the Event about the next may be one that it leaves out.
	killsBeforeThrottling = 3
	warningProbe          = "Unhealthy"
)

var (
	probeFailure = regexp.MustCompile(`^(?:\(combined from similar events\): )?(Liveness|Startup) probe (?:failed|errored)`)
	probeKill    = regexp.MustCompile(`failed (liveness|startup) probe`)
)

// AboutProbes is the About of a warning that a liveness or startup probe of the Pod has failed. That keeps it from hiding the Pod's other warnings.
func AboutProbes(podUID string) string { return podUID + "/probes" }

func (c container) mayBeKilledByProbe(ended *corev1.ContainerStateTerminated) bool {
	return ended != nil && (couldGiveUp(c.spec.LivenessProbe, ended) || couldGiveUp(c.spec.StartupProbe, ended))
}

// couldGiveUp reports whether the container ran for long enough that the probe, which may be nil, could have had it killed.
func couldGiveUp(probe *corev1.Probe, ended *corev1.ContainerStateTerminated) bool {
	if probe == nil || ended.Reason == reasonOOMKilled || ended.StartedAt.Unix() <= 0 {
		return false
	}
	soonest := int64(probe.InitialDelaySeconds) + int64(probe.PeriodSeconds)*int64(probe.FailureThreshold-1)
	return int64(ended.FinishedAt.Sub(ended.StartedAt.Time)/time.Second)+1 >= soonest // both times are cut to seconds
}

// ProbeThatKilled returns "liveness" or "startup" if the Events of the failure's Pod show that this probe had the container killed.
// A probe's failures alone prove nothing, since work that is about to crash fails them too.
func ProbeThatKilled(f *state.Failure, events []*corev1.Event) string {
	var failed, named Warning
	var stoppedAt time.Time
	startedAt, wasSignalled := f.At.Add(-f.RanFor), f.Cause.ExitCode != nil && isKill(*f.Cause.ExitCode)
	for _, e := range events {
		seen := summarize(e)
		if seen.Container != f.Cause.Container || seen.First.After(f.At) {
			continue
		}
		isThisRun := !seen.Last.Before(startedAt)
		mayBeThrottled := wasSignalled && e.Count >= killsBeforeThrottling
		namesThisKill := probeKill.MatchString(e.Message) && (isThisRun || mayBeThrottled)
		switch {
		case isProbeFailure(e) && seen.Last.After(failed.Last):
			failed, failed.Message = seen, strings.ToLower(probeFailure.FindStringSubmatch(e.Message)[1])
		case e.Reason != "Killing":
		case namesThisKill && seen.Last.After(named.Last):
			named, named.Message = seen, probeKill.FindStringSubmatch(e.Message)[1]
		// Where no container is left to run, the kubelet stops the whole Pod, and its Event does not say why.
		case strings.HasPrefix(e.Message, "Stopping container") && isThisRun:
			stoppedAt = seen.First
		}
	}
	stoppedAfterProbe := !stoppedAt.IsZero() && stoppedAt.Sub(failed.Last) <= throttledInterval
	if named.Message == "" && stoppedAfterProbe {
		return failed.Message
	}
	return named.Message
}

// ExplainProbeKill puts into words a failure that a probe has brought about. What the probe said is left out: it can quote the command.
func ExplainProbeKill(f *state.Failure, probe string) Explanation {
	cause, name := f.Cause, containerName(f.Cause.Container, f.Cause.Init)
	cause.Reason, cause.ExitCode, cause.Signal = reasonProbeFailed, nil, ""
	cause.Hint = "Find out why " + name + " does not answer, or loosen its " + probe + "Probe. The Pod's Events say how the probe failed."
	return Explanation{cause, withDetail("the "+probe+" probe of "+name+" failed, so the kubelet killed it", cause.Message)}
}

func isProbeFailure(e *corev1.Event) bool {
	return e.Reason == warningProbe && probeFailure.MatchString(e.Message)
}
