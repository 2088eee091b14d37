package dispatch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// A history whose oldest pending event has waited this long is behind.
const behindAfter = 30 * time.Second

// Watching says whether the leader sees all that it should. While it does not, a history does not claim to be up to date.
func (d *Dispatcher) Watching(seesAll bool) { d.isBlind.Store(!seesAll) }

// ActThrough lets people act on alerts from a sink. Call it before Run.
func (d *Dispatcher) ActThrough(actor event.Actor) { d.actor = actor }

// lead runs what a sink does only on the leader, until ctx ends. After a reload the new sink's work begins once the old one's has ended.
func (d *Dispatcher) lead(ctx context.Context, o *outlet) {
	for ctx.Err() == nil {
		d.mu.RLock()
		r, replaced := o.route, o.replaced
		d.mu.RUnlock()
		var running sync.WaitGroup
		child, cancel := context.WithCancel(ctx)
		work := fenced{child, ctx}
		if r != nil && r.Runnable != nil {
			running.Go(func() { r.Runnable.Lead(work, d.leader(o, r)) })
		}
		if r != nil && r.Recorder != nil {
			running.Go(func() { o.records.Write(work, r.Recorder) })
		}
		if r != nil && r.Keeper != nil {
			running.Go(func() { d.giveStatuses(work, o, r.Instance) })
		}
		select {
		case <-ctx.Done():
		case <-replaced:
		}
		cancel()
		running.Wait()
	}
}

func (d *Dispatcher) leader(o *outlet, r *route.Route) extension.Leader {
	return extension.Leader{
		Cluster: d.cluster, Instance: d.instance.Namespace + "/" + d.instance.Name, Matches: r.MatchesStatus,
		Memory: o.memory, CaughtUp: d.alerts.WhenCaughtUp(), Open: o.notifier.Open, ShowMarks: o.notifier.ShowMarks,
		Alert: o.notifier.Find, Actor: d.actor, Resumed: o.queue.Resumed(), LongestWait: o.queue.LongestWait,
		ShowPause:   func(until time.Time, cause error) { o.queue.ShowPause(r, until, cause) },
		ShowProblem: func(problem error) { o.queue.ShowProblem(r, problem) },
		Lag: func() extension.Lag {
			isBehind := o.queue.LongestWait() >= behindAfter || o.statuses.IsBehind(behindAfter)
			return extension.Lag{IsBlind: d.isBlind.Load(), IsBehind: isBehind, HasDeadLetters: o.queue.HasDeadLetters()}
		},
		AwaitEvents: func(ctx context.Context) error {
			for began := time.Now(); ctx.Err() == nil; clock.Sleep(ctx, 50*time.Millisecond) {
				if waited := time.Since(began); o.queue.LongestWait() < waited {
					break
				}
			}
			return ctx.Err()
		},
	}
}

// fenced is a child context whose Err asks its parent, since a term's Err may know of its end before its timer does.
type fenced struct {
	context.Context
	parent context.Context
}

func (f fenced) Err() error { return cmp.Or(f.parent.Err(), f.Context.Err()) }
