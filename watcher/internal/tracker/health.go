package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
)

// failureGrace is how long the rules wait for a feed that fails alone. Then they do without it.
const failureGrace = 5 * time.Second

// feedKind is how messages and metrics speak of a kind of feed.
type feedKind struct {
	resource, title string
	needed          kube.Permission
	// consequence is what goes unreported without it.
	consequence string
}

const jobsResource = "jobs"

var feedKinds = map[rules.Feed]feedKind{
	rules.JobFeed:     {jobsResource, "Jobs", kube.ReadJobs, "nothing is reported"},
	rules.PodFeed:     {"pods", "Pods", kube.ReadPods, "failures have no cause, and retries and most stuck Jobs go unreported"},
	rules.CronJobFeed: {"cronjobs", "CronJobs", kube.ReadCronJobs, "their annotations may have no effect, and missed runs go unreported"},
	rules.WarningFeed: {"events", "Events", kube.ReadEvents, "a Job whose Pods are refused is not reported as stuck, " +
		"and one that vanishes during an outage may be reported as lost, or not at all"},
}

// feedKindOf is for the feed on a workload's runs or on its schedules.
func feedKindOf(described *config.Workload, kind rules.Feed) feedKind {
	t, consequence := described.Type(), "none of them is reported"
	if kind == rules.CronJobFeed {
		t, consequence = described.ScheduleType(), feedKinds[kind].consequence
	}
	return feedKind{kube.Read(t).Resource, t.String(), kube.Read(t), consequence}
}

// FailingWatch is a watch that should work and does not.
type FailingWatch struct {
	Resource, Namespace string
	Since               time.Time

	about feedKind
	err   error
}

func (w FailingWatch) String() string {
	kind, where := w.about, "any namespace"
	if w.Namespace != "" {
		where = "namespace " + w.Namespace
	}
	return fmt.Sprintf("cannot watch %s in %s, so %s: %v", kind.title, where, kind.consequence, w.err)
}

// IsOutage reports whether the API server does not serve Jobs, as opposed to forbidding them.
func (w FailingWatch) IsOutage() bool {
	return w.Resource == jobsResource && !apierrors.IsForbidden(w.err)
}

type watchKey struct{ resource, namespace string }

func (f *feedHandler) key() watchKey { return watchKey{f.about.resource, f.namespace} }

func (f *feedHandler) failure(err error) FailingWatch {
	return FailingWatch{f.about.resource, f.namespace, f.failingSince, f.about, err}
}

// watchHealth has a lock of its own, so that a renewal of the Lease never waits for the rules.
type watchHealth struct {
	mu      sync.Mutex
	failing map[watchKey]FailingWatch
	// absent holds, by kind and then by namespace, since when a kind has not been installed.
	absent map[string]map[string]time.Time
}

// set records a failure, which has no error if the watch works, and reports whether the watch was failing before.
func (h *watchHealth) set(key watchKey, failure FailingWatch) (wasFailing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, wasFailing = h.failing[key]
	if failure.err == nil {
		delete(h.failing, key)
	} else {
		h.failing[key] = failure
	}
	return wasFailing
}

// setAbsent takes the zero time for a kind that is installed. It reports whether this was the first namespace to lack the kind, or the last.
func (h *watchHealth) setAbsent(kind, namespace string, since time.Time) (isNews bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasAbsent := len(h.absent[kind]) > 0
	if h.absent[kind] == nil {
		h.absent[kind] = map[string]time.Time{}
	}
	if h.absent[kind][namespace] = since; since.IsZero() {
		delete(h.absent[kind], namespace)
	}
	return wasAbsent != (len(h.absent[kind]) > 0)
}

// AbsentKinds returns, by their names, since when the kinds to watch have not been installed.
func (t *Tracker) AbsentKinds() map[string]time.Time {
	t.health.mu.Lock()
	defer t.health.mu.Unlock()
	kinds := map[string]time.Time{}
	for kind, namespaces := range t.health.absent {
		for _, since := range namespaces {
			kinds[kind] = clock.EarlierSet(kinds[kind], since)
		}
	}
	return kinds
}

func (h *watchHealth) isFailing(key watchKey) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, isFailing := h.failing[key]
	return isFailing
}

// FailingWatches lists those on Jobs first. One of them stands for all watches of its namespace.
func (t *Tracker) FailingWatches() (watches []FailingWatch) {
	t.health.mu.Lock()
	defer t.health.mu.Unlock()
	for key, w := range t.health.failing {
		if _, lacksJobs := t.health.failing[watchKey{jobsResource, key.namespace}]; !lacksJobs || key.resource == jobsResource {
			watches = append(watches, w)
		}
	}
	rank := func(w FailingWatch) string {
		if w.Resource == jobsResource {
			return ""
		}
		return w.Resource
	}
	slices.SortFunc(watches, func(a, b FailingWatch) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Namespace, b.Namespace))
	})
	return watches
}

// SeesAll reports whether no watch fails, and those on runs have caught up.
func (t *Tracker) SeesAll() (seesAll bool) {
	t.Locked(func() { seesAll = !t.Evaluator.IsBehind() })
	return seesAll && len(t.FailingWatches()) == 0
}

func (t *Tracker) countFailingWatches() map[string]int {
	counts := map[string]int{}
	for _, kind := range feedKinds {
		counts[kind.resource] = 0
	}
	for _, w := range t.FailingWatches() {
		counts[w.Resource]++
	}
	return counts
}

// noteHealth keeps failingSince, and returns err with what to do about it.
func (f *feedHandler) noteHealth(err error) error {
	switch {
	case err == nil:
		f.failingSince = time.Time{}
	case errors.Is(err, feed.ErrSlow):
		f.failingSince = cmp.Or(f.failingSince, time.Now().Add(-feed.SlowRequest))
		return err
	default:
		f.failingSince = cmp.Or(f.failingSince, time.Now())
	}
	return f.about.needed.Explain(err, f.namespace)
}

// Health implements feed.Handler for the feeds that the rules can do without.
func (f *feedHandler) Health(err error) {
	kind, key := f.about, f.key()
	switch {
	case err == nil:
		if f.health.set(key, f.failure(f.noteHealth(nil))) {
			f.Log.Info("watching "+kind.title+" again", "namespace", displayName(f.namespace))
			f.Warnings.Forget(kind.needed.Resource)
		}
	case apierrors.IsForbidden(err): // no retry mends this, so it gets no grace
		explained := f.noteHealth(err)
		if !f.health.set(key, f.failure(explained)) {
			f.warnOfRefusal(kind, f.namespace, err)
		}
		f.set(rules.Refused)
	default:
		f.markReady()
		explained := f.noteHealth(err)
		isOutage := f.health.isFailing(watchKey{jobsResource, f.namespace}) // which the watch on Jobs reports
		if isOutage || time.Since(f.failingSince) < failureGrace {
			return
		}
		f.set(rules.Refused)
		if !f.health.set(key, f.failure(explained)) {
			f.Log.Error("cannot watch "+kind.title+", so "+kind.consequence+"; retrying", "namespace", displayName(f.namespace), "err", explained)
		}
	}
}

func (e *Env) warnOfRefusal(kind feedKind, namespace string, err error) {
	e.Warnings.Once(kind.needed.Resource, "cannot read "+kind.title+", so "+kind.consequence, "err", kind.needed.Explain(err, namespace))
}
