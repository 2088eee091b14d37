package evaluator

import (
	"cmp"
	"maps"
	"time"

	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// podOwners implements pods.Jobs.
type podOwners struct{ e *Evaluator }

func (o podOwners) Get(uid string) *state.Job {
	if entry := o.e.roster.Get(uid); entry != nil {
		return entry.Job
	}
	return nil
}

func (o podOwners) WantsPod(pod *diagnose.Observation) bool {
	if entry := o.e.roster.Get(pod.JobUID); entry != nil {
		return entry.Verdict == nil && entry.Job.Namespace == pod.Namespace
	}
	feeds := o.e.feedsOf(pod.Namespace)
	mayBeShown := pod.JobUID != "" && feeds.Of(rules.JobFeed) != rules.Refused
	return mayBeShown && o.e.roster.MayBeAhead(pod.JobUID, pod.Namespace, pod.CreatedAt)
}

func (o podOwners) MayWantResult(job *state.Job) bool {
	return o.e.mayWantResult(job, new(o.e.annotationsOf(job)))
}

// ObservePod takes a change from a watch on Pods.
func (e *Evaluator) ObservePod(watch string, change k8swatch.EventType, observed diagnose.Observation, now time.Time) (out Output) {
	e.roster.AdvancePods(watch, observed.Version)
	e.reviewJob(&out, e.pods.Observe(podOwners{e}, change, observed, now), now)
	return out
}

// PodListing gathers a list of Pods, in place of a watch.
type PodListing struct {
	*pods.Listing
	evaluator *Evaluator
	watch     string
}

// ListPods starts a list. Nothing changes until it is finished.
func (e *Evaluator) ListPods(watch string) PodListing {
	return PodListing{e.pods.BeginListing(podOwners{e}, watch), e, watch}
}

// Finish runs the rules on what was missed, and moves the cursor to version.
func (l PodListing) Finish(version string, now time.Time) (out Output) {
	e := l.evaluator
	isFirstList := e.roster.Cursor(l.watch).Pods == ""
	e.roster.AdvancePods(l.watch, version)
	for _, uid := range l.Listing.Finish(isFirstList, now) {
		e.reviewJob(&out, uid, now)
	}
	return out
}

// ObserveWarning takes a Kubernetes Event, which is gone if it has expired.
func (e *Evaluator) ObserveWarning(warning diagnose.Warning, gone bool, now time.Time) (out Output) {
	e.observeWarning(&out, warning, gone, now)
	return out
}

// ObserveWarningList takes all the Events that a watch sees.
func (e *Evaluator) ObserveWarningList(watch string, listed []diagnose.Warning, now time.Time) (out Output) {
	maps.DeleteFunc(e.warnings, func(_ string, w diagnose.Warning) bool { return state.Sees(watch, w.Namespace) })
	for _, warning := range listed {
		e.observeWarning(&out, warning, false, now)
	}
	return out
}

func (e *Evaluator) observeWarning(out *Output, warning diagnose.Warning, gone bool, now time.Time) {
	switch latest := e.warnings[warning.About]; {
	case gone && latest.UID == warning.UID:
		delete(e.warnings, warning.About)
	case gone || warning.Last.Before(latest.Last):
		return
	default:
		e.warnings[warning.About] = warning
	}
	e.reviewJob(out, cmp.Or(e.pods.JobOf(warning.About), warning.About), now)
}
