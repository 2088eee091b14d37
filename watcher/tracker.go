package watcher

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// cronJobsWait keeps a slow list of CronJobs from using up the Jobs' history.
const cronJobsWait = 5 * time.Second

// tracker joins the feeds to the rules for one term.
//
// A change moves the cursor and hands over its events under one lock, and a snapshot takes
// the same lock. So no saved cursor is ever ahead of an event that is neither delivered nor saved.
type tracker struct {
	*watch
	accept func(Notice)

	mu    sync.Mutex
	known detect.Known
	// urgent counts the changes that should be saved at once, and all counts every one.
	urgent, all uint64
}

func (w *watch) newTracker(known detect.Known, accept func(Notice)) *tracker {
	known.Cluster = w.config.Cluster
	known.Rescope(w.scope)
	return &tracker{watch: w, accept: accept, known: known}
}

// run follows every namespace until ctx ends. It calls settled when each is watched, or forbidden.
func (t *tracker) run(ctx context.Context, settled func()) {
	var running, settling sync.WaitGroup
	for namespace, cursor := range maps.Clone(t.known.Cursors) { // the feeds change the original
		settling.Add(1)
		done := sync.OnceFunc(settling.Done)
		cronJobsKnown := make(chan struct{})
		cronJobs := &cronJobFeed{tracker: t, namespace: namespace, settled: sync.OnceFunc(func() { close(cronJobsKnown) })}
		running.Go(func() {
			defer cronJobs.settled()
			feed.Run(ctx, t.cluster.cronJobs(namespace), "", cronJobs)
		})
		running.Go(func() {
			defer done()
			select {
			case <-cronJobsKnown: // they may say that their Jobs are to be ignored
			case <-time.After(cronJobsWait):
			}
			feed.Run(ctx, t.cluster.jobs(namespace), cursor.Version, &jobFeed{tracker: t, namespace: namespace, settled: done})
		})
	}
	if settling.Wait(); ctx.Err() == nil {
		settled()
	}
	running.Wait()
	<-ctx.Done()
}

// update changes what is known. Events, or a true result, ask for a commit soon.
func (t *tracker) update(change func(*detect.Known) (events []event.Event, urgent bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	events, urgent := change(&t.known)
	for _, e := range events {
		t.metrics.events.WithLabelValues(e.Type.Short()).Inc()
		t.log.Debug("event", "id", e.ID, "type", e.Type.Short(), "job", e.Subject)
		t.accept(Notice{Event: e})
	}
	t.all++
	if urgent || len(events) > 0 {
		t.urgent++
	}
}

// locked runs do while nothing that is known changes.
func (t *tracker) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}
