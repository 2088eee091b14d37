package tracker

import (
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// feedHandler is what the handlers of all feeds share.
type feedHandler struct {
	*Tracker
	// described is nil for the feeds that Jobs have. watch names the watch on the runs.
	described        *config.Workload
	namespace, watch string
	kind             rules.Feed
	about            feedKind
	// ready is closed when there is no more reason to wait for the feed.
	ready     chan struct{}
	markReady func()
	// failingSince is zero while the feed works.
	failingSince time.Time
	// absentSince is zero unless its kind is not installed, and isAbsent means that the rules have been told so.
	absentSince time.Time
	isAbsent    bool
}

func newFeedHandler(t *Tracker, described *config.Workload, namespace string, kind rules.Feed) *feedHandler {
	ready := make(chan struct{})
	f := &feedHandler{
		Tracker: t, described: described, namespace: namespace, watch: namespace, kind: kind, about: feedKinds[kind],
		ready: ready, markReady: sync.OnceFunc(func() { close(ready) }),
	}
	if described != nil {
		f.watch, f.about = state.WatchOn(described.Type().String(), namespace), feedKindOf(described, kind)
	}
	return f
}

func (f *feedHandler) waitReady(ctx context.Context) {
	select {
	case <-f.ready:
	case <-ctx.Done():
	}
}

func (f *feedHandler) set(next rules.FeedState) {
	f.update(func() evaluator.Output {
		f.Evaluator.SetFeed(f.watch, f.kind, next, time.Now())
		return evaluator.Output{}
	})
	f.markReady()
}

func (f *feedHandler) Resuming(string) {}

func (f *feedHandler) Current(isCurrent bool) {
	if isCurrent {
		f.set(rules.Current)
	} else {
		f.set(rules.Behind)
	}
}
