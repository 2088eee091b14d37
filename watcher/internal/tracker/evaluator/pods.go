package evaluator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// podOwners implements pods.Jobs.
type podOwners struct{ e *Evaluator }

func (o podOwners) Get(uid string) *state.Job {
	if entry := o.e.roster.ByPodKey(uid); entry != nil {
		return entry.Job
	}
	return nil
}

func (o podOwners) WantsPod(pod *diagnose.Observation) bool {
	if entry := o.e.roster.ByPodKey(pod.JobUID); entry != nil {
		return entry.Verdict == nil && entry.Job.Namespace == pod.Namespace
	}
	watch := o.e.roster.WatchOn(pod.Kind, pod.Namespace)
	feeds := o.e.feeds[watch]
	// The watch on Pods goes on while that on a workload's kind is refused, and will not show this Pod again.
	mayBeShown := pod.JobUID != "" && (pod.Kind != "" || feeds.Of(rules.JobFeed) != rules.Refused)
	return mayBeShown && o.e.roster.MayBeAhead(watch, pod.JobUID, pod.CreatedAt)
}

func (o podOwners) MayWantResult(job *state.Job) bool {
	return o.e.mayWantResult(job, new(o.e.annotationsOf(job)))
}

// ObservePod takes a change from a watch on Pods.
func (e *Evaluator) ObservePod(watch string, change k8swatch.EventType, observed diagnose.Observation, now time.Time) (out Output) {
	e.roster.AdvancePods(watch, observed.Version)
	e.reviewJob(&out, e.pods.Observe(podOwners{e}, change, observed, now), now)
	if observed.Kind != "" {
		e.timers.setIfSooner(straysTimer, now.Add(strayAfter))
	}
	if change == k8swatch.Deleted && e.board != nil && e.board.SetPodGone(types.NamespacedName{Namespace: observed.Namespace, Name: observed.Name}) {
		e.commit(&out, nil, now)
	}
	return out
}

// strayAfter is how long a Pod with a kind's label is kept for a run that the watch has not shown.
const strayAfter = time.Minute

// forgetStrays drops the Pods that have a kind's label and belong to no run, such as those of a RayService.
// While the kind cannot be watched, it keeps only what a list of Pods would show.
func (e *Evaluator) forgetStrays(now time.Time) {
	e.pods.ForgetFunc(func(key string, summary *state.PodSummary) bool {
		if summary.Kind == "" || e.roster.ByPodKey(key) != nil {
			return false
		}
		feeds := e.feeds[e.roster.WatchOn(summary.Kind, summary.Namespace)]
		isStray := feeds.HasPassed(summary.CreatedAt.Add(strayAfter), now) || feeds.Of(rules.JobFeed) == rules.Refused && !hasPodToBlame(summary)
		if !isStray {
			e.timers.setIfSooner(straysTimer, now.Add(strayAfter))
		}
		return isStray
	})
}

func hasPodToBlame(summary *state.PodSummary) bool {
	return len(summary.Unfinished) > 0 || slices.ContainsFunc(summary.Failures, func(f state.FailedAttempt) bool { return !f.Cause.PodGone })
}

// PodListing gathers a list of Pods, in place of a watch.
type PodListing struct {
	*pods.Listing
	evaluator *Evaluator
	watch     string
	// unlisted has the Pods that alerts name, and that no page has had yet. It is nil before the first page.
	unlisted map[types.NamespacedName]bool
}

// ListPods starts a list. Nothing changes until it is finished.
func (e *Evaluator) ListPods(watch string) *PodListing {
	return &PodListing{Listing: e.pods.BeginListing(podOwners{e}, watch), evaluator: e, watch: watch}
}

// Add takes one page.
func (l *PodListing) Add(page []diagnose.Observation) {
	if board := l.evaluator.board; board != nil && l.unlisted == nil {
		l.unlisted = board.PodsNamed(func(namespace string) bool { return state.Sees(l.watch, namespace) })
	}
	for i := range page {
		delete(l.unlisted, types.NamespacedName{Namespace: page[i].Namespace, Name: page[i].Name})
	}
	l.Listing.Add(page)
}

// Finish runs the rules on what was missed, and moves the cursor to version.
func (l *PodListing) Finish(version string, now time.Time) (out Output) {
	e := l.evaluator
	l.Add(nil) // a list may have no page
	isFirstList := e.roster.Cursor(l.watch).Pods == ""
	e.roster.AdvancePods(l.watch, version)
	for _, uid := range l.Listing.Finish(isFirstList, now) {
		e.reviewJob(&out, uid, now)
	}
	if len(e.opts.Scope.Kinds) > 0 {
		e.timers.setIfSooner(straysTimer, now.Add(strayAfter))
	}
	byName := func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }
	for _, pod := range slices.SortedFunc(maps.Keys(l.unlisted), byName) {
		e.board.SetPodGone(pod)
		e.commit(&out, nil, now)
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
