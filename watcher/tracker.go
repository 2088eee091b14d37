package watcher

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

const (
	// detailWait keeps a slow list of CronJobs or Pods from using up the Jobs' history.
	detailWait = 5 * time.Second
	// tickPause gathers timers that fall close together, because each tick looks at all of them.
	tickPause = 50 * time.Millisecond
)

// tracker joins the feeds to the rules for one term.
//
// A change moves the cursor and hands over its events under one lock, and a snapshot takes
// the same lock. So no saved cursor is ever ahead of an event that is neither delivered nor saved.
type tracker struct {
	*watch
	accept         func(Notice)
	logs           *logReader
	rescheduled    chan struct{}
	failingWatches atomic.Int64

	mu    sync.Mutex
	known detect.Known
	// urgent counts the changes that should be saved at once, and all counts every one.
	urgent, all uint64
}

// newTracker returns one that reads logs until ctx ends.
func (w *watch) newTracker(ctx context.Context, known detect.Known, accept func(Notice)) *tracker {
	known.Begin(w.config.Cluster, w.config.Watch, w.scope, time.Now())
	t := &tracker{watch: w, accept: accept, known: known, rescheduled: make(chan struct{}, 1)}
	t.logs = newLogReader(ctx, t)
	return t
}

// run follows every namespace until ctx ends. It calls settled when each is watched, or forbidden.
func (t *tracker) run(ctx context.Context, settled func()) {
	var running, settling sync.WaitGroup
	var cursors map[string]detect.Cursor
	t.locked(func() { cursors = maps.Clone(t.known.Cursors) })
	running.Go(func() { t.keepTime(ctx) })
	for namespace, cursor := range cursors {
		settling.Go(func() { t.startFeeds(ctx, &running, namespace, cursor) })
	}
	if settling.Wait(); ctx.Err() == nil {
		settled()
	}
	running.Wait()
	t.logs.wait()
}

// startFeeds returns when the namespace's Jobs are watched, or forbidden.
func (t *tracker) startFeeds(ctx context.Context, running *sync.WaitGroup, namespace string, cursor detect.Cursor) {
	follow := func(kind detect.Feed) *follower { return newFollower(t, namespace, kind) }
	cronJobs, warnings, pods := &cronJobFeed{follow(detect.CronJobs)}, &warningFeed{follow(detect.Warnings)}, &podFeed{follow(detect.Pods)}
	jobs := t.newJobFeed(namespace)
	running.Go(func() {
		jobs.refreshOutdated(ctx) // here, so that the timers wait for it and the Jobs do not
		feed.Run(ctx, t.cluster.cronJobs(namespace), "", cronJobs)
	})
	running.Go(func() { feed.Run(ctx, t.warningsIn(namespace), "", warnings) })

	// Pods come first, so that what was missed has its causes. Only a first list must show which Jobs' Pods matter.
	running.Go(func() {
		select {
		case <-jobs.listed:
			feed.Run(ctx, t.cluster.pods(namespace), cursor.Pods, pods)
		case <-ctx.Done():
		}
	})
	patience, cancel := context.WithTimeout(ctx, detailWait)
	defer cancel()
	if cursor.Version != "" {
		jobs.markListed()
		pods.await(patience)
	}
	cronJobs.await(patience) // they may say that their Jobs are to be ignored

	running.Go(func() { feed.Run(ctx, t.cluster.jobs(namespace), cursor.Version, jobs) })
	jobs.await(ctx)
	select {
	case <-jobs.listed:
		patience, cancel := context.WithTimeout(ctx, detailWait)
		defer cancel()
		pods.await(patience)
	default:
	}
}

// keepTime runs the rules whose deadlines pass, until ctx ends.
func (t *tracker) keepTime(ctx context.Context) {
	for {
		var due <-chan time.Time
		t.locked(func() {
			if next := t.known.NextTick(); !next.IsZero() {
				// Deadlines are wall-clock times, and a timer does not count the time that a machine sleeps.
				due = time.After(min(time.Until(next), time.Minute))
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-t.rescheduled:
		case <-due:
			t.locked(func() { t.publish(t.known.Tick(time.Now())) })
			feed.Sleep(ctx, tickPause)
		}
	}
}

// update changes what is known. Events, or a true result, ask for a commit soon.
func (t *tracker) update(change func(*detect.Known) (notices []detect.Notice, urgent bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.known.NextTick()
	notices, urgent := change(&t.known)
	t.publish(notices)
	if t.all++; urgent && len(notices) == 0 {
		t.urgent++
	}
	if !t.known.NextTick().Equal(next) {
		nudge(t.rescheduled)
	}
}

// publish hands over what the rules have to say, and to ask for. The caller holds the lock.
func (t *tracker) publish(notices []detect.Notice) {
	for _, n := range notices {
		t.metrics.events.WithLabelValues(n.Type.Short()).Inc()
		t.log.Debug("event", "id", n.ID, "type", n.Type.Short(), "job", n.Subject)
		t.accept(Notice{n.Event, Hints(n.Hints)})
	}
	if len(notices) > 0 {
		t.urgent++
	}
	if tails, follow := t.known.TakeLogOrders(); len(tails)+len(follow) > 0 {
		t.logs.read(tails, follow)
	}
}

// locked runs do while nothing that is known changes.
func (t *tracker) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}
