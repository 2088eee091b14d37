package diagnose

import (
	"cmp"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Explanation is a cause with its hint, and the same as a clause for a summary.
type Explanation struct {
	Cause    event.Cause
	Sentence string
}

func containerName(name string, init bool) string {
	if init {
		return "init container " + name
	}
	return "container " + name
}

func withDetail(sentence, detail string) string {
	if detail == "" {
		return sentence
	}
	return sentence + ": " + detail
}

// ExplainFailure puts the failure into words.
func ExplainFailure(f *state.Failure) Explanation {
	cause, name := f.Cause, containerName(f.Cause.Container, f.Cause.Init)
	var sentence string
	switch {
	case cause.Reason == reasonOOMKilled && cause.ExitCode != nil:
		sentence, cause.Hint = explainOutOfMemory(f, name)
	case cause.ExitCode != nil:
		sentence, cause.Hint = explainExit(f, name)
	case cause.Reason == reasonPostStartHook:
		sentence, cause.Hint = "the postStart hook of "+name+" failed", hookHint
	case cause.Reason == reasonRestarted:
		sentence, cause.Hint = name+" failed and was restarted", "The node has kept no record of how that attempt ended."
	default:
		sentence, cause.Hint = explainDisruption(cause)
	}
	return Explanation{cause, withDetail(sentence, cause.Message)}
}

func explainOutOfMemory(f *state.Failure, name string) (sentence, hint string) {
	sentence = name + " ran out of memory"
	switch limit := f.Cause.MemoryLimit; {
	case limit == "":
		return sentence, "Raise the memory request of " + name + ", which has no limit of its own."
	case limit == f.PodMemoryLimit:
		return sentence + " (the Pod's limit is " + limit + ")", "Raise the memory limit in the Pod's resources, which its containers share."
	case f.PodMemoryLimit != "":
		return sentence + " (limit " + limit + ")", "Raise the memory limit of " + name + ", or the Pod's of " + f.PodMemoryLimit + ", which its containers share."
	default:
		return sentence + " (limit " + limit + ")", "Raise the memory limit of " + name + "."
	}
}

func explainExit(f *state.Failure, name string) (sentence, hint string) {
	const cannotExecute, notFound = 126, 127
	cause, code := &f.Cause, *f.Cause.ExitCode
	exited := fmt.Sprintf("%s exited with code %d", name, code)
	if cause.Signal != "" {
		exited += " (" + cause.Signal + ")"
	}
	switch {
	case cause.Reason == reasonStartError, cause.Reason == reasonCannotRun:
		return name + " could not be started", "Check the command of " + name + ", and that its image has that program."
	case code == cannotExecute, code == notFound:
		return exited, "A shell gives this code for a command that is missing or not executable; check the command and the image."
	case f.MayBeHook:
		return exited, "Something stopped " + name + "; look at its postStart hook, its liveness probe and its memory use."
	case isKill(code):
		return exited, "Something stopped " + name + "; look at its liveness probe and its memory use."
	case cause.PodGone && cause.LogTail != "":
		return exited, "The log goes with the Pod, so the cluster has no more of it than these last lines."
	case cause.PodGone:
		return exited, "The log goes with the Pod: look where your cluster's logs are collected, or set watch.logLines to get the last lines here."
	}
	return exited, event.ReadTheLog + name + "."
}

// ExplainFatalCondition describes a Pod whose condition matched a FailJob rule. deletion is the Pod's, or nil.
func ExplainFatalCondition(pod, condition string, deletion *state.Failure) Explanation {
	cause := event.Cause{Pod: pod}
	if deletion != nil {
		cause = deletion.Cause
		cause.Message = clip.Bytes.Head(deletion.Doing, scrub.MaxMessageBytes)
	}
	cause.Reason = batchv1.JobReasonPodFailurePolicy
	cause.Hint = cmp.Or(cause.Hint, "Find out what gave the Pod that condition, and why.")
	sentence := fmt.Sprintf("Pod %s has the condition %s, on which the podFailurePolicy fails the Job", pod, condition)
	return Explanation{cause, withDetail(sentence, cause.Message)}
}
