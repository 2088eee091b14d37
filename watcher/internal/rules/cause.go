package rules

import (
	"regexp"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// CauseWait is how long an event may wait for its cause: the watches on Jobs and Pods keep no order with each other.
const CauseWait = 2 * time.Second

// A Job with a TTL up to this is deleted, with its Pods, before a person can look at them.
const briefTTLSeconds = 60

// fatalCondition is how the Job controller words a FailJob rule that matched a Pod's condition.
var fatalCondition = regexp.MustCompile(`^Pod [^/ ]+/(\S+) has condition (\S+) matching FailJob`)

// explain puts a failure into words, with what only the Job and the Events know of it.
func (s *Observation) explain(attempt *state.FailedAttempt) diagnose.Explanation {
	failure := attempt.Failure
	diagnose.BlameHook(&failure, s.Warnings[failure.PodUID])
	failure.Cause.PodGone = failure.Cause.PodGone || s.isAboutToLose(failure.Cause.Pod)
	if attempt.Probe != "" {
		return diagnose.ExplainProbeKill(&failure, attempt.Probe)
	}
	explanation := diagnose.ExplainFailure(&failure)
	if s.isWorkload() {
		explanation.Cause.Hint = diagnose.WithoutJobAdvice(explanation.Cause.Hint)
	}
	return explanation
}

// isAboutToLose reports whether the Job's end takes the Pod with it: the Job controller deletes those that have not ended, and a TTL all.
func (s *Observation) isAboutToLose(podName string) bool {
	job := s.Job
	switch {
	case s.isDeleted(), s.Vanished:
		return true
	case job.Ending == nil, s.isWorkload():
		return false
	}
	hasBriefTTL := job.TTLSeconds != nil && *job.TTLSeconds <= briefTTLSeconds
	return hasBriefTTL || s.isUnfinished(podName)
}

// mayLearnOfHook reports whether an Event may be still to come that blames the failure on a postStart hook.
func (s *Observation) mayLearnOfHook(attempt *state.FailedAttempt, foundEnded bool) bool {
	events := s.Feeds.Of(WarningFeed)
	mayGetEvents := events == Behind || events == Current && !foundEnded
	return attempt.MayBeHook && mayGetEvents && !diagnose.BlameHook(new(attempt.Failure), s.Warnings[attempt.PodUID])
}

// findRootCause returns the failure that best explains how the Job ended, or nil.
func findRootCause(seen *Observation, ending *state.Ending) *state.FailedAttempt {
	if seen.isWorkload() {
		return seen.lastFailedStep(ending)
	}
	isOwn := func(f *state.FailedAttempt) bool { return !f.IsDeletion() }
	preferences := []func(*state.FailedAttempt) bool{
		func(f *state.FailedAttempt) bool {
			return isOwn(f) && strings.Contains(ending.Message, "/"+f.Cause.Pod+" ")
		}, // a podFailurePolicy names it
		func(f *state.FailedAttempt) bool {
			return isOwn(f) && workload.HasIndex(seen.Job.FailedIndexes, f.Index)
		},
		isOwn,
		(*state.FailedAttempt).IsDeletion,
	}
	if ending.Reason == batchv1.JobReasonDeadlineExceeded {
		preferences = []func(*state.FailedAttempt) bool{func(f *state.FailedAttempt) bool {
			return f.IsDeletion() && f.Retry == 0 && !f.At.Before(seen.Job.StartedAt)
		}}
	}
	for _, matches := range preferences {
		if failure := seen.Pods.LastFailure(matches); failure != nil {
			return failure
		}
	}
	return nil
}

// shouldWaitForCause reports whether a failed Job's cause is worth a wait.
func shouldWaitForCause(seen *Observation, rootCause *state.FailedAttempt, foundEnded bool) bool {
	mayLearnMore := rootCause != nil && (seen.awaitsDetail(rootCause) || seen.mayLearnOfHook(rootCause, foundEnded))
	switch podFeed := seen.Feeds.Of(PodFeed); {
	case !seen.mayWait(), podFeed == Refused:
		return false
	case seen.awaitsNamespace(), seen.AwaitsParent, mayLearnMore, rootCause == nil && seen.Children.MayFail && seen.Children.standingFailure() == nil:
		return true
	case seen.isWorkload() && seen.Job.Workload.PodKey == "":
		return false
	case podFeed == Behind:
		return rootCause == nil || seen.Pods.HasLivePods()
	case foundEnded: // it ended a while ago, so its Pods will not change any more
		return false
	}
	hasUnseenFailures := !seen.Job.Foreign && seen.Job.Failed > 0 && len(seen.Pods.Failures) == 0
	return seen.Pods.HasLivePods() || hasUnseenFailures
}

// explainFailure returns nil if nothing is known beyond the Job's condition.
func explainFailure(seen *Observation, ending *state.Ending, rootCause *state.FailedAttempt) *diagnose.Explanation {
	if seen.isWorkload() {
		return explainWorkloadFailure(seen, ending, rootCause)
	}
	var explanation diagnose.Explanation
	indexes, fatal := seen.Job.FailedIndexes, fatalCondition.FindStringSubmatch(ending.Message)
	switch {
	case ending.Reason == batchv1.JobReasonDeadlineExceeded:
		explanation = explainDeadline(seen, rootCause)
	case fatal != nil && !isOwnFailureOf(rootCause, fatal[1]):
		explanation = explainFatalCondition(seen, fatal[1], fatal[2])
	case rootCause != nil:
		explanation = seen.explain(rootCause)
	case indexes != "" && ending.Reason != "":
		explanation.Cause = event.Cause{Reason: ending.Reason, Hint: "Read the logs of those indexes' Pods."}
		if seen.isAboutToLose("") {
			explanation.Cause.Hint = "The Pods go with the Job: look for those indexes where your cluster's logs are collected."
		}
	default:
		return nil
	}
	explanation.Cause.FailedIndexes = indexes
	if indexes != "" {
		noun := "index "
		if strings.ContainsAny(indexes, ",-") {
			noun = "indexes "
		}
		explanation.Sentence = strings.TrimSuffix(noun+clip.Bytes.Head(indexes, scrub.MaxNameBytes/4)+" failed: "+explanation.Sentence, ": ")
	}
	return &explanation
}

// isOwnFailureOf reports whether failure, which may be nil, is of that Pod and is more than its deletion.
func isOwnFailureOf(failure *state.FailedAttempt, podName string) bool {
	return failure != nil && !failure.IsDeletion() && failure.Cause.Pod == podName
}

// explainFatalCondition is for a Pod that shows no failure of its own: whatever sets such a condition usually deletes the Pod, to make it fail.
func explainFatalCondition(seen *Observation, podName, condition string) diagnose.Explanation {
	var deletion *state.Failure
	if attempt := seen.Pods.LastFailure(func(f *state.FailedAttempt) bool { return f.IsDeletion() && f.Cause.Pod == podName }); attempt != nil {
		deletion = &attempt.Failure
	}
	explanation := diagnose.ExplainFatalCondition(scrub.Name(podName), scrub.Name(condition), deletion)
	explanation.Cause.PodGone = true
	return explanation
}

// explainDeadline says what the Job was doing when its time ran out. The kill that follows is no part of it.
func explainDeadline(seen *Observation, stop *state.FailedAttempt) diagnose.Explanation {
	const longer = "Raise activeDeadlineSeconds, or find out why the work is slow."
	var cause event.Cause
	var doing []string
	if stop != nil {
		cause, doing = stop.Cause, []string{stop.Doing}
		cause.PodGone = true
	} else if refusal := seen.refusal(); refusal != nil {
		explanation := diagnose.ExplainWaiting(refusal, state.Pod{})
		cause, doing = explanation.Cause, []string{explanation.Sentence}
	}
	failure := seen.Pods.LastFailure(func(f *state.FailedAttempt) bool { return !f.IsDeletion() })
	isUntold := failure != nil && (stop == nil || !diagnose.TellsOf(stop, failure))
	if isUntold {
		doing = append(doing, "before that, "+seen.explain(failure).Sentence)
	}
	cause.Reason, cause.Message = batchv1.JobReasonDeadlineExceeded, clip.Bytes.Head(strings.Join(doing, "; "), scrub.MaxMessageBytes)
	if cause.Hint == "" {
		cause.Hint = longer
	}
	sentence := "it ran out of time"
	if cause.Message != "" {
		sentence += ": " + cause.Message
	}
	return diagnose.Explanation{Cause: cause, Sentence: sentence}
}
