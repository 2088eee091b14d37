package tracker

import (
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// feedHandler is what the handlers of all feeds share.
type feedHandler struct {
	*Tracker
	namespace string
	kind      rules.Feed
	// ready is closed when there is no more reason to wait for the feed.
	ready     chan struct{}
	markReady func()
	// failingSince is zero while the feed works.
	failingSince time.Time
}

func newFeedHandler(t *Tracker, namespace string, kind rules.Feed) *feedHandler {
	ready := make(chan struct{})
	return &feedHandler{Tracker: t, namespace: namespace, kind: kind, ready: ready, markReady: sync.OnceFunc(func() { close(ready) })}
}

func (f *feedHandler) waitReady(ctx context.Context) {
	select {
	case <-f.ready:
	case <-ctx.Done():
	}
}

func (f *feedHandler) set(next rules.FeedState) {
	f.update(func() evaluator.Output {
		f.Evaluator.SetFeed(f.namespace, f.kind, next, time.Now())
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
