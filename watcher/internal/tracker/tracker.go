package tracker

import (
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const (
	// detailWait keeps a slow list of CronJobs or Pods from using up the Jobs' watch history.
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
	accept func(event.Notice)
	// listener is nil unless the Tracker is a leader's.
	listener    Listener
	reader      *reader
	rescheduled chan struct{}
	health      watchHealth

	mu sync.Mutex
	// Evaluator may be used only under the lock, or before the feeds start.
	Evaluator *evaluator.Evaluator
	// urgent counts the changes that should be saved at once, and all counts every one.
	urgent, all uint64
	marks       *status.Marks // those in force
}

// NewTracker returns one that reads logs until ctx ends.
func (e *Env) NewTracker(ctx context.Context, saved state.State, accept func(event.Notice)) *Tracker {
	return e.newTracker(ctx, saved, accept, evaluator.Options{})
}

func (e *Env) newTracker(ctx context.Context, saved state.State, accept func(event.Notice), opts evaluator.Options) *Tracker {
	opts.Cluster, opts.Settings, opts.Scope, opts.ReportsAll = e.Config.Cluster, e.Config.Watch, e.Scope, e.ReportsAll
	t := &Tracker{Env: e, accept: accept, Evaluator: evaluator.New(saved, opts, time.Now()), rescheduled: make(chan struct{}, 1)}
	t.health.failing, t.health.absent = map[watchKey]FailingWatch{}, map[string]map[string]time.Time{}
	t.reader = newReader(ctx, t)
	return t
}

// Run follows every namespace until ctx ends. It calls ready when each is watched, or forbidden.
func (t *Tracker) Run(ctx context.Context, ready func()) {
	var running, starting sync.WaitGroup
	var cursors map[string]state.Cursor
	t.Locked(func() { cursors = t.Evaluator.Cursors() })
	running.Go(func() { t.runTimers(ctx) })
	for _, namespace := range t.Scope.Watches() {
		starting.Go(func() {
			// Children and Pods come first, so that what a workload has missed has its causes.
			t.startFeeds(ctx, &running, namespace, cursors[namespace])
			for i := range t.Config.Watch.Workloads {
				starting.Go(func() { t.startWorkload(ctx, &running, &t.Config.Watch.Workloads[i], namespace, cursors) })
			}
		})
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
	handler := func(kind rules.Feed) *feedHandler { return newFeedHandler(t, nil, namespace, kind) }
	cronJobs, warnings, pods := &cronJobFeed{handler(rules.CronJobFeed)}, &warningFeed{handler(rules.WarningFeed)}, newPodFeed(t, namespace)
	jobs := t.NewJobFeed(nil, namespace)
	watchTime, cronJobWatchTime := t.watchTimes()
	running.Go(func() { feed.Run(ctx, t.Cluster.Schedules(nil, namespace).Lasting(cronJobWatchTime), "", cronJobs) })
	running.Go(func() {
		if cursor.Reread {
			jobs.reread(ctx) // ahead of this feed, because the alarms wait for it and the verdicts do not
		}
		feed.Run(ctx, t.Cluster.WarningEvents(namespace), "", warnings)
	})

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

	running.Go(func() { feed.Run(ctx, t.Cluster.Runs(nil, namespace).Lasting(watchTime), cursor.Version, jobs) })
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
			if next := t.Evaluator.NextTick(); !next.IsZero() {
				// Deadlines are wall-clock times, and a timer does not count the time that a machine sleeps.
				due = time.After(min(time.Until(next), time.Minute))
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-t.rescheduled:
		case <-due:
			t.Locked(func() { t.publish(t.Evaluator.Tick(time.Now())) })
			clock.Sleep(ctx, tickPause)
		}
	}
}

// update shows the Evaluator a change, under the lock, and carries out what follows from it.
func (t *Tracker) update(change func() evaluator.Output) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.Evaluator.NextTick()
	t.publish(change())
	t.all++
	if !t.Evaluator.NextTick().Equal(next) {
		chans.Notify(t.rescheduled)
	}
}

// MarkUrgent asks for a commit soon, for a change outside the Tracker.
func (t *Tracker) MarkUrgent() {
	t.update(func() evaluator.Output { return evaluator.Output{Urgent: true} })
}

// publish passes on the events, and starts the reads. The caller holds the lock.
func (t *Tracker) publish(out evaluator.Output) {
	out.InOrder(func(n event.Notice) {
		t.Metrics.Events.WithLabelValues(n.Type.Short()).Inc()
		t.Log.Debug("event", "id", n.ID, "type", n.Type.Short(), "job", n.Subject)
		t.accept(n)
	}, t.publishAlert)
	if t.listener != nil {
		t.publishStatus(&out)
	}
	if out.Urgent || len(out.Events) > 0 {
		t.urgent++
	}
	t.reader.start(&out)
}

// Locked runs do while the state cannot change.
func (t *Tracker) Locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// Changes counts the changes that should be saved at once, and all of them. The caller holds the lock.
func (t *Tracker) Changes() (urgent, all uint64) { return t.urgent, t.all }
