package diagnose

import (
	"time"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	reasonPostStartHook = "PostStartHookError"
	warningPostStart    = "FailedPostStartHook"
	hookHint            = "Correct the hook: the kubelet kills a container whose hook fails."
)

// BlameHook makes the container's postStart hook the cause, if the latest warning about its Pod says that the hook failed.
// The Pod's status shows only the kill that follows.
func BlameHook(f *state.Failure, warning Warning) bool {
	// The kubelet throttles its Events, so in a crash loop the latest may be about an earlier start.
	const briefRun = time.Minute
	isThisRun := !warning.Last.Before(f.At.Add(-f.RanFor)) || f.RanFor < briefRun
	isOfItsHook := warning.Reason == warningPostStart && warning.Container == f.Cause.Container
	explainsKill := isOfItsHook && isThisRun && !warning.First.After(f.At)
	if !f.MayBeHook || !explainsKill {
		return false
	}
	f.Cause.Reason, f.Cause.ExitCode, f.Cause.Signal = reasonPostStartHook, nil, ""
	return true
}
