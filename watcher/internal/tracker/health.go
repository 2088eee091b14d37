package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

var feedKinds = map[rules.Feed]feedKind{
	rules.JobFeed:     {"jobs", "Jobs", kube.ReadJobs, "nothing is reported"},
	rules.PodFeed:     {"pods", "Pods", kube.ReadPods, "failures have no cause, and retries and most stuck Jobs go unreported"},
	rules.CronJobFeed: {"cronjobs", "CronJobs", kube.ReadCronJobs, "their annotations may have no effect, and missed runs go unreported"},
	rules.WarningFeed: {"events", "Events", kube.ReadEvents, "a Job whose Pods are refused is not reported as stuck, " +
		"and one that vanishes during an outage may be reported as lost, or not at all"},
}

// FailingWatch is a watch that should work and does not.
type FailingWatch struct {
	Resource, Namespace string
	Since               time.Time

	kind rules.Feed
	err  error
}

func (w FailingWatch) String() string {
	kind, where := feedKinds[w.kind], "any namespace"
	if w.Namespace != "" {
		where = "namespace " + w.Namespace
	}
	return fmt.Sprintf("cannot watch %s in %s, so %s: %v", kind.title, where, kind.consequence, w.err)
}

// IsOutage reports whether the API server does not serve Jobs, as opposed to forbidding them.
func (w FailingWatch) IsOutage() bool {
	return w.kind == rules.JobFeed && !apierrors.IsForbidden(w.err)
}

type watchKey struct {
	kind      rules.Feed
	namespace string
}

// watchHealth has a lock of its own, so that a renewal of the Lease never waits for the rules.
type watchHealth struct {
	mu      sync.Mutex
	failing map[watchKey]FailingWatch
}

// set records err, which may be nil, and reports whether the watch was failing before.
func (h *watchHealth) set(key watchKey, since time.Time, err error) (wasFailing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, wasFailing = h.failing[key]
	if err == nil {
		delete(h.failing, key)
	} else {
		h.failing[key] = FailingWatch{feedKinds[key.kind].resource, key.namespace, since, key.kind, err}
	}
	return wasFailing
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
		if _, lacksJobs := t.health.failing[watchKey{rules.JobFeed, key.namespace}]; !lacksJobs || key.kind == rules.JobFeed {
			watches = append(watches, w)
		}
	}
	slices.SortFunc(watches, func(a, b FailingWatch) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.Namespace, b.Namespace))
	})
	return watches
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
	return feedKinds[f.kind].needed.Explain(err, f.namespace)
}

// Health implements feed.Handler for the feeds that the rules can do without.
func (f *feedHandler) Health(err error) {
	kind, key := feedKinds[f.kind], watchKey{f.kind, f.namespace}
	switch {
	case err == nil:
		if f.health.set(key, time.Time{}, f.noteHealth(nil)) {
			f.Log.Info("watching "+kind.title+" again", "namespace", displayName(f.namespace))
			f.Warnings.Forget(kind.needed.Resource)
		}
	case apierrors.IsForbidden(err): // no retry mends this, so it gets no grace
		explained := f.noteHealth(err)
		if !f.health.set(key, f.failingSince, explained) {
			f.warnOfRefusal(f.kind, f.namespace, err)
		}
		f.set(rules.Refused)
	default:
		f.markReady()
		explained := f.noteHealth(err)
		isOutage := f.health.isFailing(watchKey{rules.JobFeed, f.namespace}) // which the watch on Jobs reports
		if isOutage || time.Since(f.failingSince) < failureGrace {
			return
		}
		f.set(rules.Refused)
		if !f.health.set(key, f.failingSince, explained) {
			f.Log.Error("cannot watch "+kind.title+", so "+kind.consequence+"; retrying", "namespace", displayName(f.namespace), "err", explained)
		}
	}
}

func (e *Env) warnOfRefusal(refused rules.Feed, namespace string, err error) {
	kind := feedKinds[refused]
	e.Warnings.Once(kind.needed.Resource, "cannot read "+kind.title+", so "+kind.consequence, "err", kind.needed.Explain(err, namespace))
}
