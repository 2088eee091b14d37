package tracker

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/chans"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/metrics"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// detailWait keeps a slow list of CronJobs or Pods from using up the Jobs' history.
	detailWait = 5 * time.Second
	// tickPause gathers timers that fall close together, because each tick looks at all of them.
	tickPause = 50 * time.Millisecond
)

// Tracker joins the feeds to the rules for one term.
//
// A change moves the cursor and hands over its events under one lock, and a snapshot takes
// the same lock. So no saved cursor is ever ahead of an event that is neither delivered nor saved.
type Tracker struct {
	*Env
	accept      func(event.Notice)
	reader      *reader
	rescheduled chan struct{}
	health      watchHealth

	mu sync.Mutex
	// Detector may be used only under the lock, or before the feeds start.
	Detector *detect.Detector
	// urgent counts the changes that should be saved at once, and all counts every one.
	urgent, all uint64
}

// NewTracker returns one that reads logs until ctx ends.
func (e *Env) NewTracker(ctx context.Context, saved state.State, accept func(event.Notice)) *Tracker {
	detector := detect.New(saved, e.Config.Cluster, e.Config.Watch, e.Scope, time.Now())
	t := &Tracker{Env: e, accept: accept, Detector: detector, rescheduled: make(chan struct{}, 1)}
	t.health.failing = map[watchKey]FailingWatch{}
	t.reader = newReader(ctx, t)
	return t
}

// Run follows every namespace until ctx ends. It calls ready when each is watched, or forbidden.
func (t *Tracker) Run(ctx context.Context, ready func()) {
	var running, starting sync.WaitGroup
	var cursors map[string]state.Cursor
	t.Locked(func() { cursors = maps.Clone(t.Detector.State.Cursors) })
	running.Go(func() { t.runTimers(ctx) })
	for namespace, cursor := range cursors {
		starting.Go(func() { t.startFeeds(ctx, &running, namespace, cursor) })
	}
	starting.Wait()
	if ctx.Err() == nil {
		ready()
	}
	running.Wait()
	t.reader.wait()
}

// startFeeds returns when the namespace's Jobs are watched, or forbidden.
func (t *Tracker) startFeeds(ctx context.Context, running *sync.WaitGroup, namespace string, cursor state.Cursor) {
	handler := func(kind detect.Feed) *feedHandler { return newFeedHandler(t, namespace, kind) }
	cronJobs, warnings, pods := &cronJobFeed{handler(detect.CronJobFeed)}, &warningFeed{handler(detect.WarningFeed)}, &podFeed{handler(detect.PodFeed)}
	jobs := t.NewJobFeed(namespace)
	watchTime, cronJobWatchTime := t.watchTimes()
	running.Go(func() {
		jobs.refreshOutdated(ctx) // here, so that the timers wait for it and the Jobs do not
		feed.Run(ctx, t.Cluster.CronJobs(namespace).Lasting(cronJobWatchTime), "", cronJobs)
	})
	running.Go(func() { feed.Run(ctx, t.Cluster.WarningEvents(namespace), "", warnings) })

	// Pods come first, so that what was missed has its causes. Only a first list must show which Jobs' Pods matter.
	running.Go(func() {
		select {
		case <-jobs.listed:
			feed.Run(ctx, t.Cluster.Pods(namespace).Lasting(watchTime), cursor.Pods, pods)
		case <-ctx.Done():
		}
	})
	bounded, cancel := context.WithTimeout(ctx, detailWait)
	defer cancel()
	if cursor.Version != "" {
		jobs.markListed()
		pods.waitReady(bounded)
	}
	cronJobs.waitReady(bounded) // they may say that their Jobs are to be ignored

	running.Go(func() { feed.Run(ctx, t.Cluster.Jobs(namespace).Lasting(watchTime), cursor.Version, jobs) })
	jobs.waitReady(ctx)
	select {
	case <-jobs.listed:
		bounded, cancel := context.WithTimeout(ctx, detailWait)
		defer cancel()
		pods.waitReady(bounded)
	default:
	}
}

// runTimers runs the rules whose deadlines pass, until ctx ends.
func (t *Tracker) runTimers(ctx context.Context) {
	for {
		var due <-chan time.Time
		t.Locked(func() {
			if next := t.Detector.NextTick(); !next.IsZero() {
				// Deadlines are wall-clock times, and a timer does not count the time that a machine sleeps.
				due = time.After(min(time.Until(next), time.Minute))
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-t.rescheduled:
		case <-due:
			t.Locked(func() { t.publish(t.Detector.Tick(time.Now())) })
			clock.Sleep(ctx, tickPause)
		}
	}
}

// Update changes the state. Events, or a true result, ask for a commit soon.
func (t *Tracker) Update(change func(*detect.Detector) (notices []event.Notice, urgent bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.Detector.NextTick()
	notices, urgent := change(t.Detector)
	t.publish(notices)
	t.all++
	if urgent && len(notices) == 0 {
		t.urgent++
	}
	if !t.Detector.NextTick().Equal(next) {
		chans.Notify(t.rescheduled)
	}
}

// publish passes on the rules' events and their requests. The caller holds the lock.
func (t *Tracker) publish(notices []event.Notice) {
	for _, n := range notices {
		t.Metrics.Events.WithLabelValues(n.Type.Short()).Inc()
		t.Log.Debug("event", "id", n.ID, "type", n.Type.Short(), "job", n.Subject)
		t.accept(n)
	}
	if len(notices) > 0 {
		t.urgent++
	}
	if tails, follow := t.Detector.Logs.TakeRequests(); len(tails)+len(follow) > 0 {
		t.reader.readLogs(tails, follow)
	}
	for _, lookup := range t.Detector.Lookups.Take() {
		t.reader.lookUp(lookup)
	}
}

// Locked runs do while the state cannot change.
func (t *Tracker) Locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// LeaderStatus is for a scrape of the metrics.
func (t *Tracker) LeaderStatus() metrics.LeaderStatus {
	status := metrics.LeaderStatus{FailingWatches: t.countFailingWatches()}
	t.Locked(func() {
		for _, series := range t.Detector.SeriesStatuses(time.Now()) {
			status.Series = append(status.Series, metrics.SeriesStatus(series))
		}
	})
	return status
}

// Changes counts the changes that should be saved at once, and all of them. The caller holds the lock.
func (t *Tracker) Changes() (urgent, all uint64) { return t.urgent, t.all }
