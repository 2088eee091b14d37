package detect

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// causeWait is how long an event may wait for its cause: the watches on Jobs and Pods keep no order with each other.
const causeWait = 2 * time.Second

// findCulprit returns the failure that best explains how the Job ended, or nil.
func findCulprit(seen *sighting, ending *Ending) *Failure {
	isOwn := func(f *Failure) bool { return !f.isStop() }
	preferences := []func(*Failure) bool{
		func(f *Failure) bool { return isOwn(f) && strings.Contains(ending.Message, "/"+f.Cause.Pod+" ") }, // a podFailurePolicy names it
		func(f *Failure) bool { return isOwn(f) && hasIndex(seen.job.FailedIndexes, f.Index) },
		isOwn,
		(*Failure).isStop,
	}
	if ending.Reason == batchv1.JobReasonDeadlineExceeded {
		preferences = []func(*Failure) bool{func(f *Failure) bool { return f.isStop() && f.Retry == 0 && !f.At.Before(seen.job.StartedAt) }}
	}
	for _, suits := range preferences {
		if failure := seen.work.latest(suits); failure != nil {
			return failure
		}
	}
	return nil
}

func (w *Work) latest(suits func(*Failure) bool) *Failure {
	for i := range slices.Backward(w.Failures) {
		if suits(&w.Failures[i]) {
			return &w.Failures[i]
		}
	}
	return nil
}

// mayYetLearnMore reports whether a failed Job's cause is worth a wait.
func mayYetLearnMore(seen *sighting, culprit *Failure, foundEnded bool) bool {
	switch pods := seen.feeds.states[Pods]; {
	case seen.muted, seen.hurried, pods == Refused:
		return false
	case culprit != nil && seen.awaitsLog(culprit):
		return true
	case pods == Behind:
		return culprit == nil || !seen.work.isSettled()
	case foundEnded: // a while ago, so its Pods have no more to say than they have
		return false
	}
	hadPods := !seen.job.Foreign && seen.job.Failed > 0
	return !seen.work.isSettled() || len(seen.work.Failures) == 0 && hadPods
}

// explainFailure returns nil if nothing is known beyond the Job's condition.
func explainFailure(seen *sighting, ending *Ending, culprit *Failure) *diagnose.Explanation {
	var explanation diagnose.Explanation
	indexes := seen.job.FailedIndexes
	switch {
	case ending.Reason == batchv1.JobReasonDeadlineExceeded:
		explanation = explainDeadline(seen, culprit)
	case culprit != nil:
		explanation = culprit.Explain()
	case indexes != "" && ending.Reason != "":
		explanation = diagnose.Explanation{Cause: event.Cause{Reason: ending.Reason, Hint: "Read the logs of those indexes' Pods."}, Sentence: ending.Message}
	default:
		return nil
	}
	if explanation.Cause.FailedIndexes = indexes; indexes != "" {
		noun := "index "
		if strings.ContainsAny(indexes, ",-") {
			noun = "indexes "
		}
		explanation.Sentence = noun + scrub.Head(indexes, maxNameBytes/4) + " failed: " + explanation.Sentence
	}
	return &explanation
}

// explainDeadline says what the Job was doing when its time ran out. The kill that follows is no part of it.
func explainDeadline(seen *sighting, stop *Failure) diagnose.Explanation {
	const longer = "Raise activeDeadlineSeconds, or find out why the work is slow."
	var cause event.Cause
	var doing []string
	if stop != nil {
		cause, doing = stop.Cause, []string{stop.Doing}
	} else if refusal := seen.refusal(); refusal != nil {
		explanation := refusal.Explain(diagnose.Pod{})
		cause, doing = explanation.Cause, []string{explanation.Sentence}
	}
	if failure := seen.work.latest(func(f *Failure) bool { return !f.isStop() }); failure != nil {
		doing = append(doing, "before that, "+failure.Explain().Sentence)
	}
	cause.Reason, cause.Message = batchv1.JobReasonDeadlineExceeded, scrub.Head(strings.Join(doing, "; "), maxMessageBytes)
	if cause.Hint == "" {
		cause.Hint = longer
	}
	sentence := "it ran out of time"
	if cause.Message != "" {
		sentence += ": " + cause.Message
	}
	return diagnose.Explanation{Cause: cause, Sentence: sentence}
}
